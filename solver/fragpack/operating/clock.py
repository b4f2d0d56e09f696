"""Moving an instance's clock on to the next batch."""

import math
from numbers import Real
from typing import Any, TypeVar

from fragpack.formats.tables.units import GivenTime, time_of
from fragpack.model import InputError, Instance, Job
from fragpack.model.phrases import Phrases
from fragpack.model.schedule import at_time
from fragpack.model.units import is_date

_Job = TypeVar("_Job", bound=Job)


def with_clock_moved(instance: Instance, now: Any) -> tuple[Instance, Instance]:
    """The instance at the time of its plan, and at the new time."""
    if now is None:
        return instance, instance
    given = GivenTime(float(now)) if isinstance(now, Real) else time_of("now", now, instance.units)
    moment, was_dated = given.time, _is_date(instance.now, instance)
    if was_dated and given.is_length and not _is_date(moment, instance):
        moment += instance.now
    phrases = Phrases(instance.units, instance.now)
    if -math.inf < moment < instance.now:
        new, old = phrases.stamps(moment, instance.now)
        raise InputError(f"now: {new} is before the instance's now ({old})")
    if not instance.states_now and (given.is_date or _is_date(moment, instance)):
        instance = _dated(instance, moment)
    elif _is_date(moment, instance) and not was_dated and (instance.jobs or instance.running):
        new, old = phrases.stamps(moment, instance.now)
        raise InputError(
            f"now: {new} is a date, but the instance's now is {old}, so nothing tells how much "
            "time has passed; give a length of time, or import with a date as now"
        )
    return instance, at_time(instance, moment)


def _is_date(time: float, instance: Instance) -> bool:
    return is_date(time * float(instance.units.size("time") or 0))


def _dated(instance: Instance, now: float) -> Instance:
    """The first date starts the clock, or the jobs would have been there since 1970."""

    def undated(job: Job) -> dict[str, float]:
        keys = ("arrival", "started", "reported_start", "deadline")
        times = {key: getattr(job, key, None) for key in keys}
        return {key: t for key, t in times.items() if t is not None and not _is_date(t, instance)}

    def shifted(job: _Job) -> _Job:
        changes = {key: time + start for key, time in undated(job).items()}
        return job.model_copy(update=changes) if changes else job

    # Every job is taken to have arrived.
    start = now - max([0, *(undated(job).get("arrival", 0) for job in instance.jobs)])
    jobs, running = list(map(shifted, instance.jobs)), list(map(shifted, instance.running))
    return at_time(instance, now).model_copy(update={"jobs": jobs, "running": running})
