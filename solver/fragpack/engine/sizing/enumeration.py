"""With few kinds of job, every pattern can be listed, and the master solved in whole machines."""

import math

import numpy as np

from fragpack.engine.incumbent import Incumbent
from fragpack.engine.solvers.errors import TooLargeError
from fragpack_heuristics.arrays import NONE, Ints, first_places, rank_among_equals
from fragpack_heuristics.core import SLOWDOWN, State
from fragpack_heuristics.cuts import positions_of, slots_and_starts
from fragpack_heuristics.parameters import Work
from fragpack_heuristics.pattern_list import PatternList
from fragpack_heuristics.patterns import PatternSpace

_Load = list[tuple[int, list[int]]]
"""Each job's item and slots."""


def full_patterns(space: PatternSpace, incumbent: Incumbent) -> PatternList | None:
    """Every load that takes no further job, or None if they are too many. Costs are left at 0."""
    if len(space.supply) > incumbent.run.parameters.sizing.most_listed_items:
        return None
    lister = _Lister(space, incumbent)
    examples = first_places(space.class_of)
    try:
        loads = [
            (at, load)
            for at in np.flatnonzero(space.machines).tolist()
            for load in lister.full_loads(int(examples[at]))
        ]
    except TooLargeError:
        return None
    finally:
        incumbent.run.charge(Work.PATTERN_TRY * lister.tries)
    jobs = [job for _, load in loads for job in load]
    slots = np.full((len(jobs), space.problem.jobs.most_slots), NONE, np.int16)
    for row, (_, chosen) in zip(slots, jobs, strict=True):
        row[: len(chosen)] = chosen
    return PatternList(
        np.array([at for at, _ in loads], np.int64),
        np.zeros(len(loads)),
        np.cumsum([0, *(len(load) for _, load in loads)]),
        np.array([item for item, _ in jobs], np.int64),
        slots,
    )


class _Lister:
    """Adds jobs to one machine in the order of their items. The state says what fits."""

    def __init__(self, space: PatternSpace, incumbent: Incumbent) -> None:
        self._problem, self._should_stop = space.problem, incumbent.should_stop
        self._parameters = incumbent.run.parameters.sizing
        self._state, self.tries = State(space.problem), 0
        items = range(len(space.supply))
        self._jobs = [np.flatnonzero(space.item_of == item).tolist() for item in items]
        self._shape, self._group = (
            space.problem.jobs.shape.tolist(),
            space.problem.jobs.group.tolist(),
        )

    def full_loads(self, machine: int) -> list[_Load]:
        """With slots counted from the machine's largest."""
        self._machine, self._counts = machine, [0] * len(self._jobs)
        self._seen: set[tuple[object, ...]] = set()
        self._full: dict[tuple[int, ...], _Load] = {}
        self._extend([])
        place = self._problem.machines.slot_order[machine].argsort().tolist()

        def by_place(positions: list[int]) -> list[int]:
            slots, starts = slots_and_starts(positions)
            return positions_of([place[slot] for slot in slots], starts)

        return [[(item, by_place(slots)) for item, slots in load] for load in self._full.values()]

    def _extend(self, load: _Load) -> None:
        key = (*self._counts, *sorted(self._state.rooms.card_states(self._machine)))
        if key in self._seen:
            return
        self._seen.add(key)
        self.tries += len(self._jobs) + 4
        stopped = len(self._seen) % 1024 == 0 and self._should_stop()
        too_many = self.tries > self._parameters.most_tries // SLOWDOWN
        if stopped or too_many or len(load) > self._parameters.most_listed_jobs:
            raise TooLargeError
        choices = [self._choices(item) for item in range(len(self._jobs))]
        if load and not any(choices):
            self._full[tuple(self._counts)] = load
        for item in range(load[-1][0] if load else 0, len(choices)):
            for slots in choices[item]:
                job = self._jobs[item][self._counts[item]]
                self._state.put_at(job, self._machine, slots)
                self._counts[item] += 1
                self._extend([*load, (item, slots)])
                self._counts[item] -= 1
                self._state.lift(job)

    def _choices(self, item: int) -> list[list[int]]:
        jobs, state, machine = self._jobs[item], self._state, self._machine
        shape, group = self._shape[jobs[0]], self._group[jobs[0]]
        if self._counts[item] == len(jobs) or not state.rooms.eligible(shape, machine):
            return []
        if group != NONE and not state.groups.seats(group, machine):
            return []
        return state.rooms.slot_choices(shape, machine)


def cheapest_cover(
    space: PatternSpace, patterns: PatternList, prices: Ints, incumbent: Incumbent
) -> tuple[PatternList | None, float]:
    """The cheapest machines that were found to hold all jobs, and the least that any can cost.

    `prices` are per class.
    """
    from ortools.sat.python import cp_model  # Late, as it is slow to load.

    from fragpack.engine.solvers.cp_sat import solve_model

    model, most = cp_model.CpModel(), space.machines.tolist()
    bought = [model.new_int_var(0, count, "") for count in most]
    used = [model.new_int_var(0, most[at], "") for at in patterns.machine_class.tolist()]
    for at, count in enumerate(bought):
        own = np.flatnonzero(patterns.machine_class == at).tolist()
        model.add(cp_model.LinearExpr.sum([used[each] for each in own]) == count)
    for item, supply in enumerate(space.supply.tolist()):
        holders, places = np.unique(patterns.owner[patterns.item == item], return_counts=True)
        terms = [used[each] for each in holders.tolist()]
        model.add(cp_model.LinearExpr.weighted_sum(terms, places.tolist()) >= supply)
    model.minimize(cp_model.LinearExpr.weighted_sum(bought, prices.tolist()))
    settings = {"cp_model_presolve": False, "linearization_level": 2}
    status, _, bound, values = solve_model(
        model, incumbent.run, math.inf, 1, None, None, incumbent.should_stop, **settings
    )
    if status not in (cp_model.OPTIMAL, cp_model.FEASIBLE):
        return None, 0.0
    chosen = patterns.take(np.arange(len(used)).repeat([values[each.index] for each in used]))
    return _without_surplus(chosen, space.supply), bound


def _without_surplus(patterns: PatternList, supply: Ints) -> PatternList:
    kept = rank_among_equals(patterns.item) < supply[patterns.item]
    start = np.append(0, kept.cumsum())[patterns.start]
    return PatternList(
        patterns.machine_class, patterns.cost, start, patterns.item[kept], patterns.slots[kept]
    )
