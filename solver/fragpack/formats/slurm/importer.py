"""From dumps to an instance."""

import warnings
from collections import defaultdict
from collections.abc import Iterator

from fragpack.formats.files import StrPath, source_name
from fragpack.formats.notes import Notes
from fragpack.formats.slurm.batch import SlurmSubmission, submissions
from fragpack.formats.slurm.dump import JOB_COMMAND, NODE_COMMAND, SlurmDump, located, read_dump
from fragpack.formats.slurm.eligibility import EligibilityLabels, partitions_for, rank_of
from fragpack.formats.slurm.gres import cards_of, slot_units
from fragpack.formats.slurm.machines import Fields, Host, closing_cause, split_node
from fragpack.formats.slurm.occupancy import Holding, NodeOccupancy, holdings_of
from fragpack.formats.slurm.records import SlurmJob
from fragpack.formats.slurm.requests import SEATS, SEATS_A_NODE, Site
from fragpack.formats.validation import validate
from fragpack.model import InputWarning, Instance
from fragpack.model.errors import require_path
from fragpack.model.workload import learn_workload_types

_UNLISTED = "Its node reports this room as in use, and no job in the dump holds it."


def import_slurm(*dumps: StrPath, plan_held: bool = False) -> Instance:
    """Read dumps of nodes, jobs, partitions and topology, as JSON or text. `-` is standard input.

    Nodes become machines, and pending jobs the batch. A job that waits for something other than
    room, or has a rule that is not modelled, is withheld; with `plan_held`, a hold is no such
    cause. Whatever is untidy or withheld gives an `InputWarning`.
    """
    for path in dumps:
        require_path("each dump", path)
    notes, source = Notes(), ", ".join(map(source_name, dumps))
    dump = read_dump(dumps, notes)
    if not dump.lists_jobs:
        message = f"no dump of jobs, so none to place; add the output of {JOB_COMMAND}"
        warnings.warn(message, InputWarning, stacklevel=2)
    with located(source):
        fields = _instance_fields(dump, notes, plan_held)
    del dump
    instance = validate(Instance, fields, source)
    # Left to the default, the many jobs without a GPU would crowd the others out.
    jobs = (*instance.jobs, *instance.running)
    types = learn_workload_types([j for j in jobs if j.gpu_count and j.withheld != _UNLISTED])
    notes.report(source, strict=False)
    return instance.model_copy(update={"workload_types": types})


def _instance_fields(dump: SlurmDump, notes: Notes, plan_held: bool) -> Fields:
    hosts, parts, slot = _cluster(dump, notes)
    started = [_started(dump.jobs[id], own, dump) for id, own in parts.items() if id in dump.jobs]
    unlisted = [
        part | {"id": name, "withheld": _UNLISTED}
        for id, own in parts.items()
        if id not in dump.jobs
        for name, part in zip(_member_ids(id, len(own)), own, strict=True)
    ]
    queue = [job for job in dump.jobs.values() if job.is_waiting]
    eligibility = EligibilityLabels(hosts, (job.excluded_nodes for job in queue))
    # Where Slurm does not hand out memory, every job looks as if it had asked for all of it.
    held = [part["memory_units"] for own in parts.values() for part in own]
    site = Site(dump, eligibility, slot, counts_memory=any(held) or not held)
    waiting = list(submissions(queue, site, notes, plan_held=plan_held))
    quotas = _quotas(started, waiting)
    machines = [host.fields for host in hosts]
    jobs = [job for each in waiting for job in _members(each, quotas)]
    running = [job for each in started for job in _members(each, quotas)] + unlisted
    _seat_everyone(machines, jobs, running)
    return {
        "machines": machines,
        "jobs": jobs,
        "running": running,
        "groups": [each.group | {"id": each.id} for each in (*started, *waiting) if each.group],
        "quotas": list(quotas.values()),
        "now": int(dump.now),
    }


def _cluster(dump: SlurmDump, notes: Notes) -> tuple[list[Host], dict[str, list[Fields]], int]:
    """The machines, the parts of what runs on them by job, and the units of a card."""
    holdings, cards = _holdings(dump, notes), {}
    for name, node in dump.nodes.items():
        with located(f"node {name}"):
            cards[name] = cards_of(node.gres, node.gres_used or "")
    slot = slot_units(cards.values())
    hosts, parts = [], defaultdict(list)
    for name, node in dump.nodes.items():
        occupancy = NodeOccupancy(node, cards[name], slot, holdings[name])
        own, running = split_node(occupancy)
        if cause := closing_cause(node):
            notes.untidy("node", name, f"{cause}: closed to new jobs")
        for host in own:
            host.fields["labels"] |= dump.topology.labels.get(name, {})
            host.fields["schedulable"] = cause is None
        for job, part in running:
            # Slurm cannot move a job that runs.
            parts[job.id if job else f"{name}/unlisted"].append(part | {"movable": False})
        for oddity in _oddities(occupancy, dump):
            notes.untidy("node", name, oddity)
        hosts += own
    return hosts, parts, slot


def _holdings(dump: SlurmDump, notes: Notes) -> dict[str, list[Holding]]:
    by_node = defaultdict(list)
    for id, job in dump.jobs.items():
        if job.is_waiting:
            continue
        with located(f"job {id}"):
            for holding in holdings_of(job, dump.nodes):
                by_node[holding.node].append(holding)
                if holding.node not in dump.nodes:
                    notes.untidy("job", id, "on a node that is not in the dump: left out there")
                elif holding.is_estimate and "RUNNING" in job.job_state:
                    notes.untidy("job", id, f"without details, so estimated: use {JOB_COMMAND}")
    return by_node


def _oddities(occupancy: NodeOccupancy, dump: SlurmDump) -> Iterator[str]:
    if len(set(occupancy.cards.types)) > 1:
        yield "with several types of card: one machine for each type"
    if occupancy.hides_card_use:
        yield f"without GresUsed, so cards in doubt count as taken: use {NODE_COMMAND}"
    if dump.lists_jobs and any(occupant.job is None for occupant in occupancy.occupants):
        yield "with more in use than the job dump explains: that room counts as taken"
    if occupancy.is_underreported:
        yield "with less in use than the job dump says: that room counts as taken"
    if occupancy.is_overfull:
        yield "with jobs that overlap or exceed the node: later ones hold what is left"


def _started(job: SlurmJob, parts: list[Fields], dump: SlurmDump) -> SlurmSubmission:
    own: Fields = {"rank": rank_of(partitions_for(job, dump.partitions))}
    if job.start_time:
        own["started"] = int(job.start_time)
    # The end allows for time spent suspended. Without a limit, Slurm shows one a year away.
    if job.time_limit and "SUSPENDED" not in job.job_state:
        is_known = 0 < job.start_time < job.end_time
        own["duration"] = job.end_time - job.start_time if is_known else 60 * job.time_limit
    group = {"min_placed": len(parts)} if len(parts) > 1 else {}
    return SlurmSubmission(job.id, job, [part | own for part in parts], group)


def _quotas(started: list[SlurmSubmission], waiting: list[SlurmSubmission]) -> dict[str, Fields]:
    """One without caps for each account, and one for each array with a limit on running tasks."""
    accounts = dict.fromkeys(each.job.account for each in (*started, *waiting) if each.job.account)
    quotas: dict[str, Fields] = {account: {"id": account} for account in accounts}
    running, queued = defaultdict[str, list[int]](list), defaultdict[str, list[int]](list)
    limits = {}
    for cpus, tasks in ((running, started), (queued, waiting)):
        for task in tasks:
            if task.job.array_job_id:
                name = _array_quota(task.job)
                cpus[name].append(sum(member["cpu_units"] for member in task.members))
                if task.job.array_max_tasks:
                    limits[name] = task.job.array_max_tasks
    # A quota cannot count tasks, but tasks are alike, and it can count their CPUs.
    for name, limit in limits.items():
        if queued[name]:
            more = (limit - len(running[name])) * min(queued[name])
            quotas[name] = {"id": name, "cpu_units": max(0, sum(running[name]) + more)}
    return quotas


def _array_quota(job: SlurmJob) -> str:
    return f"array/{job.array_job_id}"


def _members(submission: SlurmSubmission, quotas: dict[str, Fields]) -> Iterator[Fields]:
    id, job, members, group = submission
    own: Fields = {"quotas": [name for name in (job.account, _array_quota(job)) if name in quotas]}
    if job.submit_time:
        own["arrival"] = int(job.submit_time)
    if group:
        own["group"] = id
    for name, member in zip(_member_ids(id, len(members)), members, strict=True):
        yield {"id": name, **member, **own}


def _member_ids(id: str, count: int) -> list[str]:
    return [f"{id}-{number}" for number in range(count)] if count > 1 else [id]


def _seat_everyone(machines: list[Fields], jobs: list[Fields], running: list[Fields]) -> None:
    if not any(SEATS in job.get("resources", ()) and "withheld" not in job for job in jobs):
        return
    for records, seats in ((machines, SEATS_A_NODE), (jobs, 1), (running, 1)):
        for record in records:
            record["resources"] = {SEATS: seats} | record.get("resources", {})
