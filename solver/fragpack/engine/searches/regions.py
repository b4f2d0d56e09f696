"""Choosing some machines to solve again, and putting the answer back."""

import numpy as np

from fragpack.engine.solving.board import Board
from fragpack_heuristics.arrays import NONE, Floats, Ints
from fragpack_heuristics.problem import CPU, Layout, Problem, room_left
from fragpack_heuristics.subproblem import Subproblem


def waste(problem: Problem, layout: Layout) -> Floats:
    """Per machine, its fragmentation and the unused share of its activation."""
    free, slots, hosted = room_left(problem, layout)
    gpu, cpu = problem.slots.sum(1), problem.free[:, CPU]
    idle = np.where(gpu > 0, slots.sum(1) / np.maximum(gpu, 1), free[:, CPU] / np.maximum(cpu, 1))
    lost = problem.fragmentation(np.arange(problem.machine_count), free, slots)
    return np.maximum(lost + problem.activation * idle, 0) * (hosted > 0)


def draw(rng: np.random.Generator, items: Ints, weights: Floats, count: int) -> Ints:
    """Up to `count` distinct items, by weight; one without weight still has a chance."""
    if not len(items):
        return items
    weights = weights + (0.1 * weights.mean() or 1.0)
    return items[np.argsort(rng.exponential(size=len(items)) / weights)[:count]]


def wasteful_region(problem: Problem, layout: Layout, size: int, rng: np.random.Generator) -> Ints:
    """About that many machines: a third that waste much, and others to trade jobs with."""
    machines = np.arange(problem.machine_count)
    if size >= len(machines):
        return machines
    wasteful = draw(rng, machines, waste(problem, layout) ** 2, size // 3)
    return np.union1d(wasteful, rng.choice(machines, size - size // 3, replace=False))


def offer_part(board: Board, part: Subproblem, solved: Layout, found_by: str) -> bool:
    """Offer the board's latest layout with this part replaced, if nothing it rests on has changed.

    Otherwise offer it within the layout that it was cut from.
    """
    old, new, group = part.parent_layout, board.layout, board.problem.group[board.problem.shape]
    changed = (old.machine != new.machine) | (old.slots != new.slots).any(1)
    involved = np.isin(old.machine, part.machines) | np.isin(new.machine, part.machines)
    involved |= np.isin(group, np.setdiff1d(group[part.jobs], [NONE]))
    involved[part.jobs] = True
    return board.offer(part.merge(solved, old if (changed & involved).any() else new), found_by)
