"""Common placement rules to compare against. They ignore the objective but keep every rule."""

import numpy as np

from fragpack_heuristics.arrays import Floats
from fragpack_heuristics.greedy import Greedy
from fragpack_heuristics.problem import CPU, Layout, Problem
from fragpack_heuristics.spots import Occupancy, Scorer, Spots


def baseline(name: str, problem: Problem, seed: int, start: Layout | None = None) -> Greedy:
    """A placer that follows the named rule."""
    rng = np.random.default_rng(seed)
    # CPU and GPU count as shares of the largest machine's.
    cpu = float(problem.free[:, CPU].max(initial=1))
    gpu = float(problem.slots.sum(1).max(initial=1))

    def first_fit(_: Occupancy, spots: Spots) -> Floats:
        width = problem.slots.shape[1]
        return spots.machine + spots.chosen.sum(1) / (width * width + 1)

    def best_fit(_: Occupancy, spots: Spots) -> Floats:
        return spots.free[:, CPU] / cpu + spots.slots.sum(1) / gpu

    def dot_product(occupancy: Occupancy, spots: Spots) -> Floats:
        free_cpu = occupancy.free[spots.machine, CPU] / cpu
        free_gpu = occupancy.slots[spots.machine].sum(1) / gpu
        wanted_gpu = free_gpu - spots.slots.sum(1) / gpu
        return free_cpu * (problem.demand[spots.shape, CPU] / cpu) + free_gpu * wanted_gpu

    def anywhere(_: Occupancy, spots: Spots) -> Floats:
        return np.zeros(len(spots.machine))

    scorers: dict[str, Scorer] = {
        "first-fit": first_fit,
        "best-fit": best_fit,
        "dot-product": dot_product,
        "random": anywhere,
    }
    return Greedy(problem, start, scorer=scorers[name], rng=rng if name == "random" else None)
