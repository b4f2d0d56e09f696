"""The text of `scontrol show`, as the records that the JSON would give, and topology.conf."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterator
from functools import lru_cache
from itertools import chain, pairwise
from typing import Any

import msgspec

from fragpack.formats.slurm.hostlists import count_of, hosts
from fragpack.formats.slurm.records import (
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
    Words,
    read_field,
)
from fragpack.formats.slurm.text_keys import JOB, JOB_FLAGS, JOB_TAIL, NODE, PARTITION, Keys
from fragpack.formats.slurm.topology import SlurmTopology
from fragpack.model import InputError

Pairs = dict[str, str]

_START = re.compile(
    r"\n[ \t]*+(JobId|NodeName|PartitionName|(?i:SwitchName|BlockName|BlockSizes))[ \t]*="
)
_NOTHING = {"", "(null)", "N/A", "None", "NONE", "Unknown", "*", "UNLIMITED", "Partition_Limit"}
_JOB_TYPES = {field.name: field.type for field in msgspec.structs.fields(SlurmJob)}
_PAIR = re.compile(r"([^\s=]++)=(\S*)")
_FIRST_WORD = re.compile(r"\n\s*+(\S+)")
_DETAIL = re.compile(r"Nodes=(\S+)\s+CPU_IDs=(\S*)\s+Mem=(\d+)(?:[ \t]+GRES=(\S*))?")


def read_text(text: str, topology: SlurmTopology) -> Reply | None:
    """The nodes, jobs and partitions of the text, or None if it has no record of any kind."""
    nodes: list[SlurmNode] = []
    jobs: list[SlurmJob] = []
    partitions: list[Partition] = []
    has_work_dirs = False
    now, start = 0, None
    text = "\n" + (re.sub(r"\r\n?", "\n", text) if "\r" in text else text)
    for start, kind, record in _records(text):
        try:
            if kind == "JobId":
                # The request for GPUs comes last, so a record that was cut would seem to need none.
                if "WorkDir=" in record:
                    has_work_dirs = True
                elif has_work_dirs:
                    raise InputError("ends too early; is the file truncated?")
                job, shown_at = _job(record)
                jobs.append(job)
                now = max(now, shown_at)
            elif kind == "NodeName":
                nodes.append(_node(_pairs(record)))
            elif kind == "PartitionName":
                partitions.append(_partition(_pairs(record)))
            else:
                topology.add(_settings(record))
        except ValueError as error:
            line = text.count("\n", 0, start) + 1
            raise InputError(f"the record at line {line}: {error}") from None
    if jobs or "No jobs in the system" in text:
        return Reply(nodes or None, jobs, partitions or None, last_update=Number(now))
    return None if start is None else Reply(nodes or None, None, partitions or None)


def _records(text: str) -> Iterator[tuple[int, str, str]]:
    starts = [(found.start(), found[1]) for found in _START.finditer(text)]
    for (start, kind), (end, _) in pairwise([*starts, (len(text), "")]):
        yield start, kind, text[start:end].strip()


def _pairs(text: str) -> Pairs:
    """The first value of each key; a later one may be part of a reason or a comment."""
    return dict(reversed(_PAIR.findall(text)))


def _settings(record: str) -> Pairs:
    """A line of topology.conf, where people write comments, spaces and any letter case."""
    line = re.sub(r"#.*", "", record.partition("\nAggregatedBlock")[0]).replace("\\", " ")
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


def _require(record: Pairs | str, keys: tuple[str, ...], command: str) -> None:
    if missing := [key for key in keys if key not in record]:
        raise InputError(f"lacks {missing[0].rstrip('=')}; give the whole output of `{command}`")


def _node(pairs: Pairs) -> SlurmNode:
    _require(pairs, ("CPUTot", "RealMemory", "State", "CPUAlloc"), "scontrol -a -d show node")
    return msgspec.convert(_fields(pairs, NODE), SlurmNode, dec_hook=read_field)


def _partition(pairs: Pairs) -> Partition:
    limits = {key: value for key, value in pairs.items() if value != "ALL"}
    fields = {name: _fields(limits, keys) for name, keys in PARTITION.items()}
    named = fields | {"name": pairs.get("PartitionName")}
    return msgspec.convert(named, Partition, dec_hook=read_field)


def _line_reader(keys: Keys) -> Callable[[str], dict[str, Any]]:
    """From `Key=value` words to a job's fields. Most lines and words recur, and are read once."""
    by_key: dict[str, dict[str, Any]] = defaultdict(dict)
    for name, entry in keys.items():
        by_key[entry[0]][name] = entry

    @lru_cache(maxsize=16384)
    def read_word(word: str) -> tuple[tuple[str, Any], ...]:
        key, _, value = word.partition("=")
        return tuple(
            (name, msgspec.convert(field, _JOB_TYPES.get(name, Any), dec_hook=read_field))
            for name, field in _fields({key: value}, by_key.get(key, {})).items()
        )

    @lru_cache(maxsize=16384)
    def read_line(line: str) -> dict[str, Any]:
        return dict(chain.from_iterable(map(read_word, line.split())))

    return read_line


_read_body_line, _read_tail_line = _line_reader(JOB), _line_reader(JOB_TAIL)


def _job(record: str) -> tuple[SlurmJob, int]:
    """The job, and the time of the dump if the job runs, or else 0."""
    # A name or a command may hold anything, even `Key=value`. So the name is cut out, and after
    # the command only the first word of each line is read.
    ids, _, from_name = record.partition("JobName=")
    after_name = from_name[max(0, from_name.find(" UserId=")) :]
    body, _, tail = (ids + after_name).partition(" Command=")
    _require(body, ("JobState=", "NumNodes=", "NumCPUs="), "scontrol -a -d show job")
    fields: dict[str, Any] = {}
    for line in body.split("\n"):
        fields |= _read_body_line(line)
    last_words = " ".join(_FIRST_WORD.findall(tail)) if "\n" in record else tail
    fields |= _read_tail_line(last_words if tail else body)
    if "exclusive" in fields:  # From 26.05, OverSubscribe=NO no longer stands for it.
        fields.pop("shared", None)
    if "job_id" not in fields or "job_state" not in fields:
        raise InputError("JobId or JobState is blank")
    fields.setdefault("tres_req_str", fields.pop("tres", ""))
    fields.setdefault("required_switches", Number())
    fields["flags"] = Words(flag for shown, flag in JOB_FLAGS.items() if shown in tail)
    if fields.get("array_task_string", "").isdecimal():
        fields["array_task_id"] = int(fields.pop("array_task_string"))
    if "PENDING" not in fields["job_state"]:
        fields |= _allocation(body)
    run_time = fields.pop("run_time", None)
    job = SlurmJob(**fields)
    is_timed = "RUNNING" in job.job_state and run_time is not None
    return job, job.start_time + run_time if is_timed else 0


def _allocation(body: str) -> dict[str, Any]:
    nodes, gres = [], []
    for names, cpu_ids, mebibytes, held in _DETAIL.findall(body):
        cpus, memory = Cpus(Number.read(count_of(cpu_ids))), Memory(Number.read(int(mebibytes)))
        nodes += [Allocation(name, cpus, memory) for name in hosts(names)]
        gres += [held] * len(hosts(names))
    return {"job_resources": JobResources(Allocations(tuple(nodes))), "gres_detail": tuple(gres)}
