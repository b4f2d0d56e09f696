"""Fewer shapes for a search in a hurry. Any layout of the result is legal for the original."""

import numpy as np

from fragpack_heuristics.arrays import Floats
from fragpack_heuristics.problem import Problem


def coarsened(problem: Problem, fewest_shapes: int, most_waste: float) -> Problem:
    """Merge shapes that differ only in resources into one that asks for the most of each.

    The pair that reserves least in vain goes first, so rare shapes join common ones. What is
    reserved in vain stays within `most_waste`, as a share of the cluster.
    """
    count = len(problem.shapes)
    if count <= fewest_shapes:
        return problem
    family, _ = problem.shapes.alike(resources=False)
    demand, jobs = problem.shapes.demand.copy(), np.bincount(problem.jobs.shape, minlength=count)
    # A resource weighs more the nearer the batch comes to using it up.
    supply = problem.machines.free.sum(0, dtype=float).clip(1)
    weight = (jobs @ demand.astype(float) / supply) ** 2 / supply
    merged_into = np.arange(count)

    def waste_with(shape: int) -> Floats:
        more, less = (demand - demand[shape]).clip(0), (demand[shape] - demand).clip(0)
        waste = jobs[shape] * (more @ weight) + jobs * (less @ weight)
        waste[(family != family[shape]) | (merged_into != np.arange(count))] = np.inf
        waste[shape] = np.inf
        return waste

    waste = np.array([waste_with(shape) for shape in range(count)])
    for _ in range(count - fewest_shapes):
        kept, gone = divmod(int(waste.argmin()), count)
        most_waste -= waste[kept, gone]
        if most_waste < 0:
            break
        demand[kept], jobs[kept] = np.maximum(demand[kept], demand[gone]), jobs[kept] + jobs[gone]
        merged_into[merged_into == gone] = kept
        waste[gone] = waste[:, gone] = np.inf
        waste[kept] = waste[:, kept] = waste_with(kept)
    return problem.replace(
        shapes=problem.shapes.replace(demand=demand),
        jobs=problem.jobs.replace(shape=merged_into[problem.jobs.shape]),
    )
