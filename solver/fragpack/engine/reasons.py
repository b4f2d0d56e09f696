"""Why each unplaced job is unplaced."""

import numpy as np

from fragpack.model import Instance, Unplaced
from fragpack_heuristics.arrays import NONE
from fragpack_heuristics.problem import Layout, Problem


def unplaced_with_reasons(instance: Instance, problem: Problem, layout: Layout) -> list[Unplaced]:
    """The batch's unplaced jobs, in file order."""
    jobs = np.flatnonzero(layout.machine == NONE)
    return [Unplaced(job=instance.jobs[job].id, reason="no_room") for job in jobs]
