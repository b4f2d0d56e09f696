"""Twins: machines or slots that can trade loads. The model admits only the fullest-first order."""

from collections import defaultdict
from collections.abc import Hashable, Iterable

import numpy as np

from fragpack.engine.exact.cohorts import Cohorts
from fragpack_heuristics.arrays import NONE, Ints
from fragpack_heuristics.core import State
from fragpack_heuristics.problem import Layout, Problem

_WEIGHT_STEPS = 1000


def twin_slots(problem: Problem, machine: int) -> list[list[int]]:
    """Sets of equally large slots, none of them home to a running job."""
    residents = problem.running[problem.home[problem.running] == machine]
    homes = set(problem.home_slots[residents].ravel().tolist())
    slots = enumerate(problem.slots[machine].tolist())
    return _alike((slot, size) for slot, size in slots if size and slot not in homes)


def twin_machines(cohorts: Cohorts) -> list[list[int]]:
    """Sets of machines of one class, slot for slot, that no zone or running job tells apart."""
    problem = cohorts.problem
    marked = set(problem.home[problem.running].tolist())
    rows = np.column_stack([problem.classes[0], problem.slots, *cohorts.zonings]).tolist()
    return _alike((at, tuple(row)) for at, row in enumerate(rows) if at not in marked)


def _alike(keyed: Iterable[tuple[int, Hashable]]) -> list[list[int]]:
    members = defaultdict(list)
    for index, key in keyed:
        members[key].append(index)
    return [twins for twins in members.values() if len(twins) > 1]


def machine_weight(problem: Problem, shapes: Ints | slice, machines: Ints | int) -> Ints:
    """What jobs of these shapes add to the load that twins are ordered by: never nothing."""
    size = problem.units[shapes, problem.gpu_kind[machines]] * problem.slot_count[shapes]
    return 1 + size // (1 + problem.slots[machines].sum(-1) // _WEIGHT_STEPS)


def fullest_first(cohorts: Cohorts, layout: Layout) -> Layout:
    """The same layout, up to twins, in the order that the model admits."""
    problem = cohorts.problem
    placed = np.flatnonzero(layout.machine != NONE)
    machines, shapes = layout.machine[placed], problem.shape[placed]
    loads = np.bincount(machines, machine_weight(problem, shapes, machines), problem.machine_count)
    free = State(problem, layout).rooms.slots
    new_machine = np.arange(problem.machine_count)
    new_slot = np.tile(np.arange(free.shape[1]), (problem.machine_count, 1))
    for twins in twin_machines(cohorts):
        new_machine[sorted(twins, key=lambda machine: -loads[machine])] = twins
    for machine in np.unique(machines).tolist():
        for twins in twin_slots(problem, machine):
            new_slot[machine, sorted(twins, key=free[machine].__getitem__)] = twins
    # Sorted as unsigned bytes, the padding comes last.
    slots = layout.slots[placed]
    slots = np.where(slots == NONE, NONE, new_slot[machines[:, None], slots]).astype(np.uint8)
    renamed = layout.copy()
    renamed.machine[placed] = new_machine[machines]
    renamed.slots[placed] = np.sort(slots).astype(np.int8)
    return renamed
