"""What a timed replay says was lost, how many jobs start in time, and how true it is."""

import pytest

import fragpack
from fragpack import Instance


def machine(name, gpus, **fields):
    return {"id": name, "cpu_units": 8, "memory_units": 8, "gpu_slots": [100] * gpus} | fields


def job(name, gpus, arrival, duration, **fields):
    times = {"arrival": arrival, "duration": duration}
    return {"id": name, "gpu_units": 100, "gpu_count": gpus} | times | fields


def replayed(machines, jobs, method="first-fit", wait=None, **fields):
    """The last arrival, at 10, ends the period."""
    jobs = [*jobs, {"id": "last", "arrival": 10, "duration": 1}]
    instance = Instance(machines=machines, jobs=jobs, **fields)
    return fragpack.replay(instance, method, mode="timed", wait=wait)


FIRST = job("first", 3, 0, 20, cpu_units=6, quotas=["team"])
CAUSES = {
    "no_queue": [],
    "unsuited": [job("j", 1, 0, 1, gpu_type="other")],
    "fragments": [job("j", 2, 0, 1)],
    "cpu_or_memory": [job("j", 1, 0, 1, cpu_units=3)],
    "quota": [job("j", 1, 0, 1, quotas=["team"])],
    "gang": [job("j", 1, 0, 1, machine_count=2)],
    "kept": [job("wide", 4, 0, 1), job("j", 1, 0, 99)],
}


@pytest.mark.parametrize("cause", CAUSES)
def test_an_idle_gpu_has_the_cause_of_the_job_that_comes_nearest(cause):
    quotas = [{"id": "team", "gpu_units": 300}]
    result = replayed([machine("m", 4)], [FIRST, *CAUSES[cause]], "easy", quotas=quotas)
    assert [(row.cause, row.gpus, row.share) for row in result.idle] == [(cause, 1, 0.25)]
    assert result.allocation == 0.75


def test_idle_gpus_are_counted_in_hours_and_money():
    units = {"time": "hour", "currency": "USD", "period": "hour"}
    jobs = [job("a", 3, 0, 6), job("b", 2, 4, 10)]
    result = replayed([machine("m", 4, price=8)], jobs, units=units)
    found = {row.cause: (row.gpu_hours, row.money) for row in result.idle}
    assert found == {"no_queue": pytest.approx((12, 24)), "fragments": pytest.approx((2, 4))}


def test_the_share_in_time_is_by_jobs_and_by_gpus_and_a_rejected_job_is_late():
    jobs = [job("a", 3, 0, 6), job("b", 2, 0, 1), job("huge", 5, 0, 1)]
    result = replayed([machine("m", 4)], jobs, wait=5)
    assert dict(result.in_time) == {"jobs": 2 / 4, "gpus": 3 / 10}
    assert replayed([machine("m", 4)], jobs, wait=6).in_time.jobs == 3 / 4


def test_a_replay_says_how_close_it_comes_to_the_real_starts():
    jobs = [job("a", 4, 0, 6, reported_start=1), job("b", 4, 0, 1, reported_start=9)]
    found = replayed([machine("m", 4)], jobs).likeness
    assert (found.jobs, found.waiting.mean, found.reported_waiting.mean) == (2, 3, 5)
    assert found.difference.max == 3


def test_a_method_is_told_a_jobs_estimate():
    def start_of_short(**fields):
        jobs = [job("a", 3, 0, 6), job("wide", 4, 0, 1), job("short", 1, 0, 2, **fields)]
        rows = replayed([machine("m", 4)], jobs, "easy").jobs
        return next(row.start for row in rows if row.job == "short")

    assert (start_of_short(), start_of_short(estimate=8)) == (0, 7)
