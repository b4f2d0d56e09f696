"""Which of its partitions take a job, and what they let it hold."""

from collections.abc import Callable, Iterable
from operator import attrgetter

from fragpack.formats.slurm.dump import SlurmDump
from fragpack.formats.slurm.records import Partition, SlurmJob, SlurmNode

_tier_of: Callable[[Partition], int] = attrgetter("priority.tier")


def cpu_resource(partition: str) -> str:
    """The resource that counts a partition's CPUs on a node, where its cap can bind."""
    return f"cpus/{partition}"


def rank_of(partitions: Iterable[Partition]) -> int:
    """From the priority tier, so that Slurm's default of 1 is the default rank."""
    return min(map(_tier_of, partitions), default=1) - 1


def _may_enlarge(partition: Partition, job: SlurmJob, listed: Iterable[Partition]) -> bool:
    """A job's record has what it takes in one of its partitions. Another may give it more."""
    cpus = max(job.cpus // (job.node_count or 1), 1)
    memory, most = job.memory_per_node or job.memory_per_cpu * cpus, partition.maximums
    if not (most.shares or job.takes_whole_nodes):
        return True
    if 0 < most.partition_memory_per_cpu * cpus < memory:
        return True  # Slurm adds CPUs.
    if job.gave_memory or not memory:
        return False
    if default := partition.defaults.memory(cpus):
        return default > memory
    # The cluster's own default, which applies here, is not in a dump.
    return any(other.defaults.memory(cpus) == memory for other in listed)


class PartitionRules:
    def __init__(self, dump: SlurmDump) -> None:
        self._known = dump.partitions
        self._alone: dict[tuple[str, ...], list[Partition]] = {}
        self.capped = {
            name
            for node in dump.nodes.values()
            for name in node.partitions
            if name in self._known and self._cap(name, node) < node.usable_cpus
        }
        """Those whose cap on CPUs is below what some node of theirs has."""
        self._served = {
            (job.account, *job.partition) for job in dump.jobs.values() if not job.is_waiting
        }

    def cpu_caps(self, node: SlurmNode) -> dict[str, int]:
        names = (name for name in node.partitions if name in self.capped)
        return {cpu_resource(name): self._cap(name, node) for name in names}

    def of(self, job: SlurmJob) -> list[Partition]:
        """Those of the job's that seem to take it. If none does, Slurm's reason says so."""
        if listed := self._alone.get(job.partition):
            return listed
        listed = [self._known.get(name) or Partition(name) for name in job.partition]
        if len(listed) < 2:
            self._alone[job.partition] = listed
            return listed
        willing = [each for each in listed if self._seems_to_admit(each, job)] or listed
        # What a job takes cannot depend on where it goes, so it counts against one cap at most.
        return [each for each in willing if each.name not in self.capped] or willing[:1]

    def surely_admitting(self, job: SlurmJob) -> list[str]:
        """A dump does not show an account's parents, a user's groups or a QOS's limits."""
        known = list(filter(None, map(self._known.get, job.partition)))
        return [
            each.name
            for each in known
            if self._seems_to_admit(each, job)
            and not _may_enlarge(each, job, known)
            and (not each.accounts.deny or self._serves(each, job))
            and set(each.groups.allowed) <= {"ALL"}
            and not each.qos.assigned
        ]

    def _cap(self, name: str, node: SlurmNode) -> int:
        return self._known[name].usable_cpus(node.usable_cpus, node.sockets)

    def _serves(self, partition: Partition, job: SlurmJob) -> bool:
        """A list of accounts covers their sub-accounts too. A job that runs there is proof."""
        is_denied = job.account in partition.accounts.deny
        return (job.account, partition.name) in self._served and not is_denied

    def _seems_to_admit(self, partition: Partition, job: SlurmJob) -> bool:
        most, node_count = partition.maximums, job.node_count or 1
        memory = job.memory_per_node or job.memory_per_cpu * job.cpus // node_count
        return (
            not partition.fault
            and "UP" in partition.partition.state
            and (not most.time or job.time_limit <= most.time)
            and partition.minimums.nodes <= node_count <= (most.nodes or node_count)
            and memory <= (most.partition_memory_per_node or memory)
            and (partition.accounts.admits(job.account) or self._serves(partition, job))
            and partition.qos.admits(job.qos)
        )
