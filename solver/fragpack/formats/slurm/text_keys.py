"""For each field of a record: its key in the text of `scontrol show`, and how that is read."""

import re
from collections.abc import Callable, Mapping
from contextlib import suppress
from datetime import datetime
from typing import Any

from fragpack.formats.builder import divide_up
from fragpack.formats.slurm.hostlists import numbers
from fragpack.formats.slurm.records import Number
from fragpack.model.fields import MAX_MACHINES

_DURATION = re.compile(r"(?:(\d+)-)?(?:(\d+):)?(\d+):(\d+)")
_SIZE = re.compile(r"(\d{1,15}(?:\.\d+)?)([MGTP]?)")

Keys = Mapping[str, tuple[str, Callable[[str], Any]]]


def _seconds(text: str) -> int:
    if (found := _DURATION.fullmatch(text)) is None:
        raise ValueError("expected a duration such as 1-12:00:00")
    days, hours, minutes, seconds = map(int, found.groups("0"))
    return ((days * 24 + hours) * 60 + minutes) * 60 + seconds


def _minutes(text: str) -> int:
    return divide_up(_seconds(text), 60)


def _moment(text: str) -> int:
    with suppress(ValueError, OverflowError):
        return int(text if text.isdecimal() else datetime.fromisoformat(text).timestamp())
    raise ValueError("expected a time such as 2026-01-31T09:00:00; unset SLURM_TIME_FORMAT")


def _mebibytes(text: str) -> int:
    if (found := _SIZE.fullmatch(text)) is None:
        raise ValueError("expected a size such as 512M or 4G")
    return round(float(found[1]) * 1024 ** "MGTP".index(found[2] or "M"))


def _number(text: str) -> int:
    if not text.isdecimal():
        raise ValueError("expected a whole number")
    return int(text)


def _part(separator: str, index: int) -> Callable[[str], int]:
    """The reader of one number among several, as in `2-4` or `0:0:*:1`. A missing one is 0."""

    def read(text: str) -> int:
        parts = text.replace("*", "0").split(separator)
        return _number(parts[index]) if index < len(parts) else 0

    return read


def _node_bound(index: int) -> Callable[[str], int]:
    """The reader of one end of a range such as `2-4`, or of a list such as `2,4,8`."""

    def read(text: str) -> int:
        if listed := _node_counts(text):
            return (min, max)[index](numbers(listed, MAX_MACHINES))
        return _part("-", index)(text)

    return read


def _node_counts(text: str) -> str:
    return text if "," in text or ":" in text else ""


def _node_states(text: str) -> list[str]:
    signs = {"*": "NOT_RESPONDING", "$": "MAINT"}
    return re.findall(r"\w+", text) + [state for sign, state in signs.items() if sign in text]


NODE: Keys = {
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
    "version": ("Version", str),
}
JOB: Keys = {
    "job_id": ("JobId", _number),
    "job_state": ("JobState", str.upper),
    "state_reason": ("Reason", str),
    "priority": ("Priority", _number),
    "nice": ("Nice", int),
    "dependency": ("Dependency", str),
    "array_job_id": ("ArrayJobId", _number),
    "array_task_string": ("ArrayTaskId", str),
    "array_max_tasks": ("ArrayTaskThrottle", _number),
    "het_job_id": ("HetJobId", _number),
    "partition": ("Partition", str),
    "account": ("Account", str),
    "qos": ("QOS", str),
    "time_limit": ("TimeLimit", _minutes),
    "time_minimum": ("TimeMin", _minutes),
    "run_time": ("RunTime", lambda text: 0 if text == "INVALID" else _seconds(text)),
    "submit_time": ("SubmitTime", _moment),
    "eligible_time": ("EligibleTime", _moment),
    "start_time": ("StartTime", _moment),
    "suspend_time": ("SuspendTime", _moment),
    "pre_sus_time": ("SecsPreSuspend", _number),
    "end_time": ("EndTime", _moment),
    "deadline": ("Deadline", _moment),
    "last_sched_evaluation": ("LastSchedEval", _moment),
    "nodes": ("NodeList", str),
    "scheduled_nodes": ("SchedNodeList", str),
    "required_nodes": ("ReqNodeList", str),
    "excluded_nodes": ("ExcNodeList", str),
    "node_count": ("NumNodes", _node_bound(0)),
    "max_nodes": ("NumNodes", _node_bound(1)),
    "job_size_str": ("NumNodes", _node_counts),
    "cpus": ("NumCPUs", _part("-", 0)),
    "cpus_per_task": ("CPUs/Task", _number),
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
    "tres": ("TRES", str),
    "features": ("Features", str),
    "batch_features": ("BatchFeatures", str),
    "resv_name": ("Reservation", str),
    "licenses": ("Licenses", str),
    "contiguous": ("Contiguous", lambda text: text != "0"),
    "exclusive": ("Exclusive", str),
    "shared": ("OverSubscribe", lambda text: "none" if text == "NO" else text),
}
# These follow the command, the paths and the comments, which hold whatever users typed.
JOB_TAIL: Keys = {
    "required_switches": ("Switches", lambda text: Number.read(_part("@", 0)(text))),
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
RESERVATION: Keys = {
    "start_time": ("StartTime", _moment),
    "end_time": ("EndTime", _moment),
    "flags": ("Flags", str),
    "core_count": ("CoreCnt", _number),
    "core_specializations": ("CoreIDs", lambda text: [text]),
}
PARTITION: dict[str, Keys] = {
    "partition": {"state": ("State", str)},
    "priority": {"tier": ("PriorityTier", _number)},
    "minimums": {"nodes": ("MinNodes", _number)},
    "maximums": {
        "time": ("MaxTime", _minutes),
        "nodes": ("MaxNodes", _number),
        "cpus_per_node": ("MaxCPUsPerNode", _number),
        "cpus_per_socket": ("MaxCPUsPerSocket", _number),
        "partition_memory_per_node": ("MaxMemPerNode", _mebibytes),
        "partition_memory_per_cpu": ("MaxMemPerCPU", _mebibytes),
        "shares": ("OverSubscribe", lambda text: int(text != "EXCLUSIVE")),
    },
    "accounts": {"allowed": ("AllowAccounts", str), "deny": ("DenyAccounts", str)},
    "groups": {"allowed": ("AllowGroups", str)},
    "qos": {"allowed": ("AllowQos", str), "deny": ("DenyQos", str), "assigned": ("QoS", str)},
    "defaults": {
        "job": ("JobDefaults", str),
        "partition_memory_per_node": ("DefMemPerNode", _mebibytes),
        "partition_memory_per_cpu": ("DefMemPerCPU", _mebibytes),
    },
}
