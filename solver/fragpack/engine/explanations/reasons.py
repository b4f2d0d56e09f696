"""Why each unplaced job is unplaced: a code and a sentence, both true of the final layout."""

from collections.abc import Hashable
from dataclasses import replace
from functools import cached_property

from fragpack.engine.compiling import extra_resources
from fragpack.engine.compiling.tables import matrix
from fragpack.engine.explanations.obstacles import Obstacle, Obstacles, reason_of
from fragpack.engine.explanations.shortages import Reason, Shortages
from fragpack.engine.explanations.submissions import Submission, alone, submission_of
from fragpack.engine.explanations.worth import Trials, Worth
from fragpack.model import Instance, Unplaced
from fragpack_heuristics.arrays import NONE
from fragpack_heuristics.core import Shortage, State
from fragpack_heuristics.problem import Layout, Problem


def unplaced_with_reasons(instance: Instance, problem: Problem, layout: Layout) -> list[Unplaced]:
    """The batch's unplaced jobs, in file order."""
    jobs = problem.batch[layout.machine[problem.batch] == NONE]
    if not len(jobs):
        return []
    diagnosis = Diagnosis(instance, problem, layout)
    known: dict[Hashable, Reason] = {}
    rows = {}
    traits = (problem.shape, problem.group, problem.limit_set, problem.penalty, problem.stage_cost)
    for at, *alike in zip(jobs.tolist(), *(each[jobs].tolist() for each in traits), strict=True):
        job = instance.jobs[at]
        # Of a group's alike members, some may be left out for another reason than the rest.
        key = (*alike, job.rank, job.withheld) if job.group is None else at
        if (reason := known.get(key)) is None:
            reason = known[key] = diagnosis.reason(at)
        rows[at] = Unplaced(job=job.id, reason=reason.code, detail=reason.detail)
    return [rows[at] for at in sorted(rows)]


class Diagnosis:
    """Finds the first thing that keeps an unplaced job out, from the lasting to the passing."""

    def __init__(self, instance: Instance, problem: Problem, layout: Layout) -> None:
        self._instance, self._problem = instance, problem
        self.state = State(problem, layout)
        self._now, self._worth = Obstacles(self.state), Worth(instance, self.state)
        self._higher = _HigherRanks(instance, problem, layout)
        self._extras = extra_resources(instance)
        self._shortages = Shortages(instance.machines, problem.profile, self._extras)
        self._groups: dict[int, Submission] = {}
        self._shapes: dict[int, Reason | None] = {}
        self._known: dict[Hashable, tuple[Reason | None, Submission]] = {}

    def reason(self, job: int) -> Reason:
        """For a job of the batch, by its index. It is quickest from the highest rank down."""
        problem, record = self._problem, self._instance.jobs[job]
        if record.withheld:
            return Reason("withheld", record.withheld)
        shape, group = problem.shape.item(job), problem.group.item(job)
        if (key := (shape, group, problem.limit_set.item(job), record.rank)) not in self._known:
            members = None if group == NONE else self.members(group)
            units = [alone(self.state, job, members)]
            if members and members.is_gang:
                units.append(members)
            self._known[key] = self._blocked(job, shape, units), units[-1]
        blocked, who = self._known[key]
        if blocked:
            return blocked
        if who.is_gang:
            return self._worth.of_member(job, who)
        return self._worth.of_job(job, who, self._now.host(shape))

    def members(self, group: int) -> Submission:
        if group not in self._groups:
            self._groups[group] = submission_of(self.state, group)
        return self._groups[group]

    def _blocked(self, job: int, shape: int, units: list[Submission]) -> Reason | None:
        """`units` has the job by itself, and then its gang if it cannot start alone."""
        if (found := self._now.first(*units)) is None:
            return None
        shortage = self._shortage(job, shape)
        if shortage and shortage.code in ("too_big", "excluded"):
            return shortage
        if lasting := self._lasting(job, units):
            return lasting
        reason = shortage or self._worded(job, *found)
        if reason.code == "quota":
            return Reason("quota", f"a quota stops it wherever it has room: {reason.detail}")
        if self._higher.took_the_room(job, units):
            return Reason("outranked", f"its room went to higher ranks: {reason.detail}")
        return reason

    def _lasting(self, job: int, units: list[Submission]) -> Reason | None:
        """What would keep it out even if every machine were empty."""
        gang = units[-1]
        if gang.is_gang and not gang.present and (obstacle := self.empty.of_room(gang)):
            code, detail = self._worded(job, gang, obstacle)
            return Reason(code, f"even on empty machines, {detail}" if self._in_use else detail)
        for who in units:
            if obstacle := self._now.of_quotas(who, self.empty.state):
                return self._worded(job, who, obstacle)
        return None

    def _worded(self, job: int, who: Submission, obstacle: Obstacle) -> Reason:
        code, detail = reason_of(self._instance, self.state, who, obstacle)
        if obstacle.limit != NONE and (taken := self._higher.held(job, obstacle.limit)):
            detail += f", of which this plan gives {taken:,} to higher ranks"
        return Reason(code, detail)

    def _shortage(self, job: int, shape: int) -> Reason | None:
        if shape not in self._shapes:
            record, reason = self._instance.jobs[job], None
            if self._now.host(shape) == NONE:
                reason = self._shortages.never_fits(record, shape, Shortage(self.empty.state.rooms))
                if reason is None:
                    (found := Shortage(self.state.rooms)).survey(shape)
                    reason = self._shortages.no_room(record, found)
            self._shapes[shape] = reason
        return self._shapes[shape]

    @cached_property
    def _in_use(self) -> bool:
        return bool(self._instance.running or self.state.job_counts.any())

    @cached_property
    def empty(self) -> Obstacles:
        """The machines with nothing on them, not even the running jobs."""
        problem, machines = self._problem, self._instance.machines
        if len(self._instance.running) > len(problem.running):
            amounts = [
                [m.cpu_units, m.memory_units, *(m.resources.get(name, 0) for name in self._extras)]
                for m in machines
            ]
            slots = matrix([machine.gpu_slots for machine in machines], problem.slots.shape[1])
            problem = replace(problem, free=matrix(amounts, problem.free.shape[1]), slots=slots)
        return Obstacles(State(problem, Layout.empty(problem)))


class _HigherRanks:
    """The layout without the jobs that it places above some rank."""

    def __init__(self, instance: Instance, problem: Problem, layout: Layout) -> None:
        self._jobs, self._problem, self._layout = instance.jobs, problem, layout
        self._placed: list[int] = problem.batch[layout.machine[problem.batch] != NONE].tolist()
        self._lifted = 0
        self._without: tuple[Obstacles, Trials] | None = None

    def took_the_room(self, job: int, units: list[Submission]) -> bool:
        if (without := self._above(job)) is None or without[0].first(*units):
            return False
        problem, gang = self._problem, units[-1]
        kinds = set(zip(problem.shape[gang.jobs], problem.limit_set[gang.jobs], strict=True))
        if not gang.is_gang or (len(kinds) == 1 and not gang.present):
            return True
        # For other gangs the room is only an upper bound.
        return gang.jobs.index(job) in without[1].of_gang(gang).placed

    def held(self, job: int, limit: int) -> int:
        """What they count against a limit."""
        if (without := self._above(job)) is None:
            return 0
        return int(self._used[limit] - without[0].state.limits_used[limit])

    def _above(self, job: int) -> tuple[Obstacles, Trials] | None:
        jobs, placed, rank = self._jobs, self._placed, self._jobs[job].rank
        if not placed or jobs[placed[0]].rank <= rank:
            return None
        if self._without is None or jobs[placed[self._lifted - 1]].rank <= rank:
            state = State(self._problem, self._layout)
            self._without, self._lifted = (Obstacles(state), Trials(state)), 0
            self._used = state.limits_used.copy()
        obstacles, before = self._without[0], self._lifted
        while self._lifted < len(placed) and jobs[placed[self._lifted]].rank > rank:
            obstacles.state.lift(placed[self._lifted])
            self._lifted += 1
        if self._lifted > before:
            obstacles.state.commit()
            obstacles.forget()
        return self._without
