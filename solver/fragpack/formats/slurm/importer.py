"""From dumps to an instance."""

import math
import warnings
from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from msgspec.structs import astuple, replace

from fragpack.formats.builder import (
    GroupFields,
    InstanceBuilder,
    JobFields,
    QuotaFields,
    WithheldFor,
)
from fragpack.formats.files import StrPath, source_name
from fragpack.formats.notes import Notes
from fragpack.formats.slurm.batch import Batch, SlurmSubmission
from fragpack.formats.slurm.dependencies import Dependencies
from fragpack.formats.slurm.dump import JOB_COMMAND, NODE_COMMAND, SlurmDump, located, read_dump
from fragpack.formats.slurm.eligibility import EligibilityLabels
from fragpack.formats.slurm.ends import ends_of, start_of
from fragpack.formats.slurm.gres import GresCards, cards_of, slot_units
from fragpack.formats.slurm.history.assembly import history_instance
from fragpack.formats.slurm.machines import Host, closing_cause, split_node
from fragpack.formats.slurm.occupancy import Holding, NodeOccupancy, holdings_of
from fragpack.formats.slurm.partitions import PartitionRules, rank_of
from fragpack.formats.slurm.pins import PLANNED_FOR, planned_nodes
from fragpack.formats.slurm.records import SlurmJob
from fragpack.formats.slurm.requests import SEATS, SEATS_PER_NODE, Site
from fragpack.formats.slurm.reservations import AdvanceReservations
from fragpack.formats.slurm.waiting import Waits
from fragpack.model import InputError, InputWarning, Instance
from fragpack.model.errors import require_path
from fragpack.model.units import STANDARD

_UNLISTED = "Its node reports this room as in use, and no job in the dump holds it."


def import_slurm(*dumps: StrPath, plan_held: bool = False, any_gpu_type: bool = False) -> Instance:
    """Read dumps of nodes, jobs, partitions, reservations and topology, as JSON or text.

    `-` is standard input. Nodes become machines, and pending jobs the batch. A job that waits for
    something that the dump does not show, or has a rule that is not modelled, is withheld; with
    `plan_held`, a hold is no such cause. Whatever is untidy or withheld gives an `InputWarning`.

    The output of `sacct`, alone or with nodes, becomes a history. Each of its jobs needs the type
    of GPU that it ran on, unless `any_gpu_type` is given.
    """
    for path in dumps:
        require_path("each dump", path)
    notes, source = Notes(), ", ".join(map(source_name, dumps))
    dump = read_dump(dumps, notes)
    if dump.past.is_given:
        return history_instance(dump, source, notes, any_gpu_type=any_gpu_type)
    if any_gpu_type:
        raise InputError(f"{source}: any GPU type is an option only for the past jobs of sacct")
    if not dump.lists_jobs:
        message = f"no dump of jobs, so none to place; add the output of {JOB_COMMAND}"
        warnings.warn(message, InputWarning, stacklevel=2)
    with located(source):
        builder = _gather(dump, source, notes, plan_held=plan_held)
    del dump  # A large one is freed before the instance is made.
    return builder.build()


class _NodeContents(NamedTuple):
    hosts: list[Host]
    parts_by_job: dict[str, list[JobFields]]
    """Each started job's part on each of its machines."""
    unlisted: list[JobFields]
    """Room that nodes report as in use, and that no job explains."""


def _gather(dump: SlurmDump, source: str, notes: Notes, *, plan_held: bool) -> InstanceBuilder:
    holdings, partitions = _holdings(dump, notes), PartitionRules(dump)
    cards = {name: cards_of(node.gres, node.gres_used or "") for name, node in dump.nodes.items()}
    slot = slot_units(cards.values())
    ends = ends_of(dump, holdings)
    reservations = AdvanceReservations(
        dump, lambda node: max((ends[each.job.id] for each in holdings[node]), default=0), notes
    )
    hosts, parts_by_job, unlisted = _read_nodes(
        dump, cards, slot, holdings, partitions, reservations, notes
    )
    started = [
        _started(dump.jobs[id], parts, partitions, ends[id], dump.now)
        for id, parts in parts_by_job.items()
    ]

    queue = [job for job in dump.jobs.values() if job.is_waiting]
    eligibility = EligibilityLabels(hosts, (job.excluded_nodes for job in queue))
    # Where Slurm does not hand out memory, every job looks as if it had asked for all of it.
    held = [part.memory_units for parts in (*parts_by_job.values(), unlisted) for part in parts]
    site = Site(dump, eligibility, partitions, reservations, slot, any(held) or not held)
    waits = Waits(dump, reservations, Dependencies(dump, ends), notes, plan_held=plan_held)
    waiting = list(Batch(site, waits, notes).submissions(queue))
    quotas = _quotas(started, waiting)

    # A core here is what Slurm calls a CPU, which may be one thread of a core.
    units = STANDARD.replace(gpu=f"1/{slot} GPU")
    builder = InstanceBuilder(source, units, notes)
    builder.machines += (host.machine for host in hosts)
    builder.jobs += (job for each in waiting for job in _members(each, quotas))
    builder.running += [job for each in started for job in _members(each, quotas)] + unlisted
    builder.groups += (replace(s.group, id=s.id) for s in (*started, *waiting) if s.group)
    builder.quotas += quotas.values()
    builder.settings["now"] = int(dump.now)
    _add_seats(builder)
    return builder


def _read_nodes(
    dump: SlurmDump,
    cards: dict[str, GresCards],
    slot: int,
    holdings: dict[str, list[Holding]],
    partitions: PartitionRules,
    reservations: AdvanceReservations,
    notes: Notes,
) -> _NodeContents:
    found, planned = _NodeContents([], defaultdict(list), []), planned_nodes(dump, notes)
    for name, node in dump.nodes.items():
        occupancy = NodeOccupancy(
            node, cards[name], slot, holdings[name], partitions.cpu_caps(node)
        )
        hosts, parts = split_node(occupancy)
        if cause := closing_cause(node, reservations.explained_states(name)):
            notes.untidy("node", name, f"{cause}: closed to new jobs")
        for oddity in _oddities(occupancy, dump):
            notes.untidy("node", name, oddity)
        for host in hosts:
            host.machine.labels |= dump.topology.labels.get(name, {})
            host.machine.schedulable = cause is None
            host.machine.closures = reservations.closures(name) or None
            host.machine.origin = {PLANNED_FOR: planned[name]} if name in planned else None
            found.hosts.append(host)
        unlisted = []
        for occupant, part in parts:
            if occupant.job:
                found.parts_by_job[occupant.job.id].append(part)
            else:
                unlisted.append(part)
        for id, part in zip(_member_ids(f"{name}/unlisted", len(unlisted)), unlisted, strict=True):
            part.id = id
            part.withhold(WithheldFor.UNLISTED_USE, _UNLISTED)
            found.unlisted.append(part)
    return found


def _holdings(dump: SlurmDump, notes: Notes) -> dict[str, list[Holding]]:
    by_node = defaultdict(list)
    for id, job in dump.jobs.items():
        if job.is_waiting:
            continue
        try:
            holdings, fault = list(holdings_of(job, dump.nodes)), job.fault
        except InputError as error:
            holdings, fault = [], str(error)
        if fault:
            reading = "whose room is held as its nodes report it, with a record that cannot be read"
            notes.untidy("job", id, f"{reading}: {fault}")
        for holding in holdings:
            by_node[holding.node].append(holding)
            if holding.node not in dump.nodes:
                notes.untidy("job", id, "on a node that is not in the dump: left out there")
            elif holding.is_estimate and "RUNNING" in job.job_state and not fault:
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


def _started(
    job: SlurmJob, parts: list[JobFields], partitions: PartitionRules, end: float, now: int
) -> SlurmSubmission:
    rank, arrival = rank_of(partitions.of(job)) or None, int(job.submit_time) or None
    duration = int(end - start_of(job, now)) if end < math.inf else None
    for part in parts:
        part.rank, part.arrival, part.duration = rank, arrival, duration
        part.started = int(job.start_time) or None
    group = GroupFields(min_placed=len(parts)) if len(parts) > 1 else None
    return SlurmSubmission(job.id, job, parts, group)


def _quotas(
    started: list[SlurmSubmission], waiting: list[SlurmSubmission]
) -> dict[str, QuotaFields]:
    """One without caps for each account, and one for each array with a limit on running tasks."""
    jobs = [submission.job for submission in (*started, *waiting)]
    quotas = {job.account: QuotaFields(job.account) for job in jobs if job.account}
    limits = {
        _array_quota(job): job.array_max_tasks
        for job in jobs
        if job.array_job_id and job.array_max_tasks
    }
    running, queued = _cpu_of_tasks(started), _cpu_of_tasks(waiting)
    # A quota cannot count tasks, but tasks are alike, and it can count their CPUs.
    for name, limit in limits.items():
        if queued[name]:
            more = (limit - len(running[name])) * min(queued[name])
            quotas[name] = QuotaFields(name, cpu_units=max(0, sum(running[name]) + more))
    return quotas


def _cpu_of_tasks(tasks: list[SlurmSubmission]) -> dict[str, list[int]]:
    """By array, the CPU units of each of its tasks."""
    by_array = defaultdict(list)
    for task in tasks:
        if task.job.array_job_id:
            by_array[_array_quota(task.job)].append(sum(map(_least_cpu, task.members)))
    return by_array


def _least_cpu(job: JobFields) -> int:
    totals = ((shape.cpu_units or 0) * (shape.machine_count or 1) for shape in job.shapes or ())
    return min(totals) if job.shapes else job.cpu_units


def _array_quota(job: SlurmJob) -> str:
    return f"array/{job.array_job_id}"


def _members(submission: SlurmSubmission, quotas: dict[str, QuotaFields]) -> list[JobFields]:
    id, job, members, group = astuple(submission)
    own_quotas = [job.account] if job.account else []
    if job.array_job_id and _array_quota(job) in quotas:
        own_quotas.append(_array_quota(job))
    for number, member in enumerate(members):
        member.id, member.group = (f"{id}-{number}", id) if group else (id, None)
        member.quotas = own_quotas
    return members


def _member_ids(id: str, count: int) -> list[str]:
    return [id] if count == 1 else [f"{id}-{number}" for number in range(count)]


def _add_seats(builder: InstanceBuilder) -> None:
    """If any job needs all the seats of a node, give every machine seats and every job one."""
    waiting = (part for job in builder.jobs if not job.withheld for part in job.shapes or (job,))
    if not any(SEATS in (part.resources or ()) for part in waiting):
        return
    for machine in builder.machines:
        machine.resources = {SEATS: SEATS_PER_NODE} | (machine.resources or {})
    for job in (*builder.jobs, *builder.running):
        for part in job.shapes or (job,):
            part.resources = {SEATS: 1} | (part.resources or {})
