"""How large the CP-SAT model of a problem would be, known before OR-Tools is even loaded."""

import numpy as np

from fragpack_heuristics.problem import Problem

MAX_ARCS_PER_SLOT = 100


def model_size(problem: Problem) -> int:
    """Roughly the number of variables, erring on the high side."""
    shapes = np.unique(problem.shape[problem.batch])
    sizes = len(np.unique(problem.gpu_size[shapes]))
    estimator, movable = problem.estimator, len(problem.movable)
    thresholds = len(estimator.unit_steps) + len(estimator.wide_units)
    per_slot = 1 + max(sizes + movable + 2 * thresholds, min(sizes**2, MAX_ARCS_PER_SLOT))
    per_machine = 1 + len(shapes) + movable + len(problem.groups) + 2 * len(estimator.workload.cpu)
    slots = int(np.count_nonzero(problem.slots))
    # Jobs are merged into counts, but reading a solution back still takes time for each.
    return problem.machine_count * per_machine + slots * per_slot + len(problem.shape)
