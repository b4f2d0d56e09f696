"""Which bound is proved when: a quick one for each level first, then finer ones while they pay."""

import math
import threading
import time
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass

import numpy as np

from fragpack.engine.bounds.arc_flow import arc_flow_bound
from fragpack.engine.bounds.job_side import JobSide, Prices
from fragpack.engine.bounds.patterns import PatternBound
from fragpack.engine.bounds.whole_costs import cost_step, rounded_up
from fragpack.engine.incumbent import Incumbent
from fragpack.engine.solvers.errors import StoppedError, TooLargeError
from fragpack_heuristics.arrays import NONE, Floats
from fragpack_heuristics.parameters import ArcFlowDetail, PatternDetail


@dataclass
class _Question:
    """How low one level can be, given the earlier stages; and the best answer so far."""

    level: int
    given: tuple[float, ...]
    job_side: JobSide
    step: float
    bound: float = -math.inf
    prices: Prices | None = None
    refined: bool = False


class Bounder:
    """Posts bounds on the stages and on the total to the incumbent.

    A bound takes the best layout's earlier stages as given, so ask again once they have changed.
    Otherwise a further call costs nothing.
    """

    def __init__(self, incumbent: Incumbent) -> None:
        self._incumbent, self._run = incumbent, incumbent.run
        self._problem, self._parameters = incumbent.problem, incumbent.run.parameters.bounds
        self._questions: dict[int, _Question] = {}
        self._took = 0.0
        self._proving = threading.Lock()
        # Time spent waiting for other threads says nothing of how long the next bound takes.
        self._effort = self._run.now if self._run.repeatable else time.thread_time

    def prove_quickly(self) -> None:
        """Bound the total and the first open stages, or wait for the thread that is at it."""
        incumbent, problem = self._incumbent, self._problem
        with self._proving, suppress(StoppedError):
            if not problem.machine_count or not len(problem.jobs):
                for level, value in enumerate(incumbent.solutions[0].cost.levels):
                    incumbent.prove(value, level)
            incumbent.prove_no_level_negative()
            stages = self._open_stages()[: self._parameters.quickly_bounded_stages]
            for level in (problem.stage_count, *stages):
                self._question(level, math.inf)

    def refine(self, seconds: float) -> None:
        """Raise the bounds for at most so long. Returns early once nothing more is to be had."""
        deadline, total = self._run.now() + seconds, self._problem.stage_count
        self.prove_quickly()
        if self._open_stages():
            self._prove_whatever_the_stages(deadline)
        # A later stage can seldom be proved while an earlier one is open.
        for level in self._open_stages():
            halfway = (self._run.now() + deadline) / 2
            self._refine_level(level, halfway)
            if not self._incumbent.is_closed(level):
                break
        self._refine_level(total, deadline)

    def _prove_whatever_the_stages(self, deadline: float) -> None:
        """A bound on the total that still holds if the stages change at the last moment."""
        incumbent, total = self._incumbent, self._problem.stage_count
        job_side = JobSide(self._problem, total, (), incumbent.cost.total)
        with suppress(StoppedError):
            detail = self._parameters.arc_flow_details[0]
            incumbent.prove(arc_flow_bound(incumbent, job_side, detail, deadline)[0])

    def _open_stages(self) -> list[int]:
        return [at for at in range(self._problem.stage_count) if not self._incumbent.is_closed(at)]

    def _question(self, level: int, deadline: float) -> _Question | None:
        """The question that the best layout raises at a level, with its quick answer."""
        cost, known = self._incumbent.cost, self._questions.get(level)
        if self._incumbent.is_closed(level) or self._incumbent.should_stop():
            return None
        if known is None or known.given != cost.stages[:level]:
            given = cost.stages[:level]
            job_side = JobSide(self._problem, level, given, cost.levels[level])
            known = _Question(level, given, job_side, cost_step(self._problem, level))
            self._by_arc_flow(known, self._parameters.arc_flow_details[0], deadline)
            self._questions[level] = known
        return known

    def _refine_level(self, level: int, deadline: float) -> None:
        with suppress(StoppedError):
            while (question := self._question(level, deadline)) and not question.refined:
                if not self._by_patterns(question, deadline):
                    self._by_finer_arc_flow(question, deadline)
                question.refined = True

    def _post(self, question: _Question, bound: float) -> bool:
        """Return whether it is the question's best."""
        if bound <= question.bound:
            return False
        question.bound = bound
        self._incumbent.prove(rounded_up(bound, question.step), question.level, question.given)
        return True

    def _share(self, question: _Question, shares: Floats | None) -> None:
        if shares is not None and question.job_side.is_total and len(self._problem.choices):
            self._incumbent.option_shares = shares

    def _by_arc_flow(self, question: _Question, detail: ArcFlowDetail, deadline: float) -> bool:
        started = self._effort()
        bound, question.prices = arc_flow_bound(
            self._incumbent, question.job_side, detail, deadline
        )
        self._took = self._effort() - started
        self._share(question, question.prices.shares)
        return self._post(question, bound)

    def _by_finer_arc_flow(self, question: _Question, deadline: float) -> None:
        for detail in self._parameters.arc_flow_details[1:]:
            in_time = self._run.now() + self._parameters.time_growth * self._took < deadline
            if not (in_time and self._by_arc_flow(question, detail, deadline)):
                return

    def _by_patterns(self, question: _Question, deadline: float) -> bool:
        """Return False if arc flow may yet do better: jobs are unlike, or their loads too many."""
        problem, details = self._problem, self._parameters.pattern_details
        demands = len(problem.shapes.alike(restriction=False)[1])
        # Patterns lose more by merging jobs, and arc flow by pooling machines that are part full.
        few_classes = (
            len(problem.machines.classes[1]) <= self._parameters.arc_flow_details[-1].pools
        )
        too_many_shapes = len(problem.shapes) / self._parameters.shapes_per_item > details[0].items
        if too_many_shapes or (few_classes and demands > details[0].items):
            return False
        if not problem.estimator.stranded_cost.any():
            # Without an estimate, finer steps add little beside holding another resource.
            details = (details[0], *sorted(details[1:], key=lambda each: not each.weighed))
        for done, detail in enumerate(details):
            try:
                if not self._ascend(question, detail, deadline):
                    break
            except TooLargeError:
                return done > 0
        return demands <= details[0].items

    def _ascend(self, question: _Question, detail: PatternDetail, deadline: float) -> bool:
        """Generate columns until they converge. Returns whether more detail could still pay."""
        incumbent, level = self._incumbent, question.level
        patterns = PatternBound(incumbent, question.job_side, detail, deadline)
        for prices in self._starting_prices(question):
            patterns.try_prices(prices)
        # The pattern search prices only the total, and takes the moves as given.
        takes_search_prices = question.job_side.is_total and not len(self._problem.movable)
        shown, tried, going = math.inf, None, True
        while (
            going
            and not incumbent.is_closed(level)
            and incumbent.cost.stages[:level] == question.given
        ):
            value, latest = incumbent.cost.levels[level], incumbent.dual_prices
            if value - patterns.bound < 0.8 * (shown - patterns.bound):
                patterns.add_layout(incumbent.layout)
                shown = value
            if latest is not tried and latest is not None and takes_search_prices:
                known, tried = patterns.prices, latest
                patterns.try_prices(known._replace(jobs=latest[self._problem.jobs.shape]))
            going = patterns.step()
            self._post(question, patterns.bound)
            self._share(question, patterns.shares)
            gap = value - question.bound
            negligible = min(self._parameters.negligible_gap * value, 0.15 * gap)
            going &= rounded_up(patterns.ceiling, question.step) - question.bound > negligible
        question.prices = patterns.prices
        gap = incumbent.cost.levels[level] - question.bound
        return not going and gap > self._parameters.gap_worth_detail * abs(question.bound)

    def _starting_prices(self, question: _Question) -> Iterator[Prices]:
        """The last prices; then those with the jobs that are left out at what that costs."""
        problem, job_side, prices = self._problem, question.job_side, question.prices
        assert prices is not None
        if not prices.move and problem.rations_moves:
            # The arc-flow bound has no price for a move, and most of its gap is for want of one.
            gap = self._incumbent.cost.levels[question.level] - question.bound
            prices = prices._replace(move=0.25 * gap / problem.max_moves)
        yield prices
        left_out = problem.jobs.shape[self._incumbent.layout.machine == NONE]
        size = np.bincount(job_side.submission)
        out = (job_side.out_prices(prices.side_rows) / size)[job_side.submission]
        dear = np.isin(problem.jobs.shape, left_out) & ~job_side.needed & ~problem.is_alternative
        jobs = np.where(dear, out, prices.jobs)
        yield prices._replace(jobs=jobs, resources=np.zeros_like(prices.resources))
