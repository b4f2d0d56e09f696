"""Why each unplaced job is unplaced: a code and a sentence, both true of the final layout."""

from collections.abc import Hashable, Iterator, Sequence, Set
from contextlib import contextmanager
from functools import cached_property
from typing import NamedTuple

import numpy as np

from fragpack.engine.compiling import (
    compile_instance,
    expanded,
    extra_resources,
    with_bare_machines,
)
from fragpack.engine.compiling.held_room import keeping
from fragpack.engine.explanations.claims import FailedClaims
from fragpack.engine.explanations.cut_cards import CutCards
from fragpack.engine.explanations.obstacles import Hindrance, Obstacles, reason_of
from fragpack.engine.explanations.shortages import Reason, Shortages, misalignment
from fragpack.engine.explanations.slices import SliceCount
from fragpack.engine.explanations.submissions import Submission, alone, room_by_rule, submission_of
from fragpack.engine.explanations.worth import Trials, Worth
from fragpack.model import Instance, Job, Reservation, Service
from fragpack.model.claims import Claims, claims_of
from fragpack.model.phrases import Phrases
from fragpack.model.quotas import QuotaTree
from fragpack.model.schedule import jobs_to_come
from fragpack.model.variants import Variant, service_of, shape_of, submitted_id
from fragpack.wording import counted, listed
from fragpack_heuristics.arrays import NONE, Ints
from fragpack_heuristics.core import Shortage, State
from fragpack_heuristics.problem import Layout, Problem

HAS_ROOM = ("passed_over", "not_worth_it")


def plain_reasons(instance: Instance, diagnosis: "Diagnosis") -> dict[int, Reason]:
    """For the batch's unplaced jobs that have no choice."""
    problem, machines = diagnosis.state.problem, diagnosis.state.machines
    jobs = problem.batch[(machines[problem.batch] == NONE) & ~problem.is_alternative[problem.batch]]
    known: dict[Hashable, Reason] = {}
    rows = {}
    given = problem.jobs.take(jobs)
    traits = (given.shape, given.group, given.limit_set, given.penalty, given.stage_cost)
    for at, *alike in zip(jobs.tolist(), *(each.tolist() for each in traits), strict=True):
        job = instance.jobs[at]
        # Of a group's alike members, some may be left out for another reason than the rest.
        key: Hashable = at
        if job.group is None and job.id not in diagnosis.reserved:
            key = (
                *alike,
                diagnosis.claims.standing(job),
                job.reclaims,
                job.min_gpu_memory,
                job.profile,
                job.withheld,
                diagnosis.arrives_at(at),
                bool(diagnosis.reserved) and job.duration,
            )
        if (reason := known.get(key)) is None:
            reason = known[key] = diagnosis.reason(at)
        rows[at] = reason
    return rows


def never_starting(instance: Instance, ids: Set[str]) -> set[str]:
    """Those of these waiting jobs that no plan places, even if it moves and evicts all it may."""
    groups = {job.group for job in instance.jobs if job.id in ids} - {None}
    jobs = [job for job in instance.jobs if job.id in ids or job.group in groups]
    changes = {"jobs": jobs, "services": [], "workload_types": []}
    jobs = (instance := expanded(instance.model_copy(update=changes))).jobs
    problem = compile_instance(instance)
    state = State(problem, Layout.empty(problem))
    obstacles, possible = Obstacles(state), set()
    group_of = problem.jobs.group[: len(jobs)].tolist()
    members = {group: submission_of(state, group) for group in set(group_of) - {NONE}}
    # A gang with members that may stay needs fewer than this state, without them, would say.
    may_keep_members = set(problem.jobs.group[problem.running].tolist())
    for at, job in enumerate(jobs):
        gang = members.get(group_of[at])
        submissions = [alone(state, at, gang)]
        if gang and gang.is_gang and gang.group not in may_keep_members:
            submissions.append(gang)
        found = obstacles.first(*submissions)
        # Other members may even out a skew.
        if not found or (found[1].code == "group_rule" and instance.groups[group_of[at]].spread):
            possible.add(submitted_id(job))
    return (set(map(submitted_id, jobs)) & ids) - possible


class Diagnosis:
    """Finds the first thing that keeps an unplaced job out, from the lasting to the passing."""

    def __init__(
        self,
        instance: Instance,
        problem: Problem,
        layout: Layout,
        reservations: Sequence[Reservation] = (),
    ) -> None:
        self._instance, self._problem, self._layout = instance, problem, layout
        self.reserved = {row.job: row for row in reservations}
        self.state = State(problem, layout)
        self._now, self._worth = Obstacles(self.state), Worth(instance, self.state)
        self.claims, self._tree = claims_of(instance), QuotaTree(instance.quotas)
        self._higher = _HigherRanks(instance, problem, layout, self.claims)
        self._extras, self._to_come = extra_resources(instance), jobs_to_come(instance)
        self._phrases = phrases = Phrases(instance.units, instance.now)
        self._shortages = Shortages(
            instance.machines, problem.machines.profile, self._extras, phrases
        )
        self._groups: dict[int, Submission] = {}
        self._shapes: dict[Hashable, Reason | None] = {}
        self._known: dict[Hashable, tuple[Reason | None, Submission]] = {}

    def reason(self, job: int) -> Reason:
        """For a job of the batch, by its index. It is quickest from the highest rank down."""
        reason = self.blocked(job) or self._with_room(job)
        if reason.code in HAS_ROOM:
            reason = self.unless_reserved([job], reason)
        record = self._instance.jobs[job]
        if (row := self.reserved.get(record.id)) and (row.shape or 0) == shape_of(record):
            kept = (
                f"room is reserved for it on {row.machine!r} from {self._phrases.stamp(row.start)}"
            )
            return Reason(reason.code, f"{reason.detail}; {kept}")
        return reason

    def unless_reserved(self, jobs: list[int], reason: Reason) -> Reason:
        """For jobs of which some have room, which the reservations may keep them all from."""
        if not self.reserved:
            return reason
        machines = self.state.machines
        with self._keeping.without(np.flatnonzero(machines != self._layout.machine)):
            if any(self._keeping.reason(job).code in HAS_ROOM for job in jobs):
                return reason
        owners = listed([repr(name) for name in self.reserved])
        detail = f"fits now, but would delay a job for which room is reserved: {owners}"
        return Reason("reserved", detail)

    @contextmanager
    def without(self, jobs: Ints) -> Iterator[float]:
        """Meanwhile these placed jobs are on no machine. Gives what their spots add."""
        if not len(jobs):
            yield 0.0
            return
        for job in jobs.tolist():
            self.state.lift(job)
        added = self._problem.jobs.penalty[jobs].sum() - self.state.delta()
        self.state.commit()
        kept = self._now, self._known, self._groups, self._shapes
        self._now, self._known, self._groups, self._shapes = Obstacles(self.state), {}, {}, {}
        self._worth.forget()
        yield float(added)
        self.restore(jobs, self._layout.take(jobs))
        self._now, self._known, self._groups, self._shapes = kept
        self._worth.forget()

    def restore(self, jobs: Ints, layout: Layout) -> None:
        """Put these jobs back where a layout of just them has them."""
        state, slot_count = self.state, self._problem.slot_count
        changed = np.flatnonzero((state.machines[jobs] != NONE) | (layout.machine != NONE))
        for job in jobs[changed].tolist():
            state.lift(job)
        for at in changed[layout.machine[changed] != NONE].tolist():
            slots = layout.slots[at, : slot_count[jobs[at]]].tolist()
            state.put_at(jobs[at], layout.machine[at], slots)
        state.commit()

    def beside(self, job: int, other_shape: float) -> Reason:
        """For a first shape that has room, where the job's other shape adds so much."""
        return self._worth.beside(job, self._blocking(job)[1], other_shape)

    @cached_property
    def _keeping(self) -> "Diagnosis":
        instance = keeping(self._instance, list(self.reserved.values()))
        return Diagnosis(instance, compile_instance(instance), self._layout)

    def blocked(self, job: int) -> Reason | None:
        """What keeps it out, reservations apart; None if it has room."""
        record = self._instance.jobs[job]
        if record.withheld:
            return Reason("withheld", record.withheld)
        if (arrival := self.arrives_at(job)) is not None:
            then, now = self._phrases.stamps(arrival, self._instance.now)
            return Reason("not_arrived", f"arrives only at {then}, and now is {now}")
        return self._blocking(job)[0]

    def _blocking(self, job: int) -> tuple[Reason | None, Submission]:
        problem, record = self._problem, self._instance.jobs[job]
        shape, group = problem.jobs.shape.item(job), problem.jobs.group.item(job)
        standing = self.claims.standing(record), record.reclaims
        key = _as_worded(shape, record), group, problem.jobs.limit_set.item(job), standing
        if key not in self._known:
            members = None if group == NONE else self._members(group)
            submissions = [alone(self.state, job, members)]
            if members and members.is_gang:
                submissions.append(members)
            self._known[key] = self._first_obstacle(job, shape, submissions), submissions[-1]
        return self._known[key]

    def _with_room(self, job: int) -> Reason:
        who, shape = self._blocking(job)[1], self._problem.jobs.shape.item(job)
        if who.is_gang:
            return self._worth.of_member(job, who)
        return self._worth.of_job(job, who, self._now.host(shape))

    def arrives_at(self, job: int) -> float | None:
        """None if it has arrived."""
        record = self._instance.jobs[job]
        return record.arrival if record.id in self._to_come else None

    def _members(self, group: int) -> Submission:
        if group not in self._groups:
            self._groups[group] = submission_of(self.state, group)
        return self._groups[group]

    def room_by_rule(self, group: int) -> list[tuple[str, int, int | None]]:
        """Each of a group's rules, with the room for its waiting members now and on empty machines.

        A group with members on the cluster has no figure for empty machines.
        """
        gang = self._members(group)
        if_empty = {} if gang.present else dict(room_by_rule(self.empty.state, gang))
        return [
            ("room" if rule is None else rule.name.lower(), room, if_empty.get(rule))
            for rule, room in room_by_rule(self.state, gang)
        ]

    def _first_obstacle(self, job: int, shape: int, submissions: list[Submission]) -> Reason | None:
        """`submissions` has the job by itself, and then its gang if it cannot start alone."""
        if (found := self._now.first(*submissions)) is None:
            return None
        shortage = self._shortage(job, shape)
        if shortage and shortage.code in ("too_big", "excluded"):
            return shortage
        claim = self.claims.entitled.get(submitted_id(self._instance.jobs[job]))
        lasting = self._lasting(job, submissions)
        reason = lasting or shortage or self._worded(job, *found)
        if claim and (not lasting or lasting.code == "quota"):
            return self._failed_claims.reason(job, claim, submissions, reason)
        if lasting:
            return lasting
        if reason.code == "quota":
            return Reason("quota", f"a quota stops it wherever it has room: {reason.detail}")
        if not shortage:
            record = self._instance.jobs[job]
            misaligned = misalignment(record, self._slices(record, shape))
            reason = Reason(reason.code, reason.detail + misaligned)
        if self._higher.took_the_room(job, submissions):
            takers = "entitled jobs or higher ranks" if self.claims.entitled else "higher ranks"
            reason = Reason("outranked", f"its room went to {takers}: {reason.detail}")
        return Reason(reason.code, reason.detail + self._without_a_claim(job))

    def _without_a_claim(self, job: int) -> str:
        record = self._instance.jobs[job]
        quota = next((each for each in self._tree.of(record) if each.guarantee is not None), None)
        if quota is None or not record.gpu_count or service_of(record):
            return ""
        if not record.reclaims:
            return "; it may not reclaim"
        may_stray = quota.gpu_type and not all(map(quota.covers, record.named_gpu_types or [""]))
        types = ", or may use other types of GPU" if may_stray else ""
        beyond = (
            f"beside running jobs and earlier claims it is beyond the guarantee of {quota.id!r}"
        )
        return f"; it has no claim, as {beyond}{types}"

    @cached_property
    def _failed_claims(self) -> FailedClaims:
        entitled = np.zeros(len(self._problem.jobs), bool)
        entitled[: len(self._instance.jobs)] = list(
            map(self.claims.is_entitled, self._instance.jobs)
        )
        return FailedClaims(self._problem, self._layout, entitled)

    def _lasting(self, job: int, submissions: list[Submission]) -> Reason | None:
        """What would keep it out even if every machine were empty."""
        gang = submissions[-1]
        obstacle = self.empty.of(gang) if gang.is_gang and not gang.present else None
        if obstacle and obstacle.code != "quota":
            code, detail = self._worded(job, gang, obstacle)
            return Reason(code, f"even on empty machines, {detail}" if self._in_use else detail)
        for who in submissions if len(self._problem.limits) else ():
            if (obstacle := self.empty.of(who)) and obstacle.code == "quota":
                return self._worded(job, who, obstacle)
        return None

    def _worded(self, job: int, who: Submission, obstacle: Hindrance) -> Reason:
        taken = 0 if obstacle.limit == NONE else self._higher.held(job, obstacle.limit)
        return reason_of(self._instance, self.state, who, obstacle, self._to_come, taken)

    def _shortage(self, job: int, shape: int) -> Reason | None:
        record, reason = self._instance.jobs[job], None
        if (key := (_as_worded(shape, record), service_of(record))) not in self._shapes:
            if self._now.host(shape) == NONE:
                reason = self._shortages.never_fits(record, shape, Shortage(self.empty.state.rooms))
                if reason is None:
                    (found := Shortage(self.state.rooms)).survey(shape)
                    reason = self._shortages.no_room(record, found, self._slices(record, shape))
                reason = Reason(reason.code, reason.detail + self._unlabelled(record))
            self._shapes[key] = reason
        return self._shapes[key]

    def _slices(self, job: Job, shape: int) -> list[SliceCount]:
        return self._cut_cards.counts(shape, job.profile) if job.profile else []

    @cached_property
    def _cut_cards(self) -> CutCards:
        return CutCards(self._instance, self.state)

    def _unlabelled(self, job: Job) -> str:
        """Of a replica, the machines that lack the label which its service is to survive."""
        owner = job.of if isinstance(job, Variant) else None
        if not isinstance(owner, Service) or owner.survive is None:
            return ""
        count = sum(not machine.labels.get(owner.survive) for machine in self._instance.machines)
        return f"; it cannot use {counted(count, 'machine')} without a {owner.survive!r}" * (
            count > 0
        )

    @cached_property
    def _in_use(self) -> bool:
        return bool(self._instance.running or self.state.job_counts.any())

    @cached_property
    def empty(self) -> Obstacles:
        """The machines with nothing on them, not even the running jobs; but quotas as they are."""
        bare = with_bare_machines(self._problem, self._instance)
        return Obstacles(State(bare, Layout.empty(bare)), self.state)


def _as_worded(shape: int, job: Job) -> Hashable:
    """Jobs of one shape may name different sizes of card, or profiles that no machine has."""
    return shape, job.min_gpu_memory, job.profile


class _Without(NamedTuple):
    obstacles: Obstacles
    trials: Trials


class _HigherRanks:
    """The layout without the jobs that it places above some rank, or that are entitled."""

    def __init__(
        self, instance: Instance, problem: Problem, layout: Layout, claims: Claims
    ) -> None:
        self._problem, self._layout = problem, layout
        self._jobs, self._claims = instance.jobs, claims
        self._placed: list[int] = problem.batch[layout.machine[problem.batch] != NONE].tolist()
        self._lifted = 0
        self._without: _Without | None = None

    def _standing(self, job: int) -> tuple[bool, int]:
        return self._claims.standing(self._jobs[job])

    def took_the_room(self, job: int, submissions: list[Submission]) -> bool:
        if (without := self._above(job)) is None or without.obstacles.first(*submissions):
            return False
        problem, gang = self._problem, submissions[-1]
        kinds = set(
            zip(problem.jobs.shape[gang.jobs], problem.jobs.limit_set[gang.jobs], strict=True)
        )
        if not gang.is_gang or (len(kinds) == 1 and not gang.present):
            return True
        # For other gangs the room is only an upper bound.
        return gang.jobs.index(job) in without.trials.of_gang(gang).placed

    def held(self, job: int, limit: int) -> int:
        """What they count against a limit."""
        if (without := self._above(job)) is None:
            return 0
        return int(self._used[limit] - without.obstacles.state.limits_used[limit])

    def _above(self, job: int) -> _Without | None:
        standing, placed, own = self._standing, self._placed, self._standing(job)
        if not placed or standing(placed[0]) <= own:
            return None
        if self._without is None or standing(placed[self._lifted - 1]) <= own:
            state = State(self._problem, self._layout)
            self._without, self._lifted = _Without(Obstacles(state), Trials(state)), 0
            self._used = state.limits_used.copy()
        obstacles, before = self._without.obstacles, self._lifted
        while self._lifted < len(placed) and standing(placed[self._lifted]) > own:
            obstacles.state.lift(placed[self._lifted])
            self._lifted += 1
        if self._lifted > before:
            obstacles.state.commit()
            obstacles.forget()
        return self._without
