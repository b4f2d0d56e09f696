"""An instance compiled so that its running jobs can end."""

from dataclasses import replace

import numpy as np

from fragpack.engine.compiling.problem import compile_instance
from fragpack.engine.compiling.tables import floats
from fragpack.model import Instance
from fragpack.model.schedule import arrival_of, started_at
from fragpack_heuristics.lifetimes import Lifetimes
from fragpack_heuristics.problem import Problem


def compile_over_time(instance: Instance, weights: dict[str, float]) -> tuple[Problem, Lifetimes]:
    """The jobs are the batch and then all that run. None may move."""
    # Only a job that a plan may change is a job of the problem, so each is said to be movable.
    running = [
        job.model_copy(
            update={
                "movable": True,
                "preemptible": job.preemptible and not job.withheld,
                "withheld": None,
            }
        )
        for job in instance.running
    ]
    problem = compile_instance(
        instance.model_copy(update={"running": running, "max_moves": None}), weights
    )
    jobs = (*instance.jobs, *running)
    starts = floats(started_at(job, instance) for job in running)
    lifetimes = Lifetimes(
        arrival=floats(arrival_of(job, instance) for job in jobs),
        duration=floats(job.duration or np.inf for job in jobs),
        start=np.append(np.full(len(instance.jobs), np.nan), starts),
        rank=floats(job.rank for job in jobs),
        priority=floats(job.priority for job in jobs),
    )
    return replace(problem, may_move=np.zeros_like(problem.may_move), max_moves=0), lifetimes
