import pytest

from fragpack.simulation.replay.run import replay
from replay_instances import cluster, job, workload


def timed(instance, method="greedy", **settings):
    return replay(instance, method, mode="timed", **settings)


def starts(result):
    return {row.job: row.start for row in result.jobs}


def three_in_line():
    return cluster(
        [
            job("c", arrival=4, duration=10, deadline=25),
            job("a", arrival=0, duration=10),
            job("b", arrival=2, duration=10, deadline=50),
        ]
    )


def test_jobs_queue_and_the_most_urgent_goes_first():
    result = timed(three_in_line())
    assert starts(result) == {"a": 0, "c": 10, "b": 20}
    assert dict(result.waiting) == {"mean": 8, "p50": 6, "p90": 18, "p99": 18, "max": 18}
    assert (result.longest_queue, result.lateness.max, result.plan) == (2, 0, None)
    assert [(s.time, s.queued) for s in result.samples[-4:]] == [(4, 2), (10, 1), (20, 0), (30, 0)]


def test_with_a_window_jobs_start_only_as_one_ends():
    result = timed(three_in_line(), batch_window=8)
    assert starts(result) == {"a": 0, "c": 16, "b": 32}
    assert result.lateness.max == 1


def test_a_batch_by_count_closes_with_its_last_job():
    jobs = [
        job(name, 10, arrival=time, duration=1) for name, time in zip("abc", (0, 5, 7), strict=True)
    ]
    assert starts(timed(cluster(jobs), batch_size=2)) == {"a": 5, "b": 5, "c": 7}


def test_allocation_is_the_mean_up_to_the_last_arrival():
    jobs = [job("a", 50, arrival=0, duration=5), job("b", 10, arrival=10, duration=1000)]
    assert timed(cluster(jobs)).allocation == 0.25


def test_running_jobs_leave_too_unless_they_have_no_duration():
    running = [
        job("ends", arrival=90, duration=15, machine="m0", slots=[0]),
        job("stays", machine="m0", slots=[1]),
    ]
    jobs = [job("one", arrival=80, duration=1), job("two", gpu_count=2)]
    result = timed(cluster(jobs, slots=[100, 100], running=running, now=100))
    assert starts(result) == {"one": 105, "two": None}
    assert (result.waiting.max, result.rejected) == (25, 1)


def test_a_gang_starts_together():
    jobs = [job("a", arrival=0, duration=9)]
    jobs += [job(f"g{time}", arrival=time, duration=1, group="g") for time in (1, 2)]
    instance = cluster(jobs, slots=[100, 100], groups=[{"id": "g", "min_placed": 2}])
    assert starts(timed(instance)) == {"a": 0, "g1": 9, "g2": 9}


@pytest.mark.parametrize("method", ["greedy", "random", "auto", "lookahead"])
def test_no_machine_is_ever_overfilled_and_every_job_runs(method):
    instance = workload(7)
    result = timed(instance, method, batch_window=10, work_limit=0.01)
    assert (result.placed, result.warnings) == (60, [])
    assert result.longest_queue > 0
    runs = list(zip(instance.jobs, result.jobs, strict=True))
    for _, row in runs:
        beside = [
            j for j, r in runs if r.machine == row.machine and 0 <= row.start - r.start < j.duration
        ]
        assert row.waiting >= 0
        assert sum(j.gpu_size for j in beside) <= 400
        assert sum(j.cpu_units for j in beside) <= 64


def test_a_search_prices_lateness_at_the_time_of_the_batch():
    # At 100 only one of the two fits. A window's delay makes just the cheaper one late.
    jobs = [
        job("first", arrival=0, duration=1),
        job("dear", arrival=100, duration=5, unserved_cost=101),
        job("due", arrival=100, duration=5, unserved_cost=100, deadline=105),
    ]
    instance = cluster(jobs, weights={"unserved": 1, "lateness": 1, "activation": 0})
    assert starts(timed(instance, "cpsat", batch_window=10)) == {
        "first": 0,
        "due": 100,
        "dear": 110,
    }


def two_halves(**pin):
    running = [job(f"r{at}", 50, machine=f"m{at}", slots=[0], **pin) for at in (0, 1)]
    return cluster([job("whole", arrival=1, duration=5)], machines=2, running=running)


@pytest.mark.parametrize(
    ("instance", "budget", "start", "moves"),
    [(two_halves(), 1, 10, 1), (two_halves(), 0, None, 0), (two_halves(movable=False), 1, None, 0)],
)
def test_defragmenting_admits_a_job_within_its_budget(instance, budget, start, moves):
    result = timed(instance, time_limit=10, defrag_every=10, defrag_moves=budget)
    assert (starts(result)["whole"], result.moves) == (start, moves)


def test_no_job_starts_before_now_while_others_run():
    running = [job("old", 10, machine="m0", slots=[0], arrival=0, started=60, duration=50)]
    jobs = [job("early", 10, arrival=20, duration=1), job("whole", arrival=30, duration=1)]
    assert starts(timed(cluster(jobs, running=running, now=100))) == {"early": 100, "whole": 110}
    assert starts(timed(cluster(jobs, now=100))) == {"early": 20, "whole": 30}


def test_a_gang_counts_as_one_job():
    jobs = [job("a", duration=12), job("g", duration=1, machine_count=3)]
    result = timed(cluster(jobs, machines=3))
    assert (result.arrived, result.placed, result.longest_queue, len(result.jobs)) == (2, 2, 1, 4)
    assert (result.waiting.mean, result.waiting_by_gpu, result.gang_waiting.mean) == (6, 9, 12)
    assert [(row.size, row.jobs) for row in result.sizes] == [("1 GPU", 1), ("gang on 3 GPUs", 1)]


def test_jobs_without_times_get_a_warning():
    assert timed(cluster([job("a")])).warnings == [
        "no job has an arrival time, so all come at once",
        "no job has a duration, so none leaves",
    ]
