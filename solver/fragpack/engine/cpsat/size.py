"""How large the model of a problem would be, known before it is built."""

import numpy as np

from fragpack.engine.cpsat.flows import MAX_ARCS_PER_SLOT
from fragpack_heuristics.problem import Problem

MAX_ORDERED_MOVES = 16
MAX_ORDER_SIZE = 20_000


def model_size(problem: Problem) -> int:
    """Roughly the number of variables, erring on the high side."""
    shapes = np.unique(problem.shape[problem.batch])
    sizes = len(np.unique(problem.units[shapes].max(1, initial=0) * problem.slot_count[shapes]))
    estimator, movable = problem.estimator, len(problem.movable)
    thresholds = len(estimator.unit_steps) + len(estimator.wide_units)
    per_slot = 1 + max(sizes + movable + 2 * thresholds, min(sizes**2, MAX_ARCS_PER_SLOT))
    per_machine = 1 + len(shapes) + movable + len(problem.groups) + 2 * len(estimator.workload.cpu)
    order = _order_size(problem) if orders_moves(problem) else 0
    slots = int(np.count_nonzero(problem.slots))
    # Jobs are merged into counts, but reading a solution back still takes time for each.
    return problem.machine_count * per_machine + slots * per_slot + order + len(problem.shape)


def orders_moves(problem: Problem) -> bool:
    """Whether the model holds the order of moves. If not, it is a relaxation."""
    return len(problem.movable) <= MAX_ORDERED_MOVES and _order_size(problem) <= MAX_ORDER_SIZE


def _order_size(problem: Problem) -> int:
    """Each pair of movable jobs meets at each capacity of the machines where they run."""
    homes = np.unique(problem.home[problem.movable])
    capacities = np.count_nonzero(problem.slots[homes]) + np.count_nonzero(problem.free[homes])
    return int(capacities) * len(problem.movable) ** 2
