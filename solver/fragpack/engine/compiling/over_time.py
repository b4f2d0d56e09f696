"""An instance compiled so that its running jobs can end."""

from dataclasses import replace

import numpy as np

from fragpack.engine.compiling.problem import changeable_jobs, compile_instance
from fragpack.engine.compiling.tables import floats, ints
from fragpack.model import Instance
from fragpack.model.schedule import arrival_of, started_at
from fragpack_heuristics.problem import Layout, Problem
from fragpack_heuristics.queueing.lifetimes import Lifetimes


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
        latest_start=floats(
            np.inf if j.deadline is None else j.deadline - j.duration for j in jobs
        ),
        rank=floats(job.rank for job in jobs),
        priority=floats(job.priority for job in jobs),
    )
    return replace(problem, may_move=np.zeros_like(problem.may_move), max_moves=0), lifetimes


def plan_layout(instance: Instance, problem: Problem, layout: Layout) -> Layout:
    """A layout over time, whose last jobs are the running ones, as one of the plain `problem`."""
    first = len(layout.machine) - len(instance.running)
    own = {job.id: first + at for at, job in enumerate(instance.running)}
    jobs = ints([*range(len(instance.jobs)), *(own[job.id] for job in changeable_jobs(instance))])
    slots = layout.slots[jobs, : problem.home_slots.shape[1]]
    return Layout(layout.machine[jobs], np.ascontiguousarray(slots), layout.turn[jobs])
