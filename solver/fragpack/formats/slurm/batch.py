"""The waiting jobs, in the order of Slurm's queue, with each array's tasks written out."""

import re
from collections.abc import Iterator
from operator import attrgetter
from typing import NamedTuple

from msgspec.structs import replace

from fragpack.formats.builder import GroupFields, JobFields, WithheldFor, Withholding
from fragpack.formats.notes import Notes
from fragpack.formats.slurm.dump import JOB_COMMAND, located
from fragpack.formats.slurm.eligibility import partitions_for
from fragpack.formats.slurm.hostlists import count_of, numbers
from fragpack.formats.slurm.records import Request, SlurmJob
from fragpack.formats.slurm.requests import RequestResolver, ResolvedRequest, Site
from fragpack.formats.slurm.topology import SWITCH
from fragpack.model import InputError
from fragpack.model.fields import MAX_JOBS

_TOP_PRIORITY = 10
# The last is the text dump's wording for one case of Resources.
_WAITS_FOR_ROOM = ("None", "Priority", "Resources", "Nodes_required_for_job_are_DOWN")
_HOLDS = ("JobHeldUser", "JobHeldAdmin")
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
    weights, member_count = _weights(jobs), 0
    for job in sorted(jobs, key=lambda job: (-job.priority, job.submit_time, job.job_id)):
        partitions = partitions_for(job, site.dump.partitions)
        key = tuple(partition.name for partition in partitions), _request_of(job)
        with located(f"job {job.id}"):
            if (request := resolved.get(key)) is None:
                request = resolved[key] = RequestResolver(job, site).resolve(partitions)
            tasks = _task_list(job, notes)
            member_count += request.size * (count_of(tasks) or 1)
            if member_count > MAX_JOBS:
                raise InputError(f"with it, more than {MAX_JOBS:,} jobs wait, which is the limit")
        withheld = _withholding(job, request, notes, plan_held=plan_held)
        if (
            not withheld
            and request.group
            and job.switches is None
            and site.dump.topology.has(SWITCH)
        ):
            notes.untidy("job", job.id, f"in JSON too old to show --switches: use {JOB_COMMAND}")
        if request.is_narrowed and not withheld:
            notes.untidy(
                "job", job.id, "with a range of nodes: only some of its counts are planned"
            )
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
        if not job.array_task_string:
            yield SlurmSubmission(job.id, job, members, request.group)
            continue
        for task in numbers(tasks, MAX_JOBS):
            # A task that started between two dumps has a record of its own.
            if (id := f"{job.array_job_id}_{task}") not in site.dump.jobs:
                yield SlurmSubmission(id, job, members, request.group)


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


def _waiting_cause(job: SlurmJob, *, plan_held: bool) -> str | None:
    """What the job waits for, if that is something other than room."""
    reason = re.split(r"\W", job.state_reason)[0] or "None"
    is_held = job.hold or not job.priority or reason in _HOLDS
    if "PENDING" not in job.job_state:
        return f"in state {'+'.join(job.job_state)}"
    if is_held and not plan_held:
        return "held"
    if job.dependency:
        return "dependent on another job"
    if reason in (*_WAITS_FOR_ROOM, *_HOLDS):
        return None
    if reason == "JobArrayTaskLimit" and job.array_max_tasks:
        return None  # The array's quota holds it back.
    return f"pending for the reason {reason}"
