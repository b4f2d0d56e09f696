"""The order in which jobs come, and the batches that they come in."""

import random
from collections.abc import Iterator
from functools import partial
from itertools import count

import numpy as np

from fragpack.engine.scheduling.timeline import Batches, batches_by_moment, period_end
from fragpack.model import Group, InputError, Instance, Job
from fragpack.model.fields import MAX_JOBS
from fragpack.model.jobs import GpuSizes
from fragpack.model.schedule import arrival_of
from fragpack.model.variants import first_gpu_size
from fragpack.operating.gpus import gpu_capacity
from fragpack.simulation.replay.settings import ReplaySettings


def arranged(instance: Instance, settings: ReplaySettings, seed: int) -> Instance:
    """The instance with its jobs in the order in which they come."""
    if settings.mode == "timed" and settings.batch_window:
        instance = instance.model_copy(update={"next_batch": instance.now + settings.batch_window})
    if settings.mode == "timed" or settings.batch_window:
        jobs = sorted(instance.jobs, key=lambda job: arrival_of(job, instance))
        return instance.model_copy(update={"jobs": jobs})
    rng = random.Random(seed)
    if settings.shuffle:
        units = _units(instance.jobs)
        rng.shuffle(units)
        instance = instance.model_copy(update={"jobs": [job for unit in units for job in unit]})
    return instance if settings.load is None else _at_load(instance, settings.load, rng)


def batches(instance: Instance, settings: ReplaySettings) -> Batches:
    """Each batch of an arranged instance: when it closes, and the indices of its jobs."""
    if not instance.jobs:
        return []
    start = start_of(instance)
    times = [max(start, arrival_of(job, instance)) for job in instance.jobs]
    if window := settings.batch_window:
        return batches_by_moment([period_end(time, start, window) for time in times])
    if settings.mode == "timed" and settings.batch_size is None:
        return batches_by_moment(times)
    size = settings.batch_size or 1
    cuts = list(range(size, len(times), size))
    return [
        (times[end - 1], np.arange(first, end))
        for first, end in zip([0, *cuts], [*cuts, len(times)], strict=True)
    ]


def start_of(instance: Instance) -> float:
    """When the clock starts. Running jobs tie it to `now`; without any, the first job does."""
    if instance.running or not instance.jobs:
        return instance.now
    return min(arrival_of(job, instance) for job in instance.jobs)


def _units(jobs: list[Job]) -> list[list[Job]]:
    """What is shuffled or drawn as one: a job by itself, or the members of a group."""
    units: dict[str | int, list[Job]] = {}
    for at, job in enumerate(jobs):
        units.setdefault(at if job.group is None else job.group, []).append(job)
    return list(units.values())


def _at_load(instance: Instance, load: float, rng: random.Random) -> Instance:
    """Cut the list, or pad it with draws from itself, so that GPU demand just reaches the load."""
    gpu_size = partial(first_gpu_size, GpuSizes(instance.machines))
    capacity, demand = gpu_capacity(instance), sum(gpu_size(job) for job in instance.jobs)
    if not capacity or not demand:
        raise InputError("load: a share of GPU capacity, so it takes GPUs and jobs that want them")
    missing = load * capacity - sum(gpu_size(job) for job in instance.running)
    if missing / demand * len(instance.jobs) > MAX_JOBS:
        raise InputError(f"load: {load:g} takes more than the limit of {MAX_JOBS:,} jobs")
    jobs, begun = [], {job.group for job in instance.running}
    for job in instance.jobs:
        if missing > 0 or (job.group is not None and job.group in begun):
            jobs.append(job)
            begun.add(job.group)
            missing -= gpu_size(job)
    groups = [group for group in instance.groups if group.id in begun]
    draws = _draws(instance, rng)
    while missing > 0:
        copies, new_groups = next(draws)
        jobs += copies
        groups += new_groups
        missing -= sum(gpu_size(job) for job in copies)
    return instance.replace(jobs=jobs, groups=groups)


def _draws(instance: Instance, rng: random.Random) -> Iterator[tuple[list[Job], list[Group]]]:
    """Copies of random jobs under new ids. A group is copied whole, as a new group."""
    units = _units(instance.jobs)
    groups = {group.id: group for group in instance.groups}
    ids = [*groups, *(job.id for job in (*instance.jobs, *instance.running))]
    mark = "-pad"
    while any(mark in name for name in ids):
        mark += "d"
    for number in count():
        unit, suffix = rng.choice(units), f"{mark}{number}"
        name, new_groups = unit[0].group, []
        if name is not None:
            group, name = groups[name], name + suffix
            changes = {"id": name, "min_placed": min(group.min_placed, len(unit))}
            new_groups.append(group.model_copy(update=changes))
        yield [j.model_copy(update={"id": j.id + suffix, "group": name}) for j in unit], new_groups
