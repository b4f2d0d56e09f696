"""Goals that no small change reaches, and attempts at them through overfull machines."""

from collections import Counter
from collections.abc import Hashable
from dataclasses import dataclass, field

import numpy as np
from numpy.random import Generator

from fragpack_heuristics.arrays import NONE, Bools, Floats, Ints
from fragpack_heuristics.core import Mobility, Random, Squeeze, State
from fragpack_heuristics.parameters import TighteningParameters
from fragpack_heuristics.problem import Layout, Problem


@dataclass(frozen=True)
class PackingGoal:
    """To do without some machines, or to lose less at one level."""

    kind: Hashable
    """Goals of one kind are about as hard."""
    level: int
    """A stage, or `stage_count` for the total. The jobs of later ones make way."""
    usable: Bools
    """Per machine."""
    gain: float = 0.0
    """How much less is to be left out at that level."""
    gang: list[int] = field(default_factory=list)
    """Waiting jobs that have to be placed."""


def losses_at(problem: Problem, level: int) -> Floats:
    """Per job, what leaving it out costs at that level; 0 for one that runs or counts earlier.

    A job with an option has 0 too, so it keeps its shape.
    """
    jobs, own = problem.jobs, ~problem.is_alternative
    if level == problem.stage_count:
        return jobs.penalty * (own & (jobs.stage_cost == 0))
    return jobs.stage_cost * (own & (jobs.stage == level) & (jobs.home == NONE))


def loads(problem: Problem, layout: Layout) -> Floats:
    """[job, resource]: what it takes where it is, or if it waits at most; the GPU units last."""
    shape, gpu = problem.jobs.shape, problem.gpu_size.copy()
    placed = np.flatnonzero(layout.machine != NONE)
    kinds = problem.machines.gpu_kind[layout.machine[placed]]
    gpu[placed] = problem.shapes.gpu_by_kind[shape[placed], kinds]
    return np.column_stack([problem.shapes.demand[shape], gpu])


def capacities(problem: Problem) -> Floats:
    """[machine, resource], as `loads`."""
    return np.column_stack([problem.machines.free, problem.machines.gpu]).astype(float)


def sizes(problem: Problem, amounts: Floats) -> Floats:
    """Per row, the largest share that it has of any resource of a mean machine."""
    return (amounts / capacities(problem).mean(0).clip(1e-9)).max(1)


class Movers:
    """Which running jobs of a layout may move on, and in which order they then do."""

    def __init__(self, problem: Problem, layout: Layout) -> None:
        self._problem, self._turns = problem, layout.turn
        placed = layout.machine != NONE
        weight = sizes(problem, loads(problem, layout)[placed])
        load = np.bincount(layout.machine[placed], weight, problem.machine_count)
        self.place = load.argsort(kind="stable").argsort()
        """See `Mobility.place`: jobs go from lighter machines to heavier ones."""
        self.pinned = (problem.jobs.home != NONE) & ~(problem.jobs.may_move & placed)
        moved = layout.moved(problem)
        if (self.place[layout.machine[moved]] <= self.place[problem.jobs.home[moved]]).any():
            # These moves may wait for each other, so they stay as they are, and go first.
            self.pinned[moved] = True

    def in_order(self, layout: Layout) -> Layout:
        later = self._turns.max(initial=0) + len(self.place) - self.place[self._problem.jobs.home]
        return Layout(layout.machine, layout.slots, np.where(self.pinned, self._turns, later))


class Attempt:
    """One try at a goal, which can be paused."""

    def __init__(
        self,
        problem: Problem,
        start: Layout,
        goal: PackingGoal,
        rng: Generator,
        parameters: TighteningParameters,
    ) -> None:
        self.goal, self._movers = goal, Movers(problem, start)
        self._state = state = State(problem, start)
        _make_way(state, goal.level)
        loss, size = losses_at(problem, goal.level), sizes(problem, loads(problem, start))
        gain = goal.gain - loss[goal.gang].sum()
        loss *= problem.loose_jobs
        self._movers.place[~goal.usable] -= len(goal.usable)
        mobility = Mobility(state, self._movers.pinned, loss, self._movers.place)
        machines = rng.permutation(np.flatnonzero(goal.usable))
        self._squeeze = Squeeze(mobility, machines, Random(int(rng.integers(2**63))), parameters)
        like_a_machine = loss.sum() / (size[loss > 0].sum() or 1.0) or 1.0
        self._squeeze.overflow.allow_outside(gain, like_a_machine, parameters.surcharge)
        homeless = np.flatnonzero(np.isin(state.machines, np.flatnonzero(~goal.usable)))
        forced = sorted([*homeless.tolist(), *goal.gang], key=lambda job: -size[job])
        self.is_possible = len(machines) > 0 and self._squeeze.force(forced)

    @property
    def trades(self) -> int:
        """How many it has weighed."""
        return int(self._squeeze.work)

    def run(self, trades: int) -> Layout | None:
        """Weigh about so many more. Return a legal layout once one meets the goal."""
        return self._movers.in_order(self._state.layout()) if self._squeeze.run(trades) else None


def _make_way(state: State, level: int) -> None:
    """Leave out the batch's jobs of later levels, but for the gangs that would then break."""
    problem, jobs = state.problem, state.problem.jobs
    if level == problem.stage_count:
        return
    later = (jobs.home == NONE) & jobs.optional & ((jobs.stage == NONE) | (jobs.stage > level))
    later &= ~problem.may_justify
    needed = np.isin(jobs.group, jobs.group[~later]) & ~problem.loose_jobs
    for job in np.flatnonzero(later & ~needed & (state.machines != NONE)).tolist():
        state.lift(job)
    state.commit()
    state.drop_spare_replicas()


class PackingGoals:
    """Draws the goals of one problem. A kind that has failed comes up less, and gets longer."""

    def __init__(self, problem: Problem, parameters: TighteningParameters) -> None:
        self._problem, self._parameters = problem, parameters
        self._capacity = capacities(problem)
        self._failures: Counter[Hashable] = Counter()
        self._gain_shares: dict[int, float] = {}

    def trades_for(self, goal: PackingGoal) -> int:
        tries = min(self._failures[goal.kind], 30)
        return self._parameters.first_trades_per_job * len(self._problem.jobs) << tries

    def note(self, goal: PackingGoal, *, met: bool) -> None:
        share = self._gain_shares.get(goal.level, 0.1)
        if goal.gain and not goal.gang:
            self._gain_shares[goal.level] = min(2 * share, 0.5) if met else share / 4
        if not met:
            self._failures[goal.kind] += 1

    def note_in_vain(self, goals: list[PackingGoal]) -> None:
        """These were met, but cost as much elsewhere as they gained."""
        self._failures.update({goal.kind for goal in goals})

    def draw(self, layout: Layout, gaps: list[float], rng: Generator) -> PackingGoal | None:
        """`gaps` has the most that each level could still gain."""
        levels = [level for level, gap in enumerate(gaps) if gap > 0]
        found = [self._serving(layout, level, gaps[level], rng) for level in levels]
        found.append(self.closing(layout, self._parameters.most_saving * gaps[-1], rng))
        return min(filter(None, found), key=lambda goal: self._failures[goal.kind], default=None)

    def _serving(
        self, layout: Layout, level: int, gap: float, rng: Generator
    ) -> PackingGoal | None:
        problem, loss = self._problem, losses_at(self._problem, level)
        waiting = np.flatnonzero((layout.machine == NONE) & (loss > 0))
        if not len(waiting):
            return None
        usable, least = np.ones(problem.machine_count, bool), 1e-6 * loss[waiting].min()
        if not problem.loose_jobs[job := rng.choice(waiting)]:
            gang = np.intersect1d(problem.members_of(problem.jobs.group[job]), waiting)
            return PackingGoal(("gang", level), level, usable, least, gang.tolist())
        most = min(gap, loss[waiting[problem.loose_jobs[waiting]]].sum())
        return PackingGoal(
            level, level, usable, max(self._gain_shares.get(level, 0.1) * most, least)
        )

    def closing(self, layout: Layout, most_saving: float, rng: Generator) -> PackingGoal | None:
        """Close up to three machines and open up to two that cost less, with most room to spare."""
        problem, activation = self._problem, self._problem.machines.activation
        placed, movers = layout.machine != NONE, Movers(problem, layout)
        usable = (activation == 0) | np.isin(np.arange(len(activation)), layout.machine)
        closable = usable & (activation > 0)
        closable[layout.machine[placed & movers.pinned]] = False
        if not closable.any():
            return None
        lightest = np.argsort(movers.place)
        draws = self._parameters.purchases_drawn
        closed = self._drawn(lightest[closable[lightest]], (draws, 3), rng)
        opened = self._drawn(np.flatnonzero(~usable), (draws, 2), rng)
        cost, capacity = (
            np.append(activation, 0.0),
            np.vstack([self._capacity, 0 * self._capacity[0]]),
        )
        saving = cost[closed].sum(1) - cost[opened].sum(1)
        room = self._capacity[usable].sum(0) - capacity[closed].sum(1) + capacity[opened].sum(1)
        spare = (room - loads(problem, layout)[placed].sum(0)) / self._capacity.mean(0).clip(1e-9)
        spare = spare[:, self._capacity.any(0)].min(1, initial=np.inf)
        classes = np.append(problem.machines.classes[0], NONE)
        in_vain = (classes[closed][:, :, None] == classes[opened][:, None]) & (opened != NONE)[
            :, None
        ]
        worthwhile = (saving > problem.near_tie) & (saving <= most_saving) & ~in_vain.any((1, 2))
        if not len(able := np.flatnonzero(worthwhile & (spare >= 0))):
            return None
        kinds = np.hstack([np.sort(classes[closed[able]]), np.sort(classes[opened[able]])]).tolist()
        failures = [self._failures[tuple(kind)] for kind in kinds]
        changes = (closed[able] != NONE).sum(1)
        at = np.lexsort((changes, -saving[able], -spare[able].round(6) / np.exp2(failures)))[0]
        usable = np.append(usable, False)
        usable[closed[able[at]]], usable[opened[able[at]]] = False, True
        return PackingGoal(tuple(kinds[at]), problem.stage_count, usable[:-1])

    def _drawn(self, machines: Ints, shape: tuple[int, int], rng: Generator) -> Ints:
        """Rows of distinct machines and NONE. Of one class, a row has those that come first."""
        classes = self._problem.machines.classes[0][machines]
        order = np.argsort(classes, kind="stable")
        _, first, counts = np.unique(classes[order], return_index=True, return_counts=True)
        if not len(first):
            return np.full(shape, NONE)
        picks = np.sort(rng.integers(len(first), size=shape))
        repeat = np.tril(picks[:, :, None] == picks[:, None, :], -1).sum(2)
        taken = (repeat < counts[picks]) & (rng.random(shape) < 0.5)
        return np.where(taken, machines[order][np.where(taken, first[picks] + repeat, 0)], NONE)
