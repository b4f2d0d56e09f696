"""The reservations of old jobs. They follow from the instance alone, whatever the method."""

import math

import numpy as np

from fragpack.engine.compiling.over_time import compile_over_time
from fragpack.engine.naming import JobNames
from fragpack.model import Instance, Reservation
from fragpack.model.ageing import OVERRUN_SHARE, old_jobs
from fragpack.model.schedule import jobs_to_come
from fragpack_heuristics.core import State
from fragpack_heuristics.parameters import QueueParameters
from fragpack_heuristics.queueing.backfill import Backfill
from fragpack_heuristics.queueing.disciplines import OldestFirst


def reservations_of(instance: Instance, weights: dict[str, float]) -> list[Reservation]:
    """Old jobs are served alone, the oldest first. Each finds room now, or as early as can be.

    The instance is `expanded`.
    """
    if not any(job.duration for job in instance.running) or not (old := old_jobs(instance)):
        return []
    ids, to_come = {job.id for job in old}, jobs_to_come(instance)
    gangs = {group.id for group in instance.groups if group.min_placed > 1}
    gangs &= {job.group for job in old}
    jobs = [
        job
        for job in instance.jobs
        if job.id in ids or (job.group in gangs and job.id not in to_come)
    ]
    problem, lifetimes = compile_over_time(instance.model_copy(update={"jobs": jobs}), weights)
    parameters = QueueParameters(overrun_share=OVERRUN_SHARE)
    discipline = OldestFirst(problem, lifetimes, parameters, patience=-math.inf)
    planner = Backfill(discipline, State(problem), lifetimes, parameters)
    planner.decide(np.arange(len(jobs)), instance.now, reserving_all=True)
    names = JobNames(jobs)
    return [
        Reservation.model_validate(
            names.row(job, instance.machines[at].id, slots) | {"start": begin}
        )
        for begin, spots, _ in planner.reservations.values()
        for job, at, slots in spots
        if begin > instance.now
    ]
