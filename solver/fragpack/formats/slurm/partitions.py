"""The partitions in which a job runs or may run, and the rank that they give it."""

from collections.abc import Iterable, Mapping

from fragpack.formats.slurm.records import Job, Partition


def partitions_for(job: Job, known: Mapping[str, Partition]) -> list[Partition]:
    """Slurm gives a reason when no partition will take a job, but not when only some won't."""
    listed = [known.get(name) or Partition(name) for name in job.partition]
    if len(listed) < 2:
        return listed
    willing = [partition for partition in listed if _admits(partition, job)] or listed
    return [partition for partition in willing if not caps_cpus(partition)] or willing


def caps_cpus(partition: Partition) -> bool:
    """Such a cap is not modelled."""
    return partition.maximums.cpus_per_node > 0


def rank_of(partitions: Iterable[Partition]) -> int:
    """From the priority tier, so that Slurm's default of 1 is the default rank."""
    return min((partition.priority.tier for partition in partitions), default=1) - 1


def _admits(partition: Partition, job: Job) -> bool:
    most, node_count = partition.maximums, job.node_count or 1
    return (
        "UP" in partition.partition.state
        and (not most.time or job.time_limit <= most.time)
        and partition.minimums.nodes <= node_count <= (most.nodes or node_count)
        and partition.accounts.admits(job.account)
        and partition.qos.admits(job.qos)
    )
