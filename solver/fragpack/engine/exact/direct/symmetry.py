"""Twins: machines or slots that can trade loads. The model admits only the fullest-first order."""

from collections import defaultdict

import numpy as np

from fragpack.engine.exact.cohorts import Cohorts
from fragpack_heuristics.arrays import NONE, Ints
from fragpack_heuristics.core import State
from fragpack_heuristics.cuts import on_other_slots, slots_at
from fragpack_heuristics.problem import Layout, Problem

_WEIGHT_STEPS = 1000


def twin_slots(problem: Problem, machine: int) -> list[list[int]]:
    """Sets of equally large slots, none of them home to a running job."""
    residents = problem.running[problem.jobs.home[problem.running] == machine]
    homes = set(slots_at(problem.jobs.home_slots[residents]).ravel().tolist())
    sets = problem.machines.equal_slots(machine)
    twins = ([slot for slot in slots if slot not in homes] for slots in sets)
    return sorted(slots for slots in twins if len(slots) > 1)


def twin_machines(cohorts: Cohorts) -> list[list[int]]:
    """Sets of machines of one class, slot for slot, that no zone or running job tells apart."""
    problem = cohorts.problem
    marked = set(problem.jobs.home[problem.running].tolist())
    alike = defaultdict(list)
    for machine, row in enumerate(
        np.column_stack([problem.machines.twins, *cohorts.zonings]).tolist()
    ):
        if machine not in marked:
            alike[tuple(row)].append(machine)
    return [twins for twins in alike.values() if len(twins) > 1]


def machine_weight(problem: Problem, shapes: Ints | slice, machines: Ints | int) -> Ints:
    """What jobs of these shapes add to the load that twins are ordered by: never nothing."""
    size = problem.shapes.gpu_by_kind[shapes, problem.machines.gpu_kind[machines]]
    return 1 + size // (1 + problem.machines.gpu[machines] // _WEIGHT_STEPS)


def fullest_first(cohorts: Cohorts, layout: Layout) -> Layout:
    """The same layout, up to twins, in the order that the model admits."""
    problem = cohorts.problem
    placed = np.flatnonzero(layout.machine != NONE)
    machines, shapes = layout.machine[placed], problem.jobs.shape[placed]
    loads = np.bincount(machines, machine_weight(problem, shapes, machines), problem.machine_count)
    rooms = State(problem, layout).rooms
    new_machine = np.arange(problem.machine_count)
    new_slot = np.tile(np.arange(problem.machines.most_slots), (problem.machine_count, 1))
    for twins in twin_machines(cohorts):
        new_machine[sorted(twins, key=lambda machine: -loads[machine])] = twins
    for machine in np.unique(machines).tolist():
        free = rooms.free_slots(machine)
        for twins in twin_slots(problem, machine):
            new_slot[machine, sorted(twins, key=free.__getitem__)] = twins
    renamed = layout.copy()
    renamed.machine[placed] = new_machine[machines]
    renamed.slots[placed] = on_other_slots(layout.slots[placed], new_slot[machines])
    return renamed
