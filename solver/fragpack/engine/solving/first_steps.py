"""Plans that `defrag` builds without a whole solve."""

from collections.abc import Callable, Collection
from typing import Any

import numpy as np

from fragpack.engine.compiling import compile_instance, expanded
from fragpack.engine.plans import CheckedPlan, checked_plan, layout_of
from fragpack.engine.run import Run
from fragpack.engine.searches.tightening import emptied_further
from fragpack.model import Instance, Plan
from fragpack.model.default_weights import resolve_weights
from fragpack_heuristics.arrays import NONE, floats, ints
from fragpack_heuristics.draining import drained
from fragpack_heuristics.greedy import greedy_layout
from fragpack_heuristics.problem import Layout
from fragpack_heuristics.subproblem import subproblem
from fragpack_heuristics.tidying import tidied


def emptying_machines(
    instance: Instance, most: int, run: Run, gives_up: Callable[[], bool]
) -> Plan:
    """Moves that empty up to so many machines, and then the batch placed by greedy.

    Like greedy, emptying those with the fewest jobs outlasts the run's time.
    """
    instance, weights = expanded(instance), resolve_weights(instance)
    problem = compile_instance(instance, weights)
    # Dear enough for any moves to pay, and nothing where a job has to stay.
    pinned = {job.machine for job in instance.running if not job.movable or job.withheld}
    dear = 1 + problem.jobs.move_cost.sum()
    worth = floats(0.0 if machine.id in pinned else dear for machine in instance.machines)
    valued = problem.replace(machines=problem.machines.replace(activation=worth))
    start = Layout.untouched(problem)
    layout = drained(valued, start, gives_up, most)
    in_use = [
        np.count_nonzero(worth[np.unique(each.machine[problem.running])])
        for each in (start, layout)
    ]
    if lacking := most - int(in_use[0] - in_use[1]):
        running = valued.with_jobs(problem.running)
        found = emptied_further(run, running, layout.take(problem.running), lacking)
        layout.update(problem.running, tidied(running, found))
    return checked_plan(instance, problem, greedy_layout(problem, layout), weights).plan


def greedily_continued(
    instance: Instance,
    first: Plan,
    gives_up: Callable[[], bool],
    machines: Collection[str] | None,
    **fields: Any,
) -> CheckedPlan:
    """A legal plan with the rest of its batch placed by greedy.

    With `machines`, jobs go only to those, and none is evicted.
    """
    instance, weights = expanded(instance), resolve_weights(instance)
    problem = compile_instance(instance, weights)
    layout = layout_of(instance, problem, first)
    if machines is None:
        layout = greedy_layout(problem, layout, gives_up)
    else:
        rows = ints(at for at, machine in enumerate(instance.machines) if machine.id in machines)
        waiting = np.flatnonzero(layout.machine == NONE)
        part = subproblem(problem, layout, rows, waiting)
        layout = part.merge(greedy_layout(part.problem, None, gives_up))
    return checked_plan(instance, problem, layout, weights, **fields)
