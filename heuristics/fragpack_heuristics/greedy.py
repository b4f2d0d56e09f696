"""The greedy rule: each job in turn takes the spot with the lowest score."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from fragpack_heuristics.arrays import NONE, Bools, Floats, Ints, SlotIndices
from fragpack_heuristics.groups import members_by_group, missing_members, open_machines
from fragpack_heuristics.problem import Layout, Problem
from fragpack_heuristics.spots import Occupancy, Scorer, marginal_score

NEAR_TIE = 1e-9
MAX_CACHED_CELLS = 8_000_000


class Choice(NamedTuple):
    score: float
    machine: int
    slots: Ints


@dataclass
class _BestSpots:
    """For one shape, the best spot on each machine as of `clock`."""

    score: Floats
    leftover: Ints
    chosen: SlotIndices
    clock: int = -1


class Greedy:
    """Places jobs one by one. Scores are cached, and redone only for machines that changed."""

    def __init__(
        self,
        problem: Problem,
        start: Layout | None = None,
        *,
        scorer: Scorer = marginal_score,
        rng: np.random.Generator | None = None,
    ) -> None:
        """With another `scorer`, no job that fits is left out. With `rng`, ties fall at random."""
        self.problem = problem
        self.occupancy = Occupancy(problem, start or Layout.untouched(problem))
        self._scorer, self._rng = scorer, rng
        self._members = members_by_group(problem)
        self._cache: dict[int, _BestSpots] = {}
        self._ones = np.ones(problem.slots.shape[1], np.int64)
        self._tolerance = NEAR_TIE
        self._worth = np.full(len(problem.penalty), np.inf)
        if scorer is marginal_score:
            largest = problem.estimator.at_stake.max(initial=0) * problem.slots.max(initial=0)
            self._tolerance *= largest or 1.0
            self._worth = problem.penalty + self._tolerance

    @property
    def layout(self) -> Layout:
        return self.occupancy.layout

    def place_all(self, jobs: Ints, should_stop: Callable[[], bool] = lambda: False) -> Layout:
        """Place those of `jobs` that are unplaced, in order; a group goes at its first member."""
        jobs = jobs[self.layout.machine[jobs] == NONE]
        groups = self.problem.group[self.problem.shape[jobs]].tolist()
        turns: dict[int, list[int]] = {}
        for job, group in zip(jobs.tolist(), groups, strict=True):
            turns.setdefault(job if group == NONE else ~group, []).append(job)
        for key, members in turns.items():
            if should_stop():
                break
            if key >= 0:
                self._place(key, None, even_at_a_loss=False)
            else:
                self._place_group(~key, members)
        return self.layout

    def best_spot(self, shape: int, allowed: Bools | None = None) -> Choice | None:
        """The lowest score; of near-ties the smaller leftover, then machine and slot order."""
        best = self._refreshed(shape)
        score = best.score if allowed is None else np.where(allowed, best.score, np.inf)
        lowest = score[score.argmin()] if len(score) else np.inf
        if lowest == np.inf:
            return None
        ties = (score <= lowest + self._tolerance).nonzero()[0]
        pick = (
            best.leftover.take(ties).argmin()
            if self._rng is None
            else self._rng.integers(len(ties))
        )
        machine = int(ties[pick])
        return Choice(float(score[machine]), machine, best.chosen[machine].astype(np.int64))

    def _refreshed(self, shape: int) -> _BestSpots:
        best, occupancy = self._cached(shape), self.occupancy
        if best.clock == occupancy.clock:
            return best
        stale = (occupancy.changed_at > best.clock).nonzero()[0]
        best.clock = occupancy.clock
        best.score[stale] = np.inf
        spots = occupancy.spots(shape, stale)
        if len(spots.machine):
            score = self._scorer(occupancy, spots)
            rows = np.arange(len(score))
            if spots.chosen.size:
                tightness = spots.slots[rows, spots.chosen[:, 0]]
                for column in spots.chosen.T[1:]:
                    tightness += spots.slots[rows, column]
                # Worst first, so that a machine's best spot is the last one written.
                rows = np.lexsort((tightness, np.rint(score / self._tolerance)))[::-1]
            machines = spots.machine.take(rows)
            best.score.put(machines, score.take(rows))
            best.leftover.put(machines, (spots.slots @ self._ones).take(rows))
            best.chosen[machines] = spots.chosen.take(rows, 0)
        return best

    def _cached(self, shape: int) -> _BestSpots:
        best = self._cache.pop(shape, None)
        if best is None:
            count, width = self.problem.machine_count, self.problem.slot_count[shape]
            if self._cache and len(self._cache) * count > MAX_CACHED_CELLS:
                del self._cache[next(iter(self._cache))]
            chosen = np.zeros((count, width), np.int8)
            best = _BestSpots(np.empty(count), np.zeros(count, np.int64), chosen)
        self._cache[shape] = best
        return best

    def _place(self, job: int, allowed: Bools | None, *, even_at_a_loss: bool) -> float | None:
        """Return what placing the job gained over leaving it out, or None if it stays out."""
        shape = int(self.problem.shape[job])
        choice = self.best_spot(shape, allowed)
        if choice is None or (choice.score > self._worth[shape] and not even_at_a_loss):
            return None
        self.occupancy.put(job, choice.machine, choice.slots)
        return float(self._worth[shape] - choice.score)

    def _place_group(self, group: int, jobs: list[int]) -> None:
        """Place the members in the first domain that takes them all, or else in the best one."""
        fullest, most = None, 0
        for domain in self._domains(group, jobs):
            placed = self._try_group(group, jobs, domain)
            if len(placed) == len(jobs):
                return
            if len(placed) > most:
                fullest, most = domain, len(placed)
            self._roll_back(placed)
        if fullest is not None:
            self._try_group(group, jobs, fullest)

    def _domains(self, group: int, jobs: list[int]) -> Iterable[Bools]:
        """The sets of machines that could hold the group, those with the best spots first."""
        rule, allowed = self.problem.groups[group], self._open_machines(group)
        if rule.domain is None:
            return [allowed]
        shapes = np.unique(self.problem.shape[jobs]).tolist()
        score = np.min([self._refreshed(shape).score for shape in shapes], axis=0)
        machines = np.flatnonzero(allowed & (score < np.inf))
        domains = rule.domain[machines[np.argsort(score[machines], kind="stable")]]
        return (rule.domain == domain for domain in dict.fromkeys(domains.tolist()))

    def _try_group(self, group: int, jobs: list[int], domain: Bools) -> list[int]:
        """Place as many members as pay, or none if the gang stays short or costs too much."""
        missing = missing_members(self.problem.groups[group], self._hosts(group))
        placed: list[int] = []
        gain = 0.0
        for job in jobs:
            allowed = domain & self._open_machines(group)
            gained = self._place(job, allowed, even_at_a_loss=len(placed) < missing)
            if gained is not None:
                placed.append(job)
                gain += gained
        if len(placed) < missing or gain < 0:
            self._roll_back(placed)
            return []
        return placed

    def _roll_back(self, placed: list[int]) -> None:
        for job in placed:
            self.occupancy.lift(job)

    def _hosts(self, group: int) -> Ints:
        return self.layout.machine[self._members[group]]

    def _open_machines(self, group: int) -> Bools:
        rule = self.problem.groups[group]
        return open_machines(rule, self._hosts(group), self.problem.machine_count)
