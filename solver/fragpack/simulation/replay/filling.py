"""Fill mode: jobs come and stay, and all batches make one plan."""

from collections.abc import Callable
from typing import Any

import numpy as np

from fragpack.engine.compiling import compile_instance
from fragpack.engine.compiling.over_time import plan_layout
from fragpack.engine.solving.plans import checked_plan
from fragpack.model import Instance, Plan
from fragpack.scheduling.live import LiveCluster
from fragpack.scheduling.placing import Placing
from fragpack.scheduling.timeline import Batches
from fragpack_heuristics.arrays import Ints
from fragpack_heuristics.tidying import tidied


def fill(placing: Placing, batches: Batches, observe: Callable[[float, Ints], object]) -> None:
    """Each job gets one chance. A gang's comes once enough members have."""
    live, now = placing.live, placing.live.instance.now
    held = np.zeros(0, np.int64)
    for _, batch in batches:
        if placing.halted():
            return
        live.receive(batch)
        waiting = np.concatenate([held, batch]) if len(held) else batch
        jobs = live.ready(waiting)
        held = waiting[:0] if len(jobs) == len(waiting) else np.setdiff1d(waiting, jobs)
        if len(jobs):
            placing.place(jobs, now)
            live.settle(jobs, now)
        observe(now, held)


def whole_plan(instance: Instance, live: LiveCluster, **fields: Any) -> Plan:
    """All batches as one checked plan, without the evictions that later ones made needless."""
    problem = compile_instance(instance, live.weights)
    layout = tidied(problem, plan_layout(instance, problem, live.state.layout()))
    return checked_plan(instance, problem, layout, live.weights, **fields)
