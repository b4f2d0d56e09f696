"""How large the CP-SAT model of a problem would be, known before OR-Tools is even loaded."""

from typing import Literal

import numpy as np

from fragpack.engine.exact.aggregated.rooms import has_whole_gpus
from fragpack_heuristics.parameters import SearchParameters
from fragpack_heuristics.problem import Problem

MAX_ARCS_PER_SLOT = 100
# Models up to the first size are often proved at once; up to the second, they are worth a thread.
TINY_MODEL, SMALL_MODEL = 2_500, 4_500
MAX_SIZE = 200_000
# Of a shape and a machine: the aggregated models keep a number for each.
MAX_PAIRS = 10_000_000
# A model larger than this for its time is still in presolve when the time is up.
SIZE_ALWAYS_TRIED, SIZE_PER_SECOND = 2000, 3000
COUNTS_ALWAYS_TRIED, COUNTS_PER_SECOND = 5000, 1500


def outlook(problem: Problem) -> Literal["tiny", "small", "aggregated"] | None:
    """Which exact model promises a proof, if any does."""
    size = model_size(problem)
    if size <= TINY_MODEL:
        return "tiny"
    if suits_aggregation(problem, SearchParameters()):
        return "aggregated"
    return "small" if size <= SMALL_MODEL else None


def suits_aggregation(problem: Problem, parameters: SearchParameters) -> bool:
    """Tiny problems with moves go to the direct model, which finds the fewest, and in order."""
    if len(problem.movable) and model_size(problem) <= parameters.direct_with_moves:
        return False
    shapes = len(problem.demand)
    few = (
        shapes <= parameters.most_aggregated_shapes and shapes * problem.machine_count <= MAX_PAIRS
    )
    return few and has_whole_gpus(problem)


def most_aggregated_size(seconds: float) -> int:
    return int(min(MAX_SIZE, COUNTS_ALWAYS_TRIED + COUNTS_PER_SECOND * seconds))


def too_large(problem: Problem, seconds: float) -> bool:
    return model_size(problem) > min(MAX_SIZE, SIZE_ALWAYS_TRIED + SIZE_PER_SECOND * seconds)


def model_size(problem: Problem) -> int:
    """Roughly the number of variables of the direct model, erring on the high side."""
    shapes = np.unique(problem.shape[problem.batch])
    sizes = len(np.unique(problem.gpu_size[shapes]))
    estimator, movable = problem.estimator, len(problem.movable)
    thresholds = len(np.unique(estimator.workload.units)) + len(estimator.wide_counts)
    per_slot = 1 + max(sizes + movable + 2 * thresholds, min(sizes**2, MAX_ARCS_PER_SLOT))
    per_machine = 1 + len(shapes) + movable + len(problem.groups) + 2 * len(estimator.workload.cpu)
    slots = int(np.count_nonzero(problem.slots))
    # Jobs are merged into counts, but reading a solution back still takes time for each.
    return problem.machine_count * per_machine + slots * per_slot + len(problem.shape)
