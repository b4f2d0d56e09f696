"""The fields of Slurm's records that an import reads, under the names that its JSON gives them.

The decoder skips every other field, so user names and command lines never reach an instance.
The records that a dump has very many of hold no cycles, and are hidden from the garbage collector.
"""

import re
from functools import lru_cache
from typing import Any, Self

from msgspec import Struct, field

from fragpack.model.fields import MAX_NUMBER

# Small enough for an instance even as thousandths of a core, or as minutes made seconds.
_LARGEST = MAX_NUMBER // 1000
_ENDED = {
    *("COMPLETED", "CANCELLED", "FAILED", "TIMEOUT", "NODE_FAIL", "PREEMPTED", "BOOT_FAIL"),
    *("DEADLINE", "OUT_OF_MEMORY", "REVOKED"),
}
TEXT_FLAGS = {"GresEnforceBind=Yes": "GRES_BINDING_ENFORCED", "SpreadJob=Yes": "SPREAD_JOB"}
"""The only flags of a job that the text shows."""


class Number(int):
    """Plain up to 22.05, and later an object. It is 0 where Slurm has no value or no limit."""

    __slots__ = ()
    NO_VALUE = (2**32 - 2, 2**32 - 1, 2**64 - 2, 2**64 - 1)

    @classmethod
    def read(cls, value: Any) -> Self:
        if type(value) is not int:
            if value in (None, "Infinity"):
                return cls()
            if not str(value).removesuffix(".0").isdecimal():
                raise ValueError(f"expected a whole number, not {str(value)[:30]!r}")
            value = int(str(value).removesuffix(".0"))
        if value < 0 or value in cls.NO_VALUE:
            return cls()
        if value > _LARGEST:
            raise ValueError(f"{value} is too large")
        return cls(value)


class Short(Number):
    """A number of 16 bits, which has other marks for no value."""

    __slots__ = ()
    NO_VALUE = (2**15 - 2, 2**15 - 1, 2**16 - 2, 2**16 - 1)


class Words(tuple[str, ...]):
    """A list in some versions, and text with commas in others."""

    __slots__ = ()

    @classmethod
    def read(cls, value: Any) -> Self:
        words = value if type(value) is tuple else str(value or "").split(",")
        return cls(str(word) for word in words if word)


def read_field(kind: Any, value: Any) -> Any:
    """The decoder calls this millions of times, with few distinct values, and most often 0."""
    if type(value) is dict:
        if not (number := value.get("number")) or not value.get("set", True):
            return _EMPTY[kind]
        return _read(kind, number)
    return _read(kind, tuple(value) if type(value) is list else value)


@lru_cache(maxsize=8192)
def _read(kind: Any, value: Any) -> Any:
    return kind.read(value)


_NUMBER, _SHORT, _WORDS = Number(), Short(), Words()
_EMPTY = {Number: _NUMBER, Short: _SHORT, Words: _WORDS}


class SlurmNode(Struct, frozen=True, gc=False):
    name: str
    state: Words
    cpus: Number
    real_memory: Number
    state_flags: Words = _WORDS
    effective_cpus: Number = _NUMBER
    specialized_memory: Number = _NUMBER
    sockets: Short = _SHORT
    cores: Short = _SHORT
    threads: Short = _SHORT
    temporary_disk: Number = _NUMBER
    gres: str = ""
    gres_used: str | None = None
    tres_used: str | None = None
    alloc_cpus: Number = _NUMBER
    alloc_memory: Number = _NUMBER
    features: Words = _WORDS
    active_features: Words = _WORDS
    partitions: Words = _WORDS
    owner: str | None = None
    mcs_label: str | None = None
    version: str | None = None

    @property
    def states(self) -> set[str]:
        return {word.upper() for word in (*self.state, *self.state_flags)}

    @property
    def usable_cpus(self) -> int:
        return self.effective_cpus or self.cpus

    @property
    def cpus_per_core(self) -> int:
        """A site may count cores as CPUs, though they have several threads."""
        return 1 if self.cpus == self.sockets * self.cores else self.threads or 1

    @property
    def release(self) -> tuple[int, ...]:
        """Of its Slurm, such as (24, 5); empty if it never answered."""
        return tuple(map(int, re.findall(r"\d{1,4}", self.version or "")[:2]))

    @property
    def usable_memory(self) -> int:
        return max(0, self.real_memory - self.specialized_memory)


class Cpus(Struct, frozen=True, gc=False):
    count: Number = _NUMBER
    listed_threads: int = 0
    """The text has these in place of a count."""
    is_cut_short: bool = False


class Memory(Struct, frozen=True, gc=False):
    allocated: Number = _NUMBER


class Allocation(Struct, frozen=True, gc=False):
    """What a job holds on one node, from 24.05."""

    name: str
    cpus: Cpus = Cpus()
    memory: Memory = Memory()


class Socket(Struct, frozen=True, gc=False):
    cores: dict[str, str] = field(default_factory=dict)


class OldAllocation(Struct, frozen=True, gc=False):
    """What a job holds on one node, up to 23.11."""

    nodename: str
    memory_allocated: Number = _NUMBER
    sockets: dict[str, Socket] | list[Any] | None = None

    @property
    def cores(self) -> int:
        sockets = self.sockets.values() if isinstance(self.sockets, dict) else ()
        return sum(use.startswith("allocated") for each in sockets for use in each.cores.values())


class Allocations(Struct, frozen=True, gc=False):
    allocation: tuple[Allocation, ...] = ()


class JobResources(Struct, frozen=True, gc=False):
    nodes: Allocations | str | None = None
    allocated_nodes: tuple[OldAllocation, ...] = ()


class Request(Struct, frozen=True, gc=False, kw_only=True):
    """What a job asks for. In the same partitions, equal requests are resolved alike."""

    node_count: Number = _NUMBER
    max_nodes: Number = _NUMBER
    job_size_str: Words = _WORDS
    """The node counts that it accepts, if it lists them."""
    cpus: Number = _NUMBER
    cpus_per_task: Short = _SHORT
    minimum_cpus_per_node: Short = _SHORT
    tasks: Number = _NUMBER
    tasks_per_node: Short = _SHORT
    tasks_per_core: Short = _SHORT
    tasks_per_tres: Short = _SHORT
    sockets_per_node: Short = _SHORT
    cores_per_socket: Short = _SHORT
    threads_per_core: Short = _SHORT
    memory_per_node: Number = _NUMBER
    memory_per_cpu: Number = _NUMBER
    minimum_tmp_disk_per_node: Number = _NUMBER
    cpus_per_tres: str = ""
    memory_per_tres: str = ""
    tres_per_job: str = ""
    tres_per_node: str = ""
    tres_per_socket: str = ""
    tres_per_task: str = ""
    tres_req_str: str = ""
    shared: Words = _WORDS
    exclusive: Words = _WORDS
    features: str = ""
    required_nodes: str = ""
    required_switches: Number | None = None
    minimum_switches: Number | None = None
    segment_size: Short = _SHORT
    het_job_id: Number = _NUMBER
    flags: Words = _WORDS
    contiguous: bool = False
    core_spec: Short = _SHORT
    thread_spec: Short = _SHORT
    licenses: str = ""
    resv_name: str = ""
    burst_buffer: str = ""
    batch_features: str = ""

    @property
    def switches(self) -> int | None:
        """The most leaf switches that it may span: 0 for any, and None if the dump does not say."""
        return self.minimum_switches if self.required_switches is None else self.required_switches

    @property
    def sharing(self) -> set[str]:
        return {word.lower() for word in (*self.shared, *self.exclusive)}

    @property
    def gave_memory(self) -> bool | None:
        """Whether its user gave `--mem` or `--mem-per-cpu`. None for text, which does not say."""
        if set(self.flags).issubset(TEXT_FLAGS.values()):
            return None
        return "EXACT_MEMORY_REQUESTED" in self.flags or "JOB_MEM_SET" in self.flags

    @property
    def gave_cpus(self) -> bool:
        """Whether its user surely gave `--cpus-per-task`."""
        is_flagged = "EXACT_CPU_COUNT_REQUESTED" in self.flags or "JOB_CPUS_SET" in self.flags
        return is_flagged or self.cpus_per_task > 1

    @property
    def takes_whole_nodes(self) -> bool:
        is_stated = bool(self.shared or self.exclusive)
        return is_stated and not self.sharing.isdisjoint(("none", "true", "node"))


class PartitionStanding(Struct, frozen=True, gc=False):
    partition: str = ""
    priority: Number = _NUMBER


class SlurmJob(Request, frozen=True, kw_only=True):
    job_id: Number
    job_state: Words
    state_reason: str = "None"
    state_description: str = ""
    partition: Words = _WORDS
    account: str = ""
    qos: str = ""
    time_limit: Number = _NUMBER
    time_minimum: Number = _NUMBER
    excluded_nodes: str = ""
    priority: Number = Number(1)
    priority_by_partition: tuple[PartitionStanding, ...] = ()
    nice: int | None = 0
    hold: bool = False
    dependency: str = ""
    array_job_id: Number = _NUMBER
    array_task_id: int | dict[str, Any] | None = None
    array_task_string: str = ""
    array_max_tasks: Number = _NUMBER
    submit_time: Number = _NUMBER
    eligible_time: Number = _NUMBER
    start_time: Number = _NUMBER
    suspend_time: Number = _NUMBER
    pre_sus_time: Number = _NUMBER
    end_time: Number = _NUMBER
    deadline: Number = _NUMBER
    last_sched_evaluation: Number = _NUMBER
    nodes: str = ""
    gres_detail: tuple[str, ...] = ()
    job_resources: JobResources | None = None
    scheduled_nodes: str | None = None
    """Where backfill plans to start it. None in the JSON of 22.05, which does not say."""
    series: int = 0
    """Not Slurm's: a hash of its user and name. Only a dump with a `singleton` has it."""
    fault: str = ""
    """Not Slurm's: why a part of the record could not be read."""

    @property
    def id(self) -> str:
        """The name by which `squeue` and `scontrol` know it."""
        if not self.array_job_id or self.array_task_string:
            return str(self.job_id)
        return f"{self.array_job_id}_{self.task}"

    @property
    def task(self) -> int:
        task = self.array_task_id
        number = task.get("number") if isinstance(task, dict) else task
        return number if isinstance(number, int) else 0

    @property
    def task_list(self) -> str:
        return self.array_task_string.strip("[]").partition("%")[0]

    @property
    def has_ended(self) -> bool:
        return not _ENDED.isdisjoint(self.job_state) and "COMPLETING" not in self.job_state

    @property
    def is_waiting(self) -> bool:
        return "PENDING" in self.job_state or not (self.nodes or "COMPLETING" in self.job_state)


class PartitionLimits(Struct, frozen=True):
    time: Number = _NUMBER
    nodes: Number = _NUMBER
    cpus_per_node: Number = _NUMBER
    cpus_per_socket: Number = _NUMBER
    partition_memory_per_node: Number = _NUMBER
    partition_memory_per_cpu: Number = _NUMBER
    shares: Number = Number(1)
    """Of one CPU among jobs; 0 where each job gets whole nodes."""


class Access(Struct, frozen=True):
    allowed: Words = _WORDS
    deny: Words = _WORDS
    assigned: str = ""
    """A partition's own QOS."""

    def admits(self, name: str) -> bool:
        return name in self.allowed if self.allowed else name not in self.deny


class PartitionPriority(Struct, frozen=True):
    tier: Number = Number(1)


class PartitionStatus(Struct, frozen=True):
    state: Words = Words(["UP"])


class PartitionDefaults(Struct, frozen=True):
    job: str = ""
    """Such as `DefCpuPerGPU=4,DefMemPerGPU=16000`."""
    partition_memory_per_node: Number = _NUMBER
    partition_memory_per_cpu: Number = _NUMBER

    def memory(self, cpus: int) -> int:
        return self.partition_memory_per_node or self.partition_memory_per_cpu * cpus


class Partition(Struct, frozen=True):
    name: str
    partition: PartitionStatus = PartitionStatus()
    priority: PartitionPriority = PartitionPriority()
    minimums: PartitionLimits = PartitionLimits()
    maximums: PartitionLimits = PartitionLimits()
    accounts: Access = Access()
    groups: Access = Access()
    qos: Access = Access()
    defaults: PartitionDefaults = PartitionDefaults()
    fault: str = ""
    """Not Slurm's: why a part of the record could not be read."""

    def default(self, key: str) -> int:
        found = re.search(rf"{key}=(\d{{1,15}})", self.defaults.job, re.IGNORECASE)
        return int(found[1]) if found else 0

    def usable_cpus(self, cpus: int, sockets: int) -> int:
        """How many of a node's CPUs its jobs may hold together."""
        most = self.maximums
        return min(cpus, most.cpus_per_node or cpus, most.cpus_per_socket * sockets or cpus)


class SlurmReservation(Struct, frozen=True):
    name: str
    node_list: str = ""
    start_time: Number = _NUMBER
    end_time: Number = _NUMBER
    flags: Words = _WORDS
    core_count: Number = _NUMBER
    core_specializations: tuple[Any, ...] = ()
    """An entry for each node of which it has only some cores."""
    fault: str = ""
    """Not Slurm's: why a part of the record could not be read."""


class ReplyError(Struct, frozen=True):
    error: str = ""
    description: str = ""


class Reply(Struct):
    """One file. A list is None where the file is not a dump of that kind of record."""

    nodes: list[SlurmNode] | None = None
    jobs: list[SlurmJob] | None = None
    partitions: list[Partition] | None = None
    reservations: list[SlurmReservation] | None = None
    errors: list[ReplyError] = field(default_factory=list)
    last_update: Number = _NUMBER
    left_out: list[tuple[str, str, str]] = field(default_factory=list)
    """Not Slurm's: the kind, the name or place, and the fault of each record that is of no use."""

    @property
    def lists(self) -> tuple[list[Any] | None, ...]:
        return self.nodes, self.jobs, self.partitions, self.reservations
