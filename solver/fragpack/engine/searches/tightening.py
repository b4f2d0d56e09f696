"""Pursuing goals through overfull machines, one after another, by the clock."""

import math
from collections.abc import Callable, Hashable

import numpy as np
from numpy.random import Generator

from fragpack.engine.incumbent import Incumbent
from fragpack.engine.run import Run
from fragpack.engine.searches.cooling import anneal
from fragpack_heuristics.arrays import NONE
from fragpack_heuristics.core import SLOWDOWN, State
from fragpack_heuristics.greedy import greedy_layout
from fragpack_heuristics.parameters import TRADES_PER_CALL, Work
from fragpack_heuristics.problem import Cost, Layout, Problem
from fragpack_heuristics.tightening import Attempt, PackingGoal, PackingGoals

NAME = "tightening"


def pursue(
    run: Run, attempt: Attempt, trades: int, should_stop: Callable[[], bool]
) -> Layout | None:
    """Go on with an attempt until it succeeds, has weighed so many trades, or should stop."""
    found = None
    while found is None and attempt.is_possible and attempt.trades < trades and not should_stop():
        before = attempt.trades
        found = attempt.run(min(TRADES_PER_CALL // SLOWDOWN, trades - before))
        run.charge(Work.TRADE * (attempt.trades - before))
    return found


def emptied_further(run: Run, problem: Problem, layout: Layout, count: int) -> Layout:
    """The layout on up to so many fewer machines, where all cost the same."""
    parameters, rng = run.parameters.tightening, np.random.default_rng(run.options.seed)
    goals, failures = PackingGoals(problem, parameters), 0
    while count and failures < parameters.most_failures and not run.should_stop():
        if (goal := goals.closing(layout, problem.machines.activation.max(), rng)) is None:
            break
        attempt = Attempt(problem, layout, goal, rng, parameters)
        found = pursue(run, attempt, goals.trades_for(goal), run.should_stop)
        goals.note(goal, met=found is not None)
        if found is None:
            failures += 1
        else:
            layout, count = found, count - 1
    return layout


class Tightener:
    def __init__(self, incumbent: Incumbent) -> None:
        self._incumbent, self._problem, self._run = incumbent, incumbent.problem, incumbent.run
        self._parameters = incumbent.run.parameters.tightening
        self._goals = PackingGoals(incumbent.problem, self._parameters)
        self._paused: dict[tuple[Hashable, float], tuple[Attempt, Layout]] = {}
        """By their goals' kind and gain, each with the layout that it started from."""

    def tighten(self, rng: Generator, seconds: float, patience: float = math.inf) -> None:
        """Give up sooner once it has taken `patience` times as long as it took to its last gain."""
        incumbent, run = self._incumbent, self._run
        started, before, met, tightest = run.now(), incumbent.best, [], None
        least = Work.TRADE * self._parameters.first_trades_per_job * len(self._problem.jobs)
        allowed = min(seconds, patience * least / 2)

        def should_stop() -> bool:
            return incumbent.should_stop() or run.now() > started + allowed

        while not should_stop():
            start = tightest if tightest and not self._is_overtaken(tightest) else incumbent.layout
            if (goal := self._next_goal(start, rng)) is None:
                break
            if (found := self._try(goal, start, rng, should_stop)) is not None:
                met.append(goal)
                tightest = greedy_layout(self._problem, found, run.overdue)
                incumbent.offer(tightest, NAME)
                allowed = min(seconds, max(allowed, patience * (run.now() - started)))
        if tightest is not None and not incumbent.should_stop():
            # The squeeze takes no notice of fragmentation.
            steps = self._parameters.finishing_steps_per_job
            anneal(incumbent, rng, allowed / 2, steps, start=tightest, name=NAME)
        if incumbent.best is before:
            self._goals.note_in_vain(met)

    def _next_goal(self, start: Layout, rng: Generator) -> PackingGoal | None:
        incumbent = self._incumbent
        self._run.charge(Work.SUBPROBLEM + 4 * Work.SUBPROBLEM_JOB * len(self._problem.jobs))
        levels = enumerate(zip(incumbent.cost.levels, incumbent.bounds, strict=True))
        gaps = [0.0 if incumbent.is_closed(at) else own - (low or 0) for at, (own, low) in levels]
        return self._goals.draw(start, gaps, rng)

    def _try(
        self, goal: PackingGoal, start: Layout, rng: Generator, should_stop: Callable[[], bool]
    ) -> Layout | None:
        """Go on with the last attempt at such a goal, unless the best layout has got past it."""
        paused = self._paused.pop((goal.kind, goal.gain), None)
        if paused is None or goal.gang or self._is_overtaken(paused[1]):
            paused = Attempt(self._problem, start, goal, rng, self._parameters), start
        attempt, trades = paused[0], self._goals.trades_for(goal)
        found = pursue(self._run, attempt, trades, should_stop)
        if found is not None or not attempt.is_possible or attempt.trades >= trades:
            self._goals.note(goal, met=found is not None)
        if found is None and attempt.is_possible:
            latest = list(self._paused.items())[-self._parameters.paused_attempts :]
            self._paused = dict([*latest, ((goal.kind, goal.gain), paused)])
        return found

    def _is_overtaken(self, layout: Layout) -> bool:
        best = self._incumbent.layout
        return _tightness(self._problem, best).compare(_tightness(self._problem, layout)) < 0


def _tightness(problem: Problem, layout: Layout) -> Cost:
    """The costs that goals lower: of the jobs that are left out, and of the machines in use."""
    losses = State(problem, layout).losses()
    opened = problem.machines.activation[np.unique(layout.machine[layout.machine != NONE])]
    return losses._replace(total=losses.total + float(opened.sum()))
