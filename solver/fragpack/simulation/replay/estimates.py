"""The durations that a method is told, where they are not the true ones."""

import random
from collections.abc import Mapping

from fragpack.formats.validation import validate
from fragpack.model import InputError, Instance
from fragpack.model.errors import near_match
from fragpack.model.fields import Cost, Record
from fragpack.operating.naming import gang_ids
from fragpack.simulation.replay.settings import ReplaySettings


class _Given(Record):
    estimates: dict[str, Cost]


def estimates_for(
    instance: Instance, settings: ReplaySettings, seed: int, given: Mapping[str, float] | None
) -> dict[str, float]:
    """By job id. An error is as likely to halve as to double, and a gang's members share theirs."""
    jobs = (*instance.jobs, *instance.running)
    is_timed = settings.mode == "timed"
    estimates = {job.id: job.estimate for job in jobs if job.estimate and is_timed}
    if error := settings.estimate_error:
        gangs = gang_ids(instance)
        for job in jobs:
            rng = random.Random(f"{seed} {job.group if job.group in gangs else job.id}")
            estimates[job.id] = job.duration * error ** rng.uniform(-1, 1)
    if given is None:
        return estimates
    if settings.mode != "timed":
        raise InputError("replay: estimates take timed mode: in fill mode no job ends")
    told, known = validate(_Given, {"estimates": given}, "replay").estimates, {j.id for j in jobs}
    if unknown := next((name for name in told if name not in known), None):
        raise InputError(f"replay: estimates: unknown job {unknown!r}{near_match(unknown, known)}")
    return estimates | told
