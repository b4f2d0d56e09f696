"""An instance compiled so that its running jobs can end."""

import numpy as np

from fragpack.engine.compiling.job_costs import Stages
from fragpack.engine.compiling.problem import (
    changeable_jobs,
    compile_instance,
)
from fragpack.model import Instance
from fragpack.model.claims import NO_CLAIMS, claims_of
from fragpack.model.schedule import arrival_of, started_at, with_all_arrived
from fragpack_heuristics.arrays import floats, ints
from fragpack_heuristics.problem import Layout, Problem
from fragpack_heuristics.queueing.jobs import Lifetimes


def compile_over_time(
    instance: Instance, weights: dict[str, float], live: Stages | None = None
) -> tuple[Problem, Lifetimes]:
    """The jobs are the batch and then all that run. None may move.

    Whoever runs the clock offers a job only once it has arrived. With `live` stages, it also
    settles the claims.
    """
    running = [
        job.model_copy(update={"preemptible": False, "withheld": None}) if job.withheld else job
        for job in instance.running
    ]
    arrived = with_all_arrived(instance).model_copy(update={"running": running})
    claims = NO_CLAIMS if live else claims_of(instance)
    problem = compile_instance(arrived, weights, all_running=True, claims=claims, stages=live)
    jobs = (*instance.jobs, *running)
    starts = floats(started_at(job, instance) for job in running)
    entitled = floats(map(claims.is_entitled, jobs)) if claims.entitled else 0.0
    lifetimes = Lifetimes(
        arrival=floats(arrival_of(job, instance) for job in jobs),
        duration=floats(job.duration or np.inf for job in jobs),
        start=np.append(np.full(len(instance.jobs), np.nan), starts),
        latest_start=floats(
            np.inf if j.deadline is None else j.deadline - j.duration for j in jobs
        ),
        rank=(np.unique(problem.jobs.rank, return_inverse=True)[1] + entitled * len(jobs)).astype(
            float
        ),
        priority=floats(job.priority for job in jobs),
    )
    staying = problem.jobs.replace(may_move=np.zeros(len(jobs), bool))
    return problem.replace(jobs=staying, max_moves=0), lifetimes


def plan_layout(instance: Instance, problem: Problem, layout: Layout) -> Layout:
    """A layout over time, whose last jobs are the running ones, as one of the plain `problem`."""
    first = len(layout.machine) - len(instance.running)
    own = {job.id: first + at for at, job in enumerate(instance.running)}
    jobs = ints([*range(len(instance.jobs)), *(own[job.id] for job in changeable_jobs(instance))])
    slots = layout.slots[jobs, : problem.jobs.most_slots]
    return Layout(layout.machine[jobs], np.ascontiguousarray(slots), layout.turn[jobs])
