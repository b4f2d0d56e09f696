"""The text of `scontrol show`, as the records that the JSON would give, and topology.conf."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from functools import lru_cache
from itertools import chain
from typing import Any

import msgspec

from fragpack.formats.slurm import values
from fragpack.formats.slurm.hostlists import count_of, hosts
from fragpack.formats.slurm.records import Job, Node, Number, Partition, Reply, read_field
from fragpack.formats.slurm.topology import Topology
from fragpack.model import InputError

Pairs = dict[str, str]
_Keys = Mapping[str, tuple[str, Callable[[str], Any]]]

_START = re.compile(
    r"\n[ \t]*+(JobId|NodeName|PartitionName|(?i:SwitchName|BlockName|BlockSizes))[ \t]*="
)
_NOTHING = {"", "(null)", "N/A", "None", "NONE", "Unknown", "*", "UNLIMITED", "Partition_Limit"}
_PAIR = re.compile(r"([^\s=]++)=(\S*)")
_FIRST_WORD = re.compile(r"\n\s*+(\S+)")
_DETAIL = re.compile(r"Nodes=(\S+)\s+CPU_IDs=(\S*)\s+Mem=(\d+)(?:[ \t]+GRES=(\S*))?")

_NODE: _Keys = {
    "name": ("NodeName", str),
    "state": ("State", values.node_states),
    "cpus": ("CPUTot", values.number),
    "effective_cpus": ("CPUEfctv", values.number),
    "real_memory": ("RealMemory", values.mebibytes),
    "specialized_memory": ("MemSpecLimit", values.mebibytes),
    "sockets": ("Sockets", values.number),
    "cores": ("CoresPerSocket", values.number),
    "threads": ("ThreadsPerCore", values.number),
    "temporary_disk": ("TmpDisk", values.mebibytes),
    "gres": ("Gres", str),
    "gres_used": ("GresUsed", str),
    "tres_used": ("AllocTRES", str),
    "alloc_cpus": ("CPUAlloc", values.number),
    "alloc_memory": ("AllocMem", values.mebibytes),
    "features": ("AvailableFeatures", str),
    "active_features": ("ActiveFeatures", str),
    "partitions": ("Partitions", str),
    "owner": ("Owner", str),
    "mcs_label": ("MCS_label", str),
}
_JOB: _Keys = {
    "job_id": ("JobId", values.number),
    "job_state": ("JobState", str.upper),
    "state_reason": ("Reason", str),
    "priority": ("Priority", values.number),
    "dependency": ("Dependency", str),
    "array_job_id": ("ArrayJobId", values.number),
    "array_task_string": ("ArrayTaskId", str),
    "array_max_tasks": ("ArrayTaskThrottle", values.number),
    "het_job_id": ("HetJobId", values.number),
    "partition": ("Partition", str),
    "account": ("Account", str),
    "qos": ("QOS", str),
    "time_limit": ("TimeLimit", values.minutes),
    "run_time": ("RunTime", lambda text: 0 if text == "INVALID" else values.seconds(text)),
    "submit_time": ("SubmitTime", values.moment),
    "start_time": ("StartTime", values.moment),
    "end_time": ("EndTime", values.moment),
    "deadline": ("Deadline", values.moment),
    "last_sched_evaluation": ("LastSchedEval", values.moment),
    "nodes": ("NodeList", str),
    "required_nodes": ("ReqNodeList", str),
    "excluded_nodes": ("ExcNodeList", str),
    "node_count": ("NumNodes", values.part("-", 0)),
    "max_nodes": ("NumNodes", values.part("-", 1)),
    "cpus": ("NumCPUs", values.part("-", 0)),
    "tasks": ("NumTasks", values.number),
    "tasks_per_node": ("NtasksPerN:B:S:C", values.part(":", 0)),
    "tasks_per_core": ("NtasksPerN:B:S:C", values.part(":", 3)),
    "sockets_per_node": ("Socks/Node", values.number),
    "cores_per_socket": ("ReqB:S:C:T", values.part(":", 2)),
    "threads_per_core": ("ReqB:S:C:T", values.part(":", 3)),
    "core_spec": ("CoreSpec", values.number),
    "thread_spec": ("ThreadSpec", values.number),
    "minimum_cpus_per_node": ("MinCPUsNode", values.number),
    "memory_per_node": ("MinMemoryNode", values.mebibytes),
    "memory_per_cpu": ("MinMemoryCPU", values.mebibytes),
    "minimum_tmp_disk_per_node": ("MinTmpDiskNode", values.mebibytes),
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
_JOB_TAIL: _Keys = {
    "required_switches": ("Switches", values.part("@", 0)),
    "segment_size": ("SegmentSize", values.number),
    "burst_buffer": ("BurstBuffer", str),
    "tasks_per_tres": ("NtasksPerTRES", values.number),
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
    "priority": {"tier": ("PriorityTier", values.number)},
    "minimums": {"nodes": ("MinNodes", values.number)},
    "maximums": {
        "time": ("MaxTime", values.minutes),
        "nodes": ("MaxNodes", values.number),
        "cpus_per_node": ("MaxCPUsPerNode", values.number),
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
    now, start = 0, None
    text = "\n" + text.replace("\r\n", "\n").replace("\r", "\n")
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


def _require(record: Pairs | str, keys: tuple[str, ...], command: str) -> None:
    if missing := [key for key in keys if key not in record]:
        raise InputError(f"lacks {missing[0].rstrip('=')}; give the whole output of `{command}`")


def _node(pairs: Pairs) -> Node:
    _require(pairs, ("CPUTot", "RealMemory", "State", "CPUAlloc"), "scontrol -a -d show node")
    return msgspec.convert(_fields(pairs, _NODE), Node, dec_hook=read_field)


def _partition(pairs: Pairs) -> Partition:
    limits = {key: value for key, value in pairs.items() if value != "ALL"}
    fields = {name: _fields(limits, keys) for name, keys in _PARTITION.items()}
    named = fields | {"name": pairs.get("PartitionName")}
    return msgspec.convert(named, Partition, dec_hook=read_field)


def _line_reader(keys: _Keys) -> Callable[[str], dict[str, Any]]:
    """From `Key=value` words to fields. Most lines and words recur, and are read only once."""
    by_key: dict[str, dict[str, Any]] = defaultdict(dict)
    for name, entry in keys.items():
        by_key[entry[0]][name] = entry

    @lru_cache(maxsize=16384)
    def read_word(word: str) -> tuple[tuple[str, Any], ...]:
        key, _, value = word.partition("=")
        return tuple(_fields({key: value}, by_key[key]).items()) if key in by_key else ()

    @lru_cache(maxsize=16384)
    def read_line(line: str) -> dict[str, Any]:
        return dict(chain.from_iterable(map(read_word, line.split())))

    return read_line


_read_body_line, _read_tail_line = _line_reader(_JOB), _line_reader(_JOB_TAIL)


def _job(record: str) -> tuple[Job, int]:
    """The job, and the time of the dump if the job runs, or else 0."""
    ids, _, rest = record.partition("JobName=")
    body, _, tail = (ids + rest[max(0, rest.find(" UserId=")) :]).partition(" Command=")
    _require(body, ("JobState=", "NumNodes=", "NumCPUs="), "scontrol -a -d show job")
    fields: dict[str, Any] = {}
    for line in body.split("\n"):
        fields |= _read_body_line(line)
    last_words = " ".join(_FIRST_WORD.findall(tail)) if "\n" in record else tail
    fields |= _read_tail_line(last_words if tail else body)
    if "exclusive" in fields:  # From 26.05, OverSubscribe=NO no longer stands for it.
        fields.pop("shared", None)
    fields.setdefault("tres_req_str", fields.get("tres", ""))
    fields.setdefault("required_switches", 0)
    fields["flags"] = [flag for shown, flag in _JOB_FLAGS.items() if shown in tail]
    if fields.get("array_task_string", "").isdecimal():
        fields["array_task_id"] = int(fields.pop("array_task_string"))
    if fields.get("job_state") != "PENDING":
        fields |= _allocation(body)
    job = msgspec.convert(fields, Job, dec_hook=read_field)
    is_timed = "RUNNING" in job.job_state and "run_time" in fields
    return job, job.start_time + fields["run_time"] if is_timed else 0


def _allocation(body: str) -> dict[str, Any]:
    nodes, gres = [], []
    for names, cpu_ids, memory, held in _DETAIL.findall(body):
        amounts = {"cpus": {"count": count_of(cpu_ids)}, "memory": {"allocated": int(memory)}}
        nodes += [{"name": name} | amounts for name in hosts(names)]
        gres += [held] * len(hosts(names))
    return {"job_resources": {"nodes": {"allocation": nodes}}, "gres_detail": gres}
