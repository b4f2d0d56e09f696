"""Whether a job that has room would pay, or was rightly left out."""

from collections.abc import Hashable
from functools import cached_property
from typing import NamedTuple

from fragpack.engine.explanations.obstacles import gang_text
from fragpack.engine.explanations.shortages import Reason
from fragpack.engine.explanations.submissions import Submission
from fragpack.model import Instance
from fragpack.wording import score
from fragpack_heuristics.arrays import NONE
from fragpack_heuristics.core import Preemption, Ranking, State
from fragpack_heuristics.gangs import GangPlacer

_NOT_PLACED = "but the method did not place it"


class Trial(NamedTuple):
    """What placing some jobs would do."""

    machine: int
    """Of the first one."""
    added: float
    """What their spots add to the total."""
    placed: frozenset[int] = frozenset()
    """For a gang, which of its waiting members, by their places."""


class Trials:
    """Places jobs on a state, and takes them off again."""

    def __init__(self, state: State) -> None:
        self._state, self._problem = state, state.problem

    def of_job(self, job: int, machine: int = NONE) -> Trial:
        """On the machine, if that is open to it; or else on its best spot, which must exist."""
        state = self._state
        self._ranking.restrict(None)
        if machine == NONE or not state.admits(job, machine):
            machine = self._ranking.find(job)
        self._ranking.put_on(job, machine)
        added = state.delta() + self._problem.jobs.penalty[job]
        state.undo()
        return Trial(machine, float(added))

    def of_gang(self, gang: Submission) -> Trial:
        state = self._state
        self._placer.place(gang.jobs, may_evict=False)
        places = [at for at, job in enumerate(gang.jobs) if state.machines[job] != NONE]
        jobs = [gang.jobs[at] for at in places]
        machine = int(state.machines[jobs[0]]) if jobs else NONE
        for job in jobs:
            state.lift(job)
        added = self._problem.jobs.penalty[jobs].sum() - state.delta()
        state.commit()
        return Trial(machine, float(added), frozenset(places))

    @cached_property
    def _ranking(self) -> Ranking:
        return Ranking(self._state)

    @cached_property
    def _placer(self) -> GangPlacer:
        preemption = Preemption(self._state, self._ranking)
        return GangPlacer(self._state, self._ranking, preemption, weighs_costs=False)


class Worth:
    """Weighs spots against leaving jobs out."""

    def __init__(self, instance: Instance, state: State) -> None:
        self._instance, self._problem, self._trials = instance, state.problem, Trials(state)
        self._known: dict[Hashable, Trial] = {}
        self._gangs: dict[int, tuple[set[int], Reason]] = {}

    def forget(self) -> None:
        """Once the state has changed."""
        self._known.clear()
        self._gangs.clear()

    def beside(self, job: int, who: Submission, other_shape: float) -> Reason:
        """For a first shape with room, beside the shape that its job has."""
        trial = self._trials.of_gang(who) if who.is_gang else self._trials.of_job(job)
        fits = f"fits on {self._instance.machines[trial.machine].id!r}"
        if trial.added < other_shape - self._problem.near_tie:
            return Reason("passed_over", f"{fits} and would cost less, {_NOT_PLACED} so")
        costs = f"{self._cost(trial.added)} to the total, and this shape {self._cost(other_shape)}"
        return Reason("not_worth_it", f"{fits}, but there it adds {costs}")

    def of_job(self, job: int, who: Submission, host: int) -> Reason:
        """One spot that pays settles it, so all machines are scored only if `host` does not."""
        penalty, staged = (
            self._problem.jobs.penalty.item(job),
            self._problem.jobs.stage_cost.item(job) > 0,
        )
        for machine in (host, NONE):
            if (
                key := (who.key, machine, self._problem.jobs.preference.item(job))
            ) not in self._known:
                self._known[key] = self._trials.of_job(job, machine)
            trial = self._known[key]
            if staged or self._pays(trial, penalty):
                return self._passed_over("fits on", trial, penalty, staged=staged)
        spot = f"its best spot, on {self._instance.machines[trial.machine].id!r}, adds"
        return self._not_worth_it(spot, trial, penalty)

    def of_member(self, job: int, gang: Submission) -> Reason:
        group = self._instance.groups[gang.group]
        if gang.group not in self._gangs:
            self._gangs[gang.group] = self._of_gang(gang)
        placed, reason = self._gangs[gang.group]
        if job in placed:
            return reason
        found = "this one has room, but no way was found to start enough others with it"
        return Reason("gang_incomplete", f"{gang_text(group, gang)}; {found}")

    def _of_gang(self, gang: Submission) -> tuple[set[int], Reason]:
        problem = self._problem
        # An elastic gang takes the members beyond its least size only where they pay.
        elastic = len(gang.jobs) > gang.needed
        if (
            key := gang.group if elastic or problem.is_alternative[gang.jobs[0]] else gang.key
        ) not in self._known:
            self._known[key] = self._trials.of_gang(gang)
        trial = self._known[key]
        jobs = [gang.jobs[at] for at in trial.placed]
        penalty, staged = (
            float(problem.jobs.penalty[jobs].sum()),
            bool(problem.jobs.stage_cost[jobs].any()),
        )
        name = f"gang {self._instance.groups[gang.group].id!r}"
        if staged or self._pays(trial, penalty):
            fits = f"{name} fits, from machine"
            return set(jobs), self._passed_over(fits, trial, penalty, staged=staged)
        return set(jobs), self._not_worth_it(f"the spots found for {name} add", trial, penalty)

    def _pays(self, trial: Trial, penalty: float) -> bool:
        return trial.added < penalty - max(self._problem.near_tie, 1e-9 * penalty)

    def _passed_over(self, fits: str, trial: Trial, penalty: float, *, staged: bool) -> Reason:
        fits += f" {self._instance.machines[trial.machine].id!r}"
        if staged:
            return Reason("passed_over", f"{fits} and would better its rank, {_NOT_PLACED}")
        cost = f"for less than the {self._cost(penalty)} that leaving it out costs"
        return Reason("passed_over", f"{fits} {cost}, {_NOT_PLACED}")

    def _not_worth_it(self, spots: str, trial: Trial, penalty: float) -> Reason:
        costs = f"{self._cost(trial.added)} and leaving it out costs {self._cost(penalty)}"
        return Reason("not_worth_it", f"fits, but {spots} {costs}")

    def _cost(self, value: float) -> str:
        """As a part of the total, to six significant digits unless it is huge."""
        cost = float(f"{self._problem.unit * value:.6g}")
        return f"{cost:,.15g}" if abs(cost) < 1e9 else score(cost)
