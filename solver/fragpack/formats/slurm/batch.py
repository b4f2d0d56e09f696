"""The waiting jobs, in the order of Slurm's queue, with each array's tasks written out."""

import re
from collections.abc import Iterator
from functools import lru_cache
from operator import attrgetter
from typing import NamedTuple

from msgspec.structs import replace

from fragpack.formats.builder import GroupFields, JobFields, WithheldFor, Withholding
from fragpack.formats.notes import Notes
from fragpack.formats.slurm.dump import JOB_COMMAND
from fragpack.formats.slurm.hostlists import count_of, numbers
from fragpack.formats.slurm.pins import partition_origin
from fragpack.formats.slurm.records import Partition, Request, SlurmJob
from fragpack.formats.slurm.requests import RequestResolver, ResolvedRequest, Site
from fragpack.formats.slurm.topology import SWITCH
from fragpack.model import InputError
from fragpack.model.fields import MAX_JOBS

_TOP_PRIORITY = 10
# The last is the text dump's wording for one case of Resources.
_WAITS_FOR_ROOM = ("None", "Priority", "Resources", "Nodes_required_for_job_are_DOWN")
# Slurm says either of nodes that are only kept for a job ahead. Those that are down are closed.
_LACK_OF_NODES = re.compile("reserved.for.other.job|UnavailableNodes")
_HOLDS = ("JobHeldUser", "JobHeldAdmin")
# Each shape of each job is weighed, so only the head of a long queue has its tasks scattered.
_MOST_SCATTERED = 50_000
_name_of = attrgetter("name")
_request_of = attrgetter(*Request.__struct_fields__)


class SlurmSubmission(NamedTuple):
    """One Slurm job or array task: its members, which have no ids yet, and their group's rules."""

    id: str
    job: SlurmJob
    members: list[JobFields]
    group: GroupFields | None


def submissions(
    jobs: list[SlurmJob], site: Site, notes: Notes, *, plan_held: bool
) -> Iterator[SlurmSubmission]:
    resolved: dict[object, ResolvedRequest] = {}  # Most jobs ask for the same as some other.

    def resolve(job: SlurmJob, partitions: list[Partition], *, scatters: bool) -> ResolvedRequest:
        key = scatters, _request_of(job), *map(_name_of, partitions)
        if (request := resolved.get(key)) is None:
            request = RequestResolver(job, partitions, site).resolve(scatters=scatters)
            resolved[key] = request
        return request

    weights, member_count, scattered = _weights(jobs), 0, 0
    for job in sorted(jobs, key=lambda job: (-job.priority, job.submit_time, job.job_id)):
        partitions = site.partitions.of(job)
        try:
            _require_readable(job, partitions)
            tasks = job.array_task_string and _task_list(job, notes)
            copies = count_of(tasks) or 1
            request = resolve(job, partitions, scatters=True)
            if (
                request.is_scattered
                and (scattered := scattered + request.size * copies) > _MOST_SCATTERED
            ):
                request = resolve(job, partitions, scatters=False)
            if member_count + request.size * copies > MAX_JOBS:
                raise InputError(f"with it, more than {MAX_JOBS:,} jobs wait, which is the limit")
        except InputError as error:
            yield _unreadable(job, str(error), notes)
            continue
        member_count += request.size * copies
        withheld = _withholding(job, request, notes, plan_held=plan_held)
        if (
            not withheld
            and (request.group or request.is_scattered)
            and job.switches is None
            and site.dump.topology.has(SWITCH)
        ):
            notes.untidy("job", job.id, f"in JSON too old to show --switches: use {JOB_COMMAND}")
        if request.is_narrowed and not withheld:
            reading = "with a choice of node counts: only some of its counts are planned"
            notes.untidy("job", job.id, reading)
        minutes = job.time_limit or max((each.maximums.time for each in partitions), default=0)
        exclusion = site.eligibility.excluding(job.excluded_nodes)
        members = [
            replace(
                member,
                priority=weights[job.priority],
                duration=60 * minutes,
                deadline=int(job.deadline) or None,
                withheld=withheld,
                selector={**(member.selector or {}), **exclusion} if exclusion else member.selector,
            )
            for member in request.members
        ]
        if len(job.partition) > 1:
            origin = partition_origin(job, site.partitions.surely_admitting(job))
            for member in members:
                member.origin = (member.origin or {}) | origin
        if not job.array_task_string:
            yield SlurmSubmission(job.id, job, members, request.group)
            continue
        for task in numbers(tasks, MAX_JOBS):
            # A task that started between two dumps has a record of its own.
            if (id := f"{job.array_job_id}_{task}") not in site.dump.jobs:
                yield SlurmSubmission(id, job, members, request.group)


def _require_readable(job: SlurmJob, partitions: list[Partition]) -> None:
    if job.fault:
        raise InputError(job.fault)
    for partition in partitions:
        if partition.fault:
            raise InputError(f"partition {partition.name}: {partition.fault}")


def _unreadable(job: SlurmJob, fault: str, notes: Notes) -> SlurmSubmission:
    """One job that asks for nothing stands for the record, even that of an array."""
    notes.untidy("job", job.id, f"withheld, with a record that cannot be read: {fault}")
    withheld = Withholding(WithheldFor.UNMODELLED_RULE, f"Its record cannot be read: {fault}.")
    return SlurmSubmission(job.id, job, [JobFields(withheld=withheld)], None)


def _weights(jobs: list[SlurmJob]) -> dict[int, int]:
    """Slurm's priorities are an order and not amounts, so only their order sets the weight."""
    ordered = sorted({job.priority for job in jobs})
    step = (_TOP_PRIORITY - 1) / max(len(ordered) - 1, 1)
    return {priority: 1 + round(step * place) for place, priority in enumerate(ordered)}


def _task_list(job: SlurmJob, notes: Notes) -> str:
    tasks = job.array_task_string.strip("[]").partition("%")[0]
    if tasks.endswith("..."):
        advice = "whose list of tasks Slurm cut short: dump it with SLURM_BITSTR_LEN=0"
        notes.untidy("array", job.id, advice)
        return tasks.rpartition(",")[0]
    return tasks


def _withholding(
    job: SlurmJob, request: ResolvedRequest, notes: Notes, *, plan_held: bool
) -> Withholding | None:
    if cause := _waiting_cause(job, plan_held=plan_held):
        reason = WithheldFor.WAITING
    elif request.unmodelled:
        reason = WithheldFor.UNMODELLED_RULE
        cause = f"asking for {request.unmodelled}, which is not modelled"
    else:
        return None
    notes.untidy("job", job.id, f"withheld: {cause}")
    return Withholding(reason, f"The job is {cause}.")


@lru_cache(maxsize=1024)
def _first_word(text: str) -> str:
    return re.split(r"\W", text)[0]


def _waiting_cause(job: SlurmJob, *, plan_held: bool) -> str | None:
    """What the job waits for, if that is something other than room."""
    reason = _first_word(job.state_reason) or "None"
    is_held = job.hold or not job.priority or reason in _HOLDS
    if "PENDING" not in job.job_state:
        return f"in state {'+'.join(job.job_state)}"
    if is_held and not plan_held:
        return "held"
    if job.dependency:
        return "dependent on another job"
    if reason in (*_WAITS_FOR_ROOM, *_HOLDS):
        return None
    if reason == "ReqNodeNotAvail" and _LACK_OF_NODES.search(
        job.state_reason + job.state_description
    ):
        return None
    if reason == "JobArrayTaskLimit" and job.array_max_tasks:
        return None  # The array's quota holds it back.
    return f"pending for the reason {reason}"
