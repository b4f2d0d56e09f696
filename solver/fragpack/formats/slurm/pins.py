"""When a pin would do harm. An import notes what the dump shows, and an export goes by that."""

from collections import defaultdict
from collections.abc import Iterable, Sequence

from fragpack.formats.notes import Notes
from fragpack.formats.slurm.dump import JOB_COMMAND, SlurmDump
from fragpack.formats.slurm.gres import is_mig
from fragpack.formats.slurm.hostlists import hosts
from fragpack.formats.slurm.machines import PARTITION_PREFIX
from fragpack.formats.slurm.records import Request, SlurmJob
from fragpack.formats.slurm.topology import BLOCK, SlurmTopology
from fragpack.model import Job, Machine

# Keys of `origin`.
NODE_COUNTS = "node_counts"
"""Of a job whose number of nodes Slurm would choose: its range or list, or empty if it has none."""
NO_PIN = "no_pin"
"""Of a job that any pin might strand: why."""
_PARTITIONS, _SURE_PARTITIONS = "partitions", "sure_partitions"
"""Of a job with several partitions: all of them, and those that are known to take it."""
PLANNED_FOR = "planned_for"
"""Of a machine: the jobs that Slurm plans to start on its node."""

_UNLISTED_JOB = "unlisted"
_FIRST_SEGMENTS, _FIRST_SHOWN_SEGMENTS, _FIRST_PINNED_SEGMENTS = (24, 5), (25, 5), (25, 11)


def planned_nodes(dump: SlurmDump, notes: Notes) -> dict[str, str]:
    """By node, the value of `PLANNED_FOR`. Two jobs are enough to tell that one is another."""
    planned, in_doubt = defaultdict(list), set[str]()
    for job in dump.jobs.values():
        # A job that was held since keeps showing its last plan.
        if not (job.priority and job.is_waiting):
            continue
        if job.scheduled_nodes:
            for name in hosts(job.scheduled_nodes):
                planned[name].append(job.id)
        elif job.scheduled_nodes is None and job.start_time:
            in_doubt.update(job.partition)
            reading = f"whose planned nodes this JSON does not show: for pins, use {JOB_COMMAND}"
            notes.untidy("job", job.id, reading)
    marked = {
        name: _UNLISTED_JOB
        for name, node in dump.nodes.items()
        if "PLANNED" in node.states or not in_doubt.isdisjoint(node.partitions)
    }
    return marked | {name: ",".join(ids[:2]) for name, ids in planned.items()}


def segment_obstacle(
    request: Request, node_count: int, topology: SlurmTopology, release: tuple[int, ...]
) -> str | None:
    """Before 25.11, Slurm never starts a job that has several segments and names its nodes."""
    if node_count == 1 or release >= _FIRST_PINNED_SEGMENTS:
        return None
    if 0 < request.segment_size < node_count:
        return "it has several segments, and before 25.11 Slurm never starts such a job if pinned"
    if topology.has(BLOCK) and _FIRST_SEGMENTS <= release < _FIRST_SHOWN_SEGMENTS:
        return "this Slurm does not show --segment, and never starts such a job if pinned"
    return None


def partition_origin(job: SlurmJob, sure: Iterable[str]) -> dict[str, str]:
    return {_PARTITIONS: ",".join(job.partition), _SURE_PARTITIONS: ",".join(sure)}


def pin_obstacle(id: str, job: Job, machines: Sequence[Machine]) -> str | None:
    """Why the Slurm job of that id, of which `job` is a member, must not be pinned there."""
    origin = job.origin or {}
    if NO_PIN in origin:
        return origin[NO_PIN]
    others = {(machine.origin or {}).get(PLANNED_FOR, id) for machine in machines} - {id}
    if others:
        verb = "may have" if others == {_UNLISTED_JOB} else "has"
        return f"Slurm {verb} planned the node for another job"
    if _PARTITIONS in origin and not _is_surely_admitted(origin, machines):
        return "the dump does not show that the node's partition takes it as it is"
    if job.gpu_count and not job.gpu_type and any(is_mig(each.gpu_type) for each in machines):
        return "it names no type of GPU, and a pin would tie it to MIG slices"
    return None


def _is_surely_admitted(origin: dict[str, str], machines: Sequence[Machine]) -> bool:
    def holds_all(partition: str) -> bool:
        return all(PARTITION_PREFIX + partition in machine.labels for machine in machines)

    # Slurm queued the job, so one of its partitions takes it.
    sure, listed = (origin.get(key, "").split(",") for key in (_SURE_PARTITIONS, _PARTITIONS))
    return any(map(holds_all, sure)) or all(map(holds_all, listed))
