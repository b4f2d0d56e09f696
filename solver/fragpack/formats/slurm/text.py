"""The text of `scontrol show`, as the records that the JSON would give, and topology.conf."""

import re
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from datetime import datetime
from functools import lru_cache
from typing import Any

import msgspec

from fragpack.formats.slurm.hostlists import count_of, hosts
from fragpack.formats.slurm.records import Job, Node, Number, Partition, Reply, read_field
from fragpack.formats.slurm.topology import Topology
from fragpack.model import InputError

Pairs = dict[str, str]
_Keys = Mapping[str, tuple[str, Callable[[str], Any]]]

_START = re.compile(
    r"^[ \t]*(JobId|NodeName|PartitionName|(?i:SwitchName|BlockName|BlockSizes))[ \t]*=", re.M
)
_NOTHING = {"", "(null)", "N/A", "None", "NONE", "Unknown", "*", "UNLIMITED", "Partition_Limit"}
_PAIR = re.compile(r"([^\s=]++)=(\S*)")
_PAIR_AFTER_BREAK = re.compile(rf"\n\s*+{_PAIR.pattern}")
_DETAIL = re.compile(r"\sNodes=(\S+)\s+CPU_IDs=(\S*)\s+Mem=(\d+)(?:[ \t]+GRES=(\S*))?")
_DURATION = re.compile(r"(?:(\d+)-)?(\d+):(\d+)(?::(\d+))?")
_SIZE = re.compile(r"(\d{1,15}(?:\.\d+)?)([MGTP]?)")


@lru_cache
def _seconds(text: str) -> int:
    if (found := _DURATION.fullmatch(text)) is None:
        raise ValueError("expected a duration such as 1-12:00:00")
    days, *clock = found.groups()
    hours, minutes, seconds = map(int, clock if clock[2] else ("0", *clock[:2]))
    return ((int(days or 0) * 24 + hours) * 60 + minutes) * 60 + seconds


def _minutes(text: str) -> int:
    return -(-_seconds(text) // 60)


def _time(text: str) -> int:
    with suppress(ValueError, OverflowError):
        return int(text if text.isdecimal() else datetime.fromisoformat(text).timestamp())
    raise ValueError("expected a time such as 2026-01-31T09:00:00; unset SLURM_TIME_FORMAT")


@lru_cache
def _mebibytes(text: str) -> int:
    if (found := _SIZE.fullmatch(text)) is None:
        raise ValueError("expected a size such as 512M or 4G")
    return round(float(found[1]) * 1024 ** "MGTP".index(found[2] or "M"))


@lru_cache
def _number(text: str) -> int:
    if not text.isdecimal():
        raise ValueError("expected a whole number")
    return int(text)


def _part(separator: str, index: int) -> Callable[[str], int]:
    """The reader of one number among several, as in `2-4` or `0:0:*:1`."""

    @lru_cache
    def read(text: str) -> int:
        return _number([*text.replace("*", "0").split(separator), *"000"][index])

    return read


def _node_states(text: str) -> list[str]:
    return re.findall(r"\w+", text) + ["NOT_RESPONDING"] * ("*" in text) + ["MAINT"] * ("$" in text)


_NODE: _Keys = {
    "name": ("NodeName", str),
    "state": ("State", _node_states),
    "cpus": ("CPUTot", _number),
    "effective_cpus": ("CPUEfctv", _number),
    "real_memory": ("RealMemory", _mebibytes),
    "specialized_memory": ("MemSpecLimit", _mebibytes),
    "sockets": ("Sockets", _number),
    "cores": ("CoresPerSocket", _number),
    "threads": ("ThreadsPerCore", _number),
    "temporary_disk": ("TmpDisk", _mebibytes),
    "gres": ("Gres", str),
    "gres_used": ("GresUsed", str),
    "tres_used": ("AllocTRES", str),
    "alloc_cpus": ("CPUAlloc", _number),
    "alloc_memory": ("AllocMem", _mebibytes),
    "features": ("AvailableFeatures", str),
    "active_features": ("ActiveFeatures", str),
    "partitions": ("Partitions", str),
    "owner": ("Owner", str),
    "mcs_label": ("MCS_label", str),
}
_JOB: _Keys = {
    "job_id": ("JobId", _number),
    "job_state": ("JobState", str.upper),
    "state_reason": ("Reason", str),
    "priority": ("Priority", _number),
    "dependency": ("Dependency", str),
    "array_job_id": ("ArrayJobId", _number),
    "array_max_tasks": ("ArrayTaskThrottle", _number),
    "het_job_id": ("HetJobId", _number),
    "partition": ("Partition", str),
    "account": ("Account", str),
    "qos": ("QOS", str),
    "time_limit": ("TimeLimit", _minutes),
    "submit_time": ("SubmitTime", _time),
    "start_time": ("StartTime", _time),
    "end_time": ("EndTime", _time),
    "deadline": ("Deadline", _time),
    "last_sched_evaluation": ("LastSchedEval", _time),
    "nodes": ("NodeList", str),
    "required_nodes": ("ReqNodeList", str),
    "excluded_nodes": ("ExcNodeList", str),
    "node_count": ("NumNodes", _part("-", 0)),
    "max_nodes": ("NumNodes", _part("-", 1)),
    "cpus": ("NumCPUs", _part("-", 0)),
    "tasks": ("NumTasks", _number),
    "tasks_per_node": ("NtasksPerN:B:S:C", _part(":", 0)),
    "tasks_per_core": ("NtasksPerN:B:S:C", _part(":", 3)),
    "sockets_per_node": ("Socks/Node", _number),
    "cores_per_socket": ("ReqB:S:C:T", _part(":", 2)),
    "threads_per_core": ("ReqB:S:C:T", _part(":", 3)),
    "core_spec": ("CoreSpec", _number),
    "thread_spec": ("ThreadSpec", _number),
    "minimum_cpus_per_node": ("MinCPUsNode", _number),
    "memory_per_node": ("MinMemoryNode", _mebibytes),
    "memory_per_cpu": ("MinMemoryCPU", _mebibytes),
    "minimum_tmp_disk_per_node": ("MinTmpDiskNode", _mebibytes),
    "tres_req_str": ("ReqTRES", str),
    "features": ("Features", str),
    "batch_features": ("BatchFeatures", str),
    "resv_name": ("Reservation", str),
    "licenses": ("Licenses", str),
    "contiguous": ("Contiguous", lambda text: text != "0"),
    "exclusive": ("Exclusive", str),
    "shared": ("OverSubscribe", lambda text: "none" if text == "NO" else text),
}
# These follow the command, the paths and the comments, which hold whatever users typed.
_JOB_TAIL: _Keys = {
    "required_switches": ("Switches", _part("@", 0)),
    "segment_size": ("SegmentSize", _number),
    "burst_buffer": ("BurstBuffer", str),
    "tasks_per_tres": ("NtasksPerTRES", _number),
    "cpus_per_tres": ("CpusPerTres", str),
    "memory_per_tres": ("MemPerTres", str),
    "tres_per_job": ("TresPerJob", str),
    "tres_per_node": ("TresPerNode", str),
    "tres_per_socket": ("TresPerSocket", str),
    "tres_per_task": ("TresPerTask", str),
}
_JOB_FLAGS = {"GresEnforceBind=Yes": "GRES_BINDING_ENFORCED", "SpreadJob=Yes": "SPREAD_JOB"}
_PARTITION: dict[str, _Keys] = {
    "partition": {"state": ("State", str)},
    "priority": {"tier": ("PriorityTier", _number)},
    "minimums": {"nodes": ("MinNodes", _number)},
    "maximums": {
        "time": ("MaxTime", _minutes),
        "nodes": ("MaxNodes", _number),
        "cpus_per_node": ("MaxCPUsPerNode", _number),
    },
    "accounts": {"allowed": ("AllowAccounts", str), "deny": ("DenyAccounts", str)},
    "qos": {"allowed": ("AllowQos", str), "deny": ("DenyQos", str)},
}


def read_text(text: str, topology: Topology) -> Reply | None:
    """The nodes, jobs and partitions of the text, or None if it has no record of any kind."""
    nodes: list[Node] = []
    jobs: list[Job] = []
    partitions: list[Partition] = []
    has_tails = False
    now, start, text = 0, None, text.replace("\r\n", "\n").replace("\r", "\n")
    for start, kind, record in _records(text):
        try:
            if kind == "JobId":
                # The request for GPUs comes last, so a record that was cut would seem to need none.
                if "WorkDir=" in record:
                    has_tails = True
                elif has_tails:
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
    for (start, kind), (end, _) in zip(starts, [*starts[1:], (len(text), "")], strict=False):
        yield start, kind, text[start:end].strip()


def _pairs(text: str) -> Pairs:
    """The first value of each key; a later one may be part of a reason or a comment."""
    return dict(reversed(_PAIR.findall(text)))


def _settings(record: str) -> Pairs:
    """A line of topology.conf, where people write comments, spaces and any letter case."""
    line = re.sub(r"#.*", "", record.partition("\nAggregatedBlock")[0]).replace("\\", " ")
    pairs = _pairs(re.sub(r"[ \t]*([=,])\s*+(?!\w+\s*=)", r"\1", line).replace('"', ""))
    return {key.lower(): value for key, value in pairs.items()}


def _fields(pairs: Pairs, keys: _Keys) -> dict[str, Any]:
    fields = {}
    for name, (key, read) in keys.items():
        if (value := pairs.get(key, "")) not in _NOTHING:
            try:
                fields[name] = read(value)
            except ValueError as error:
                raise InputError(f"{key}={value[:40]}: {error}") from None
    return fields


def _require(pairs: Pairs, keys: tuple[str, ...], command: str) -> None:
    if missing := [key for key in keys if key not in pairs]:
        raise InputError(f"lacks {missing[0]}; give the whole output of `{command}`")


def _node(pairs: Pairs) -> Node:
    _require(pairs, ("CPUTot", "RealMemory", "State", "CPUAlloc"), "scontrol -a -d show node")
    return msgspec.convert(_fields(pairs, _NODE), Node, dec_hook=read_field)


def _partition(pairs: Pairs) -> Partition:
    limits = {key: value for key, value in pairs.items() if value != "ALL"}
    fields = {name: _fields(limits, keys) for name, keys in _PARTITION.items()}
    named = fields | {"name": pairs.get("PartitionName")}
    return msgspec.convert(named, Partition, dec_hook=read_field)


def _job(record: str) -> tuple[Job, int]:
    """The job, and the time of the dump if the job runs, or else 0."""
    is_one_line = "\n" not in record
    ids, _, rest = record.partition("JobName=")
    body, _, tail = (ids + rest[max(0, rest.find(" UserId=")) :]).partition(" Command=")
    pairs = _pairs(body)
    _require(pairs, ("JobState", "NumNodes", "NumCPUs"), "scontrol -a -d show job")
    pairs.setdefault("ReqTRES", pairs.get("TRES", ""))
    if "Exclusive" in pairs:  # From 26.05, OverSubscribe=NO no longer stands for it.
        pairs.pop("OverSubscribe", None)
    last_pairs = (
        dict((_PAIR if is_one_line else _PAIR_AFTER_BREAK).findall(tail)) if tail else pairs
    )
    fields = _fields(pairs, _JOB) | _fields(last_pairs, _JOB_TAIL)
    fields.setdefault("required_switches", 0)
    fields["flags"] = [flag for shown, flag in _JOB_FLAGS.items() if shown in tail]
    if task := pairs.get("ArrayTaskId"):
        fields |= {"array_task_id": int(task)} if task.isdecimal() else {"array_task_string": task}
    if fields.get("job_state") != "PENDING":
        fields |= _allocation(body)
    job = msgspec.convert(fields, Job, dec_hook=read_field)
    ran = _fields(pairs, {"seconds": ("RunTime", _seconds)}) if "RUNNING" in job.job_state else {}
    return job, job.start_time + ran["seconds"] if ran else 0


def _allocation(body: str) -> dict[str, Any]:
    nodes, gres = [], []
    for names, cpu_ids, memory, held in _DETAIL.findall(body):
        amounts = {"cpus": {"count": count_of(cpu_ids)}, "memory": {"allocated": int(memory)}}
        nodes += [{"name": name} | amounts for name in hosts(names)]
        gres += [held] * len(hosts(names))
    return {"job_resources": {"nodes": {"allocation": nodes}}, "gres_detail": gres}
