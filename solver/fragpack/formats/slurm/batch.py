"""The waiting jobs, in the order of Slurm's queue, with each array's tasks written out."""

import math
from collections.abc import Iterator
from contextlib import suppress
from operator import attrgetter, itemgetter

from msgspec import Struct
from msgspec.structs import astuple, replace

from fragpack.formats.builder import GroupFields, JobFields, WithheldFor, Withholding
from fragpack.formats.notes import Notes
from fragpack.formats.slurm.dump import JOB_COMMAND
from fragpack.formats.slurm.hostlists import count_of, numbers
from fragpack.formats.slurm.partitions import rank_of
from fragpack.formats.slurm.pins import NO_PIN, partition_origin
from fragpack.formats.slurm.records import Partition, Request, SlurmJob
from fragpack.formats.slurm.requests import RequestResolver, ResolvedRequest, Site
from fragpack.formats.slurm.topology import SWITCH
from fragpack.formats.slurm.waiting import Waits
from fragpack.model import InputError
from fragpack.model.fields import MAX_JOBS

_TOP_PRIORITY = 10
# Each shape of each job is weighed, so only the head of a long queue has its tasks scattered.
_MOST_SCATTERED = 50_000
_MAINTENANCE = "a maintenance may keep it off the node, and the dump has no reservations"
_name_of = attrgetter("name")
_REQUEST_FIELDS = len(Request.__struct_fields__)  # They are the first of a job's.


class SlurmSubmission(Struct, gc=False):
    """One Slurm job or array task: its members, which have no ids yet, and their group's rules."""

    id: str
    job: SlurmJob
    members: list[JobFields]
    group: GroupFields | None


class _Queued(Struct, gc=False):
    job: SlurmJob
    partitions: list[Partition]
    rank: int
    priority: int
    """Slurm's."""


class Batch:
    def __init__(self, site: Site, waits: Waits, notes: Notes) -> None:
        self._site, self._waits, self._notes = site, waits, notes
        self._resolved: dict[object, ResolvedRequest] = {}  # Most jobs ask the same as another.
        self._ranks: dict[object, int] = {}
        self._member_count = self._scattered = self._place = 0

    def submissions(self, jobs: list[SlurmJob]) -> Iterator[SlurmSubmission]:
        queue = self._in_order(jobs)
        weights = _weights({each.priority for each in queue})
        for queued in queue:
            try:
                ids, request = self._read(queued.job, queued.partitions)
            except InputError as error:
                yield _unreadable(queued.job, str(error), self._notes)
                continue
            yield from self._tasks(queued, ids, request, weights[queued.priority])

    def _in_order(self, jobs: list[SlurmJob]) -> list[_Queued]:
        """By reservation, tier, priority, submit time, id and task, as `slurmctld` sorts."""
        site = self._site
        tiers = (each.priority.tier for each in site.dump.partitions.values())
        above_all_tiers, keyed = max((1, *tiers)) + 1, []
        for job in jobs:
            partitions = site.partitions.of(job)
            rank, priority = self._rank(job, partitions), job.priority
            if job.priority_by_partition and priority:
                names = {each.name for each in partitions if rank_of([each]) == rank}
                own = (
                    each.priority for each in job.priority_by_partition if each.partition in names
                )
                priority = max(own, default=priority)
            rank += above_all_tiers if job.resv_name else 0
            # The record of an array's remaining tasks follows those that have their own.
            task = job.array_job_id and (math.inf if job.array_task_string else job.task)
            # A held job has no priority yet, and `--nice` will lower the one that it gets.
            standing = -priority, 0 if priority else job.nice or 0
            key = -rank, *standing, job.submit_time, job.array_job_id or job.job_id, task
            keyed.append((key, _Queued(job, partitions, rank, priority)))
        return [queued for _, queued in sorted(keyed, key=itemgetter(0))]

    def _rank(self, job: SlurmJob, partitions: list[Partition]) -> int:
        rank = rank_of(partitions)
        if len(partitions) < 2 or all(rank_of([each]) == rank for each in partitions):
            return rank
        if (key := _request_key(job, partitions)) not in self._ranks:
            self._ranks[key] = rank
            with suppress(InputError):  # It is named when the job is read.
                self._ranks[key] = RequestResolver(job, partitions, self._site).least_rank()
        return self._ranks[key]

    def _read(
        self, job: SlurmJob, partitions: list[Partition]
    ) -> tuple[list[str], ResolvedRequest]:
        """The ids that the record stands for, and what each asks. Raises `InputError`."""
        _require_readable(job, partitions)
        tasks = job.array_task_string and _task_list(job, self._notes)
        copies = (tasks and count_of(tasks)) or 1
        request = self._resolve(job, partitions, scatters=True)
        if request.is_scattered:
            self._scattered += request.size * copies
            if self._scattered > _MOST_SCATTERED:
                request = self._resolve(job, partitions, scatters=False)
        if self._member_count + request.size * copies > MAX_JOBS:
            raise InputError(f"with it, more than {MAX_JOBS:,} jobs wait, which is the limit")
        self._member_count += request.size * copies
        if not job.array_task_string:
            return [job.id], request
        # A task that started between two dumps has a record of its own.
        ids = (f"{job.array_job_id}_{task}" for task in numbers(tasks, MAX_JOBS))
        return [id for id in ids if id not in self._site.dump.jobs], request

    def _resolve(
        self, job: SlurmJob, partitions: list[Partition], *, scatters: bool
    ) -> ResolvedRequest:
        key = scatters, _request_key(job, partitions)
        if (request := self._resolved.get(key)) is None:
            request = RequestResolver(job, partitions, self._site).resolve(scatters=scatters)
            self._resolved[key] = request
        return request

    def _tasks(
        self, queued: _Queued, ids: list[str], request: ResolvedRequest, weight: int
    ) -> Iterator[SlurmSubmission]:
        job, partitions = queued.job, queued.partitions
        minutes = job.time_limit or max((each.maximums.time for each in partitions), default=0)
        alike = self._with_own_rules(job, request.members)
        # A job that was held since keeps showing its last estimate.
        estimate = (job.priority and int(job.start_time)) or None
        for id in ids:
            wait = self._waits.of(job, id, 60 * minutes, request.unmodelled)
            if not wait.withheld:
                self._note_doubts(job, request)
            members = [
                replace(
                    member,
                    rank=queued.rank or None,
                    priority=weight,
                    queue_place=self._place,
                    duration=60 * minutes,
                    deadline=int(job.deadline) or None,
                    reported_start=estimate,
                    arrival=wait.arrival or None,
                    withheld=wait.withheld,
                    withheld_until=wait.until,
                )
                for member in alike
            ]
            yield SlurmSubmission(id, job, members, request.group)
            self._place += 1
            estimate = None  # That of an array is its next task's.

    def _with_own_rules(self, job: SlurmJob, members: list[JobFields]) -> list[JobFields]:
        """The members of a request, with what jobs of the same request do not share."""
        site, origin = self._site, dict[str, str]()
        if len(job.partition) > 1:
            origin |= partition_origin(job, site.partitions.surely_admitting(job))
        if self._waits.may_await_maintenance(job):
            origin[NO_PIN] = _MAINTENANCE
        if not (origin or job.excluded_nodes):
            return members
        exclusion = site.eligibility.excluding(job.excluded_nodes)
        return [
            replace(
                member,
                selector={**(member.selector or {}), **exclusion},
                origin=(origin | (member.origin or {})) or None,
            )
            for member in members
        ]

    def _note_doubts(self, job: SlurmJob, request: ResolvedRequest) -> None:
        is_wide = request.group or request.is_scattered
        if is_wide and job.switches is None and self._site.dump.topology.has(SWITCH):
            reading = f"in JSON too old to show --switches: use {JOB_COMMAND}"
            self._notes.untidy("job", job.id, reading)
        if 0 < job.time_minimum < job.time_limit:
            reading = "with --time-min: planned for its whole time limit, so it may start sooner"
            self._notes.untidy("job", job.id, reading)
        if request.is_narrowed:
            reading = "with a choice of node counts: only some of its counts are planned"
            self._notes.untidy("job", job.id, reading)


def _request_key(job: SlurmJob, partitions: list[Partition]) -> object:
    return astuple(job)[:_REQUEST_FIELDS], *map(_name_of, partitions)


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
    stand_in = JobFields(withheld=withheld, arrival=int(job.submit_time) or None)
    return SlurmSubmission(job.id, job, [stand_in], None)


def _weights(priorities: set[int]) -> dict[int, int]:
    """Slurm's priorities are an order and not amounts, so only their order sets the weight."""
    ordered = sorted(priorities)
    step = (_TOP_PRIORITY - 1) / max(len(ordered) - 1, 1)
    return {priority: 1 + round(step * place) for place, priority in enumerate(ordered)}


def _task_list(job: SlurmJob, notes: Notes) -> str:
    tasks = job.task_list
    if tasks.endswith("..."):
        advice = "whose list of tasks Slurm cut short: dump it with SLURM_BITSTR_LEN=0"
        notes.untidy("array", job.id, advice)
        return tasks.rpartition(",")[0]
    return tasks
