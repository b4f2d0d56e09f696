"""An instance compiled so that its running jobs can end."""

from collections.abc import Sequence

import numpy as np

from fragpack.engine.compiling.job_costs import Stages
from fragpack.engine.compiling.problem import (
    changeable_jobs,
    compile_instance,
)
from fragpack.model import Instance, Job, Machine
from fragpack.model.claims import NO_CLAIMS, claims_of
from fragpack.model.schedule import arrival_of, started_at, with_all_arrived
from fragpack_heuristics.arrays import floats, ints, numbered
from fragpack_heuristics.problem import Layout, Problem
from fragpack_heuristics.queueing.closures import Closures
from fragpack_heuristics.queueing.jobs import Lifetimes


def compile_over_time(
    instance: Instance, weights: dict[str, float], live: Stages | None = None, *, timed: bool = True
) -> tuple[Problem, Lifetimes]:
    """The jobs are the batch and then all that run. None may move.

    Whoever runs the clock offers a job only once it has arrived. With `live` stages, it also
    settles the claims. Unless it is `timed`, the clock stands still, and closures are as of now.
    """
    running = [
        job.model_copy(update={"preemptible": False, "withheld": None}) if job.withheld else job
        for job in instance.running
    ]
    machines = [
        each.model_copy(update={"closures": []}) if each.closures and timed else each
        for each in instance.machines
    ]
    changes = {"machines": machines, "running": running}
    arrived = with_all_arrived(instance).model_copy(update=changes)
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
        queue_place=floats(np.inf if j.queue_place is None else j.queue_place for j in jobs),
        closures=_closures(instance.machines if timed else (), jobs),
    )
    staying = problem.jobs.replace(may_move=np.zeros(len(jobs), bool))
    return problem.replace(jobs=staying, max_moves=0), lifetimes


def _closures(machines: Sequence[Machine], jobs: Sequence[Job]) -> Closures:
    rows = [(at, closure) for at, machine in enumerate(machines) for closure in machine.closures]
    name, names = numbered(closure.name for _, closure in rows)
    known = frozenset(names)
    tolerance, tolerated = np.zeros(len(jobs), np.int64), [known]
    if known:
        tolerance, tolerated = numbered(known.intersection(job.tolerations) for job in jobs)
    binds = [[each not in own for each in names] for own in tolerated]
    return Closures(
        machine=ints(at for at, _ in rows),
        begin=floats(closure.span[0] for _, closure in rows),
        end=floats(closure.span[1] for _, closure in rows),
        name=name,
        tolerance=tolerance,
        binds=np.array(binds, bool).reshape(len(tolerated), len(names)),
    )


def plan_layout(instance: Instance, problem: Problem, layout: Layout) -> Layout:
    """A layout over time, whose last jobs are the running ones, as one of the plain `problem`."""
    first = len(layout.machine) - len(instance.running)
    own = {job.id: first + at for at, job in enumerate(instance.running)}
    jobs = ints([*range(len(instance.jobs)), *(own[job.id] for job in changeable_jobs(instance))])
    slots = layout.slots[jobs, : problem.jobs.most_slots]
    return Layout(layout.machine[jobs], np.ascontiguousarray(slots), layout.turn[jobs])
