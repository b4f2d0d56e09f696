"""From past runs, and perhaps nodes, to an instance."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from functools import cache
from typing import NamedTuple

from fragpack.formats.builder import CORE, SLOT, InstanceBuilder, JobFields, divide_up
from fragpack.formats.notes import Notes
from fragpack.formats.slurm.dump import SlurmDump, located
from fragpack.formats.slurm.gres import is_mig
from fragpack.formats.slurm.history.nodes import FreeNodes
from fragpack.formats.slurm.history.records import Allotment, PastJob
from fragpack.model import Group, InputError, Instance, Job
from fragpack.model.conversion import mark_units
from fragpack.model.fields import MAX_JOBS
from fragpack.model.units import STANDARD
from fragpack.model.workload import learn_workload_types

_NO_GPUS = (
    "no job has a GPU; if some had, the site does not account for them, and this history cannot "
    "size GPUs. Slurm records them once slurm.conf has AccountingStorageTRES=gres/gpu"
)


class _Demand(NamedTuple):
    """What all runs with one usage in one partition share."""

    members: list[Job]
    """One for each node, without an id or times of its own."""
    oddities: list[str]


def history_instance(dump: SlurmDump, source: str, notes: Notes, *, any_gpu_type: bool) -> Instance:
    """Each run is a job that arrives when it became eligible, and takes as long as it did."""
    with located(source):
        if dump.lists_jobs:
            raise InputError("give the past jobs of sacct or the present ones, not both")
        runs = dump.past.take(notes)
        _require_within_limit(runs)
    if dump.partitions or dump.reservations or dump.topology.labels:
        kinds = "partitions, reservations or topology"
        notes.warn(f"a history is not bound by dumps of {kinds}: they are not used")
    nodes = FreeNodes(dump.nodes.values(), notes)
    jobs, groups = _jobs_and_groups(runs, nodes, notes, any_gpu_type=any_gpu_type)
    jobs.sort(key=lambda job: job.arrival or 0)
    if not (with_gpus := [job for job in jobs if job.gpu_count]):
        notes.warn(_NO_GPUS)
    if not any(job.estimate for job in jobs):
        notes.warn("no job has a Timelimit, so a replay knows in advance how long each runs")

    builder = InstanceBuilder(source, STANDARD, notes)
    builder.machines = nodes.machines
    # As of the last arrival, every job has come. A replay begins at the first.
    builder.settings = {"now": jobs[-1].arrival, "new_machines": nodes.new_machines()}
    cluster, types = builder.instance(), learn_workload_types(with_gpus)
    for records in (jobs, types):
        mark_units(records, STANDARD)
    notes.report(stacklevel=4)
    # Validating the jobs once more would copy them all.
    return cluster.model_copy(update={"jobs": jobs, "groups": groups, "workload_types": types})


def _require_within_limit(runs: list[PastJob]) -> None:
    if (count := sum(run.usage.nodes for run in runs if run.usage)) > MAX_JOBS:
        raise InputError(
            f"{len(runs):,} jobs ran, which count as {count:,}, one for each of their nodes; the "
            f"limit is {MAX_JOBS:,}. Give sacct a shorter time (-S, -E) or fewer partitions (-r)"
        )


def _jobs_and_groups(
    runs: list[PastJob], nodes: FreeNodes, notes: Notes, *, any_gpu_type: bool
) -> tuple[list[Job], list[Group]]:
    @cache
    def demand_of(usage: Allotment, partition: str) -> _Demand:
        return _demand(usage._replace(gpu_types=()) if any_gpu_type else usage, partition, nodes)

    jobs, gangs = list[Job](), defaultdict[str, list[list[Job]]](list)
    for run, suffix in _numbered(runs, notes):
        assert run.usage
        members, oddities = demand_of(run.usage, run.partition)
        for oddity in oddities:
            notes.untidy("job", run.id, oddity)
        # The components of a heterogeneous job, 7+0 and 7+1, start together.
        whole, is_component, _ = run.id.partition("+")
        gang = whole + suffix if is_component or members[1:] else None
        for number, member in enumerate(members):
            id = f"{run.id}{suffix}-{number}" if members[1:] else run.id + suffix
            jobs.append(_job(member, id, gang, run))
        if gang:
            gangs[gang].append(members)
    return jobs, [_group(id, components) for id, components in gangs.items()]


def _numbered(runs: list[PastJob], notes: Notes) -> Iterator[tuple[PastJob, str]]:
    """Each run, with `/2` if it is the second of its id. The list is used up, to free its room."""
    seen: Counter[str] = Counter()
    # Once Slurm's ids have wrapped around, a plain job may have the id of a heterogeneous one.
    wholes = {run.id.partition("+")[0] for run in runs if "+" in run.id}
    seen.update(run.id.partition("+")[0] for run in runs if "+" in run.id)
    runs.reverse()
    while runs:
        run = runs.pop()
        seen[run.id] += 1
        if (number := seen[run.id]) > 1 and run.id not in wholes:
            notes.untidy("job", run.id, "started more than once: each run is a job")
        yield run, f"/{number}" if number > 1 else ""


def _demand(usage: Allotment, partition: str, nodes: FreeNodes) -> _Demand:
    """Slurm keeps only a job's totals, so they are spread as evenly as whole amounts allow."""
    oddities, gpus, units = [], usage.gpus, SLOT
    if usage.shares and not gpus:
        gpus = usage.nodes
        if shares := nodes.shares_of_a_card(partition):
            cards = divide_up(usage.shares, shares * usage.nodes)
            gpus *= cards
            units = max(1, SLOT * usage.shares // (shares * gpus))
        else:
            oddities.append("with shards or MPS: a whole card, as no node shows how many it has")

    @cache
    def member(cpus: int, memory: int, cards: int) -> Job:
        fields = JobFields(cpus * CORE, memory, id="member", selector=nodes.selector(partition))
        if cards:
            fields.gpu_units, fields.gpu_count = units, cards
            types = usage.gpu_types
            fields.gpu_type = list(types) if types[1:] else next(iter(types), None)
        # With the keys that `_job` fills, so that all its jobs have this set of stated keys.
        times = dict.fromkeys(("arrival", "duration", "estimate", "reported_start", "group"))
        return Job.model_validate(fields.stated() | times | {"duration": 0})

    totals = (usage.cpus, usage.memory, gpus)
    members = [
        member(*(divide_up(total - number, usage.nodes) for total in totals))
        for number in range(usage.nodes)
    ]
    if any(map(is_mig, usage.gpu_types)):
        oddities.append("on MIG slices: each slice is a card of its own type")
    if nodes.machines and partition and not nodes.selector(partition):
        oddities.append(f"of the partition {partition!r}, which no node is in: any node will do")
    if nodes.machines and not nodes.can_hold(members[0], partition):
        oddities.append("that no node of the partition can hold: a replay rejects such a job")
    return _Demand(members, oddities)


def _job(member: Job, id: str, gang: str | None, run: PastJob) -> Job:
    """It shares all that it can with the validated `member`, which halves its memory."""
    own = {
        "id": id,
        "group": gang,
        # Slurm may note that a job is eligible only after it has started.
        "arrival": float(min(max(run.submitted, run.eligible), run.start)),
        "duration": float(run.elapsed or 0),
        "estimate": float(run.limit) or None,
        "reported_start": float(run.start),
    }
    job = member.model_copy(update=own)
    object.__setattr__(job, "__pydantic_fields_set__", member.model_fields_set)
    return job


def _group(id: str, components: list[list[Job]]) -> Group:
    first, *others = components
    is_alike = all(job.gpu_count and not isinstance(job.gpu_type, list) for job in first)
    return Group(
        id=id,
        min_placed=sum(map(len, components)),
        max_per_machine=1 if any(members[1:] for members in components) else None,
        same_gpu_type=is_alike and not others,
    )
