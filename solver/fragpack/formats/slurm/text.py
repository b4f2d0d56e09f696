"""The text of `scontrol show`, as the records that the JSON would give, and topology.conf."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterator
from functools import lru_cache
from itertools import chain, pairwise
from typing import Any

import msgspec
from msgspec.structs import replace

from fragpack.formats.slurm.hostlists import count_of, hosts
from fragpack.formats.slurm.records import (
    TEXT_FLAGS,
    Allocation,
    Allocations,
    Cpus,
    JobResources,
    Memory,
    Number,
    Partition,
    Reply,
    SlurmJob,
    SlurmNode,
    SlurmReservation,
    Words,
    read_field,
)
from fragpack.formats.slurm.text_keys import JOB, JOB_TAIL, NODE, PARTITION, RESERVATION, Keys
from fragpack.formats.slurm.topology import SlurmTopology
from fragpack.model import InputError

Pairs = dict[str, str]

# A reservation of some cores has a line for each node, which starts no record.
_START = re.compile(
    r"\n[ \t]*+(JobId|NodeName(?!=\S+ CoreIDs=)|PartitionName|ReservationName|AggregatedBlock"
    r"|(?i:SwitchName|BlockName|BlockSizes))[ \t]*="
)
_NOTHING = {"", "(null)", "N/A", "None", "NONE", "Unknown", "*", "UNLIMITED", "Partition_Limit"}
_JOB_TYPES = {field.name: field.type for field in msgspec.structs.fields(SlurmJob)}
_PAIR = re.compile(r"([^\s=]++)=(\S*)")
_FIRST_WORD = re.compile(r"\n\s*+(\S+)")
_NAME_AND_USER = re.compile(r"JobName=(.*?)\s++UserId=(\S+)", re.DOTALL)
_LONGEST_HEAD = 2000  # A job's name has at most 1,024 characters.
_DETAIL = re.compile(r"Nodes=(\S+)\s+CPU_IDs=(\S*)\s+Mem=(\d+)(?:[ \t]+GRES=(\S*))?")
# Up to 24.11, Slurm prints no more of a list of CPUs than fits a buffer.
_CUT_LENGTHS = (126, 127)
_NOUNS = {"JobId": "job", "NodeName": "node"}
# The text omits these where a job has none, whereas old JSON never has them.
_UNLESS_SHOWN: dict[str, Any] = {"scheduled_nodes": "", "required_switches": Number()}
_JOB_KEYS = ("JobState=", "NumNodes=", "NumCPUs=")
_NODE_KEYS = ("CPUTot", "RealMemory", "State", "CPUAlloc")


class _TruncatedError(InputError):
    """The file's last record ends early, so others may be missing."""


def read_text(text: str, topology: SlurmTopology) -> Reply | None:
    """The records of the text, or None if it has none of any kind."""
    nodes: list[SlurmNode] = []
    jobs: list[SlurmJob] = []
    partitions: list[Partition] = []
    reservations: list[SlurmReservation] = []
    left_out = []
    text = "\n" + (re.sub(r"\r\n?", "\n", text) if "\r" in text else text)
    has_work_dirs, lists_jobs, places = "WorkDir=" in text, False, []
    now, start, line, counted_to = 0, None, 1, 0
    for start, end, kind, record in _records(text):
        try:
            if kind == "JobId":
                lists_jobs = True
                job, shown_at = _job(record, has_work_dirs=has_work_dirs, is_last=end == len(text))
                jobs.append(job)
                places.append(start)
                now = max(now, shown_at)
            elif kind == "NodeName":
                nodes.append(_node(_pairs(record)))
            elif kind == "PartitionName":
                partitions.append(_partition(_pairs(record)))
            elif kind == "ReservationName":
                reservations.append(reservation := _reservation(record))
                now = max(now, reservation.start_time if " State=ACTIVE" in record else 0)
            else:
                topology.add(_settings(record))
        except ValueError as error:
            line, counted_to = line + text.count("\n", counted_to, start), start
            if isinstance(error, _TruncatedError) or kind not in _NOUNS:
                raise InputError(f"the record at line {line}: {error}") from None
            name = _pairs(record).get(kind) if kind == "NodeName" else None
            left_out.append((_NOUNS[kind], name or f"line {line}", str(error)))
    if any("singleton" in job.dependency for job in jobs):
        jobs = [
            replace(job, series=_series(text, at)) for job, at in zip(jobs, places, strict=True)
        ]
    lists_jobs = lists_jobs or "No jobs in the system" in text
    lists_reservations = bool(reservations) or "No reservations in the system" in text
    if start is None and not (lists_jobs or lists_reservations):
        return None
    return Reply(
        nodes=nodes or None,
        jobs=jobs if lists_jobs else None,
        partitions=partitions or None,
        reservations=reservations if lists_reservations else None,
        last_update=Number(now),
        left_out=left_out,
    )


def _records(text: str) -> Iterator[tuple[int, int, str, str]]:
    starts = [(found.start(), found[1]) for found in _START.finditer(text)]
    for (start, kind), (end, _) in pairwise([*starts, (len(text), "")]):
        yield start, end, kind, text[start:end].strip()


def _pairs(text: str) -> Pairs:
    """The first value of each key; a later one may be part of a reason or a comment."""
    return dict(reversed(_PAIR.findall(text)))


def _settings(record: str) -> Pairs:
    """A line of topology.conf, where people write comments, spaces and any letter case."""
    line = re.sub(r"#.*", "", record).replace("\\", " ")
    pairs = _pairs(re.sub(r"[ \t]*([=,])\s*+(?!\w+\s*=)", r"\1", line).replace('"', ""))
    return {key.lower(): value for key, value in pairs.items()}


def _fields(pairs: Pairs, keys: Keys) -> dict[str, Any]:
    fields = {}
    for name, (key, read) in keys.items():
        if (value := pairs.get(key, "")) not in _NOTHING:
            try:
                fields[name] = read(value)
            except ValueError as error:
                raise InputError(f"{key}={value[:40]}: {error}") from None
    return fields


def _node(pairs: Pairs) -> SlurmNode:
    if missing := [key for key in _NODE_KEYS if key not in pairs]:
        if "CPUAlloc" in missing and not pairs.keys().isdisjoint(("CPUs", "Sockets", "RealMemory")):
            raise InputError("is a line of slurm.conf, which does not say what is in use")
        raise InputError(f"lacks {missing[0]}")
    return msgspec.convert(_fields(pairs, NODE), SlurmNode, dec_hook=read_field)


def _partition(pairs: Pairs) -> Partition:
    limits = {key: value for key, value in pairs.items() if value != "ALL"}
    name = pairs.get("PartitionName", "")
    try:
        fields = {name: _fields(limits, keys) for name, keys in PARTITION.items()}
        return msgspec.convert(fields | {"name": name}, Partition, dec_hook=read_field)
    except ValueError as error:
        return Partition(name, fault=str(error))


def _reservation(record: str) -> SlurmReservation:
    pairs = _pairs(record)
    if "Nodes" not in pairs or "Flags" not in pairs:
        raise InputError("lacks Nodes or Flags; is the file truncated?")
    name = record.partition("=")[2].partition(" StartTime=")[0].partition("\n")[0]
    fields = {"name": name, "node_list": "" if pairs["Nodes"] in _NOTHING else pairs["Nodes"]}
    try:
        return msgspec.convert(
            fields | _fields(pairs, RESERVATION), SlurmReservation, dec_hook=read_field
        )
    except ValueError as error:
        return SlurmReservation(name, fields["node_list"], fault=str(error))


def _series(text: str, start: int) -> int:
    found = _NAME_AND_USER.search(text, start, start + _LONGEST_HEAD)
    return hash(found.groups()) if found else 0


def _line_reader(keys: Keys) -> Callable[[str], dict[str, Any]]:
    """From `Key=value` words to a job's fields. Most lines and words recur, and are read once."""
    by_key = defaultdict(list)
    for name, (key, read) in keys.items():
        by_key[key].append((name, read, getattr(_JOB_TYPES.get(name), "read", None)))

    @lru_cache(maxsize=16384)
    def read_word(word: str) -> tuple[tuple[str, Any], ...]:
        key, _, value = word.partition("=")
        if value in _NOTHING:
            return ()
        fields = []
        try:
            for name, read, as_field in by_key.get(key, ()):
                fields.append((name, as_field(read(value)) if as_field else read(value)))
        except ValueError as error:
            # Without the value, so that jobs with the same fault are named in one warning.
            return (("fault", f"{key}: {error}"),)
        return tuple(fields)

    @lru_cache(maxsize=16384)
    def read_line(line: str) -> dict[str, Any]:
        return dict(chain.from_iterable(map(read_word, line.split())))

    return read_line


_read_body_line, _read_tail_line = _line_reader(JOB), _line_reader(JOB_TAIL)


def _job(record: str, *, has_work_dirs: bool, is_last: bool) -> tuple[SlurmJob, int]:
    """The job, and the time of the dump if the job runs, or else 0."""
    # A name or a command may hold anything, even `Key=value`. So the name is cut out, and after
    # the command only the first word of each line is read.
    ids, _, from_name = record.partition("JobName=")
    after_name = from_name[max(0, from_name.find(" UserId=")) :]
    body, _, tail = (ids + after_name).partition(" Command=")
    missing = [key for key in _JOB_KEYS if key not in body]
    # The request for GPUs comes last, so a record that was cut would seem to need none.
    if has_work_dirs and "WorkDir=" not in record:
        missing.append("WorkDir=")
    if missing and is_last and "WorkDir=" not in record:
        raise _TruncatedError(f"lacks {missing[0][:-1]}; is the file truncated?")
    fields = _UNLESS_SHOWN.copy()
    for line in body.split("\n"):
        fields |= _read_body_line(line)
    last_words = " ".join(_FIRST_WORD.findall(tail)) if "\n" in record else tail
    fields |= _read_tail_line(last_words if tail else body)
    if "exclusive" in fields:  # From 26.05, OverSubscribe=NO no longer stands for it.
        fields.pop("shared", None)
    if "job_id" not in fields or "job_state" not in fields:
        raise InputError("has no JobId or no JobState")
    if missing:
        fields["fault"] = f"it lacks {missing[0][:-1]}"
    fields.setdefault("tres_req_str", fields.pop("tres", ""))
    if "=Yes" in tail:
        fields["flags"] = Words(flag for shown, flag in TEXT_FLAGS.items() if shown in tail)
    if fields.get("array_task_string", "").isdecimal():
        fields["array_task_id"] = int(fields.pop("array_task_string"))
    if "PENDING" not in fields["job_state"]:
        try:
            fields |= _allocation(body)
        except ValueError as error:
            fields["fault"] = str(error)
    run_time = fields.pop("run_time", None)
    if run_time and "SUSPENDED" in fields["job_state"]:
        fields.setdefault("pre_sus_time", Number(run_time))
    job = SlurmJob(**fields)
    is_timed = "RUNNING" in job.job_state and run_time is not None and not job.fault
    # The run time leaves out the time for which the job was suspended.
    since = job.suspend_time - job.pre_sus_time if job.suspend_time else job.start_time
    return job, since + run_time if is_timed else 0


@lru_cache(maxsize=4096)
def _cpus(ids: str) -> Cpus:
    is_cut_short = len(ids) in _CUT_LENGTHS or ids.endswith((",", "-"))
    whole_part = ids.rpartition(",")[0] if is_cut_short else ids
    return Cpus(listed_threads=count_of(whole_part), is_cut_short=is_cut_short)


def _allocation(body: str) -> dict[str, Any]:
    nodes, gres = [], []
    for names, cpu_ids, mebibytes, held in _DETAIL.findall(body):
        cpus, memory = _cpus(cpu_ids), Memory(Number.read(int(mebibytes)))
        nodes += [Allocation(name, cpus, memory) for name in hosts(names)]
        gres += [held] * len(hosts(names))
    return {"job_resources": JobResources(Allocations(tuple(nodes))), "gres_detail": tuple(gres)}
