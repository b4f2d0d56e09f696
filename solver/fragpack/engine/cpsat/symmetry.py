"""Twins: machines or slots that can trade loads. The model admits only the fullest-first order."""

from collections import defaultdict
from collections.abc import Hashable, Iterable

import numpy as np

from fragpack_heuristics.arrays import NONE, Ints
from fragpack_heuristics.problem import Layout, Problem, room_left

_WEIGHT_STEPS = 1000


def twin_slots(problem: Problem, machine: int) -> list[list[int]]:
    """Sets of equally large slots, none of them home to a movable job."""
    homes = set(problem.home_slots[problem.home == machine].ravel().tolist())
    slots = enumerate(problem.slots[machine].tolist())
    return _alike((slot, size) for slot, size in slots if size and slot not in homes)


def twin_machines(problem: Problem) -> list[list[int]]:
    """Sets of machines of one class, slot for slot, that no group or movable job tells apart."""
    marked = set(problem.home[problem.movable].tolist())
    marked.update(machine for rule in problem.groups for machine in rule.fixed_on)
    # Groups on one label share their array.
    domains = {id(rule.domain): rule.domain for rule in problem.groups if rule.domain is not None}
    rows = np.column_stack([problem.classes[0], problem.slots, *domains.values()]).tolist()
    return _alike((at, tuple(row)) for at, row in enumerate(rows) if at not in marked)


def _alike(keyed: Iterable[tuple[int, Hashable]]) -> list[list[int]]:
    members = defaultdict(list)
    for index, key in keyed:
        members[key].append(index)
    return [twins for twins in members.values() if len(twins) > 1]


def machine_weight(problem: Problem, machine: int) -> Ints:
    """Per shape, what a job adds to the load that twins are ordered by: never nothing."""
    size = problem.units[:, problem.gpu_kind[machine]] * problem.slot_count
    return 1 + size // (1 + problem.slots[machine].sum() // _WEIGHT_STEPS)


def fullest_first(problem: Problem, layout: Layout) -> Layout:
    """The same layout, up to twins, in the order that the model admits."""
    layout = layout.copy()
    for twins in twin_machines(problem):
        weight = machine_weight(problem, twins[0])[problem.shape]
        guests = [np.flatnonzero(layout.machine == machine) for machine in twins]
        guests.sort(key=lambda jobs: -int(weight[jobs].sum()))
        for machine, jobs in zip(twins, guests, strict=True):
            layout.machine[jobs] = machine
    _, free, _ = room_left(problem, layout)
    for machine in np.unique(layout.machine[layout.machine != NONE]).tolist():
        renamed = np.arange(free.shape[1])
        for twins in twin_slots(problem, machine):
            renamed[sorted(twins, key=free[machine].__getitem__)] = twins
        for job in np.flatnonzero(layout.machine == machine).tolist():
            slots = layout.slots[job]
            layout.set(job, machine, np.sort(renamed[slots[slots != NONE]]))
    return layout
