"""Patterns: whole loads of one machine, and the search for ones that pay at given prices."""

import math
from collections import Counter, defaultdict
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from fragpack_heuristics.arrays import NONE, Bools, Floats, Ints, SlotIndices, rank_among_equals
from fragpack_heuristics.kernels import pricing
from fragpack_heuristics.kernels.jit import random_state
from fragpack_heuristics.kernels.rooms import tables_of
from fragpack_heuristics.problem import Layout, Problem, machine_costs

MAX_PATTERN_JOBS = 128
# Each search starts at a random temperature, as a power of ten of a typical job's worth.
LOG_TEMPERATURES = (-4, -1.5)


@dataclass(frozen=True, eq=False)
class Pattern:
    machine_class: int
    shapes: Ints
    slots: SlotIndices
    """[job, n], in terms of the class's first machine."""
    cost: float
    """Fragmentation and activation, less the fragmentation of an idle machine."""

    @cached_property
    def counts(self) -> Counter[int]:
        return Counter(self.shapes.tolist())


class Patterns:
    """Finds patterns for a problem without groups or movable jobs, and lays them out."""

    def __init__(self, problem: Problem, rng: np.random.Generator) -> None:
        self.problem, self._rng = problem, rng
        self.class_of, first = problem.classes
        self._idle = problem.fragmentation(first, problem.free[first], problem.slots[first])
        self._opening = problem.activation[first] - self._idle
        shapes = range(len(problem.penalty))
        fits = [problem.fits(s, first, problem.free[first], problem.slots[first]) for s in shapes]
        self._fits = np.ascontiguousarray(np.transpose(fits))
        self._market = pricing.Market(
            tables=tables_of(problem.estimator),
            empty_rooms=np.ascontiguousarray(np.hstack([problem.free, problem.slots])[first]),
            gpu_kind=problem.gpu_kind[first],
            demand=np.array(problem.demand, order="C"),
            units=np.array(problem.units, order="C"),
            slot_count=problem.slot_count,
            by_units=np.ascontiguousarray(np.argsort(problem.units.T, kind="stable")),
            allowed=self._fits.copy(),
            supply=np.zeros(len(shapes), np.int64),
            worth=np.zeros(len(shapes)),
            shelf=np.zeros(len(shapes), np.int64),
            random=random_state(rng),
        )

    def empty(self, machine_class: int) -> Pattern:
        return Pattern(machine_class, np.zeros(0, np.int64), self.problem.home_slots[:0], 0.0)

    def single(self, shape: int, open_classes: Bools) -> list[Pattern]:
        """One job alone on a random class that it fits, if any, as a start for `search`."""
        problem, classes = self.problem, np.flatnonzero(self._fits[:, shape] & open_classes)
        if not len(classes):
            return []
        machine_class = int(classes[self._rng.integers(len(classes))])
        free = problem.slots[problem.classes[1][machine_class]]
        slots = np.full((1, problem.home_slots.shape[1]), NONE, np.int8)
        slots[0, : problem.slot_count[shape]] = (-free).argsort()[: problem.slot_count[shape]]
        return [Pattern(machine_class, np.array([shape]), slots, math.inf)]

    def search(
        self, starts: list[Pattern], worth: Floats, supply: Ints, steps: int
    ) -> list[Pattern]:
        """From each start, a pattern whose cost is low beside the worth of its jobs."""
        problem, market = self.problem, self._market
        market.worth[:], market.supply[:] = worth, supply
        # A job can pay even at a negative worth, by filling GPU that would be lost.
        best_case = worth + problem.estimator.at_stake.max() * problem.gpu_size
        market.allowed[:] = self._fits & (supply > 0) & (best_case >= 0)
        rows, most = len(starts) + pricing.SCRATCH_ROWS, MAX_PATTERN_JOBS
        slots = np.full((rows, most, problem.home_slots.shape[1]), NONE, np.int8)
        loads = pricing.Loads(
            machine_class=np.array([start.machine_class for start in starts]),
            size=np.zeros(rows, np.int64),
            shapes=np.zeros((rows, most), np.int64),
            slots=slots.reshape(rows * most, -1),
            rooms=np.zeros((rows, market.empty_rooms.shape[1]), np.int64),
            fragmentation=np.zeros(rows),
        )
        for row, start in enumerate(starts):
            size = loads.size[row] = min(len(start.shapes), most)
            loads.shapes[row, :size], slots[row, :size] = start.shapes[:size], start.slots[:size]
        typical = np.average(np.abs(best_case), weights=supply + 1e-9)
        temperatures = typical * 10 ** self._rng.uniform(*LOG_TEMPERATURES, len(starts))
        pricing.improve(market, loads, temperatures, steps)
        costs = loads.fragmentation[: len(starts)] + self._opening[loads.machine_class]
        return [
            Pattern(
                start.machine_class, loads.shapes[row, :size].copy(), slots[row, :size].copy(), cost
            )
            for row, (start, size, cost) in enumerate(
                zip(starts, loads.size, costs.tolist(), strict=False)
            )
            if size
        ]

    def of_layout(self, layout: Layout) -> dict[int, Pattern]:
        """The pattern of each machine in use."""
        problem, jobs_on = self.problem, defaultdict(list)
        for job, machine in enumerate(layout.machine.tolist()):
            jobs_on[machine].append(job)
        jobs_on.pop(NONE, None)
        costs = (machine_costs(problem, layout) - self._idle[self.class_of]).tolist()
        to_first = self._slot_maps(to_first=True)
        return {
            machine: Pattern(
                int(self.class_of[machine]),
                problem.shape[jobs],
                to_first[machine, layout.slots[jobs]],
                costs[machine],
            )
            for machine, jobs in jobs_on.items()
        }

    def laid_out(self, chosen: list[Pattern]) -> Layout:
        """A machine for each pattern and a job for each of its places; there must be enough."""
        problem, layout = self.problem, Layout.untouched(self.problem)
        if not chosen:
            return layout
        machines = _one_each(self.class_of, np.array([p.machine_class for p in chosen]))
        machines = np.repeat(machines, [len(p.shapes) for p in chosen])
        shapes = np.concatenate([p.shapes for p in chosen])
        jobs = problem.batch[_one_each(problem.shape[problem.batch], shapes)]
        slots = self._slot_maps(to_first=False)[
            machines[:, None], np.vstack([p.slots for p in chosen])
        ]
        slots[np.arange(slots.shape[1]) >= problem.slot_count[shapes][:, None]] = NONE
        layout.machine[jobs] = machines
        # As unsigned bytes, the padding sorts last.
        layout.slots[jobs] = np.sort(slots.view(np.uint8)).view(np.int8)
        return layout

    def _slot_maps(self, *, to_first: bool) -> SlotIndices:
        """[machine, slot]: a class's machines have the same slots, but not in the same order."""
        own = self.problem.slots.argsort(kind="stable")
        firsts = own[self.problem.classes[1][self.class_of]]
        source, target = (own, firsts) if to_first else (firsts, own)
        maps = np.full((len(own), own.shape[1] + 1), NONE, np.int8)
        np.put_along_axis(maps, source, target, 1)
        return maps


def _one_each(kinds: Ints, wanted: Ints) -> Ints:
    """For each wanted kind, the index of a different item of that kind."""
    order = np.argsort(kinds, kind="stable")
    return order[kinds[order].searchsorted(wanted) + rank_among_equals(wanted)]
