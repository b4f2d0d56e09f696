"""Schedules that can be argued by hand."""

import pytest

import fragpack
from random_instances import fleet_instance
from replay_instances import cluster, job, with_times

RESERVING = ["horizon", "easy"]


def starts(instance, method="horizon", **settings):
    result = fragpack.replay(instance, method, mode="timed", **settings)
    return {row.job: row.start for row in result.jobs}


def runs(name, slots, duration, machine="m0", **fields):
    return job(
        name, gpu_count=len(slots), machine=machine, slots=slots, duration=duration, **fields
    )


def stream(**wide):
    """Each small job starts before the last one ends, so the two GPUs are never both free."""
    small = [job(f"s{at}", arrival=500 * at, duration=1000) for at in range(120)]
    return cluster([*small, job("wide", gpu_count=2, arrival=1, **wide)], slots=[100, 100])


def test_without_a_reservation_a_wide_job_waits_for_the_whole_stream():
    instance = stream(duration=1000, priority=1e9)
    assert starts(instance.replace(patience=False), "greedy")["wide"] == 60_500
    assert starts(instance, "best-fit")["wide"] == 60_500


@pytest.mark.parametrize("method", ["greedy", "auto", "lookahead"])
def test_a_wide_job_gets_its_turn_once_it_is_old(method):
    """It is old from 2,001. The job that starts at 2,000 is the last one in its way."""
    result = fragpack.replay(
        stream(duration=1000).replace(patience=2000), method, mode="timed", work_limit=0.01
    )
    assert {row.job: row.start for row in result.jobs}["wide"] == 3000


@pytest.mark.parametrize("method", RESERVING)
@pytest.mark.parametrize("duration", [10, 1000, 1e6, 0])
def test_a_wide_job_starts_as_the_first_small_one_ends(method, duration):
    assert starts(stream(duration=duration), method)["wide"] == 1000


def test_a_long_job_that_is_never_first_in_line_starts_once_it_is_overdue():
    # The small jobs come faster than they are served, so some are always ahead of it.
    small = [job(f"s{at}", arrival=at * 4 // 10, duration=1) for at in range(400)]
    instance = cluster([*small, job("wide", gpu_count=2, duration=1e6)], slots=[100, 100])
    assert starts(instance)["wide"] == 33


@pytest.mark.parametrize("method", RESERVING)
@pytest.mark.parametrize(("duration", "start"), [(98, 2), (98.01, 600)])
def test_a_backfill_must_end_by_the_reservation(method, duration, start):
    jobs = [
        job("wide", gpu_count=2, arrival=1, duration=500),
        job("small", arrival=2, duration=duration),
    ]
    instance = cluster(jobs, slots=[100, 100], running=[runs("r", [0], 100)])
    assert starts(instance, method) == {"wide": 100, "small": start}


@pytest.mark.parametrize("method", RESERVING)
@pytest.mark.parametrize("busy", [[0, 1, 2], [1, 2, 3]])
def test_a_long_job_may_take_what_the_reservation_does_not_need(method, busy):
    jobs = [job("pair", gpu_count=2, duration=10), job("long", arrival=1, duration=1e6)]
    instance = cluster(jobs, slots=[100] * 4, running=[runs("r", busy, 100)])
    assert starts(instance, method) == {"pair": 100, "long": 1}


@pytest.mark.parametrize("method", RESERVING)
def test_a_gang_reserves_the_rack_that_empties_first(method):
    machines = [
        {"id": f"m{at}", "cpu_units": 1, "memory_units": 1, "gpu_slots": [100]}
        | {"labels": {"rack": rack}}
        for at, rack in enumerate("aabb")
    ]
    instance = fragpack.Instance(
        machines=machines,
        running=[runs("ra", [0], 300, "m0"), runs("rb", [0], 100, "m2")],
        jobs=[
            job("g", machine_count=2, same_label="rack", duration=50),
            job("x", count=2, arrival=1, duration=1000),
        ],
    )
    assert starts(instance, method) == {"g-0": 100, "g-1": 100, "x-0": 1, "x-1": 150}


@pytest.mark.parametrize("method", RESERVING)
@pytest.mark.parametrize("spare", ["m1", "m2"])
def test_of_two_idle_machines_that_are_alike_only_one_is_reserved(method, spare):
    jobs = [
        job("g", machine_count=2, same_label="rack", duration=50),
        job("long", arrival=1, duration=1000),
    ]
    instance = cluster(jobs, 3, running=[runs("r", [0], 100)])
    for machine in instance.machines:
        machine.labels["rack"] = "b" if machine.id == spare else "a"
    assert starts(instance, method) == {"g-0": 100, "g-1": 100, "long": 1}


@pytest.mark.parametrize("method", RESERVING)
def test_later_jobs_never_delay_the_first_reservation(method):
    plain = {"rank": 0, "preemptible": False, "priority": 1, "deadline": None, "group": None}
    first = job("wide", gpu_count=2, machine_count=2, duration=99, quotas="q1", arrival=0)
    waited = 0
    for seed in range(20):
        busy = with_times(fleet_instance(seed, whole=seed % 2, machine_count=8), seed)
        running = [j.model_copy(update=plain) for j in busy.running]
        later = [j.model_copy(update=plain | {"arrival": 1 + j.arrival}) for j in busy.jobs]
        alone = busy.replace(jobs=[first], running=running, groups=[], weights={})
        if start := starts(alone, method)["wide-0"]:
            assert starts(alone.replace(jobs=[*alone.jobs, *later]), method)["wide-0"] == start
            waited += 1
    assert waited > 3


@pytest.mark.parametrize("method", RESERVING)
def test_a_reservation_keeps_quota_as_well_as_machines(method):
    team = {"quotas": "team"}
    jobs = [
        job("pair", gpu_count=2, duration=10, **team),
        job("same", arrival=1, duration=500, **team),
        job("other", arrival=1, duration=500),
    ]
    running, quotas = [runs("r", [0], 100, **team)], [{"id": "team", "gpu_units": 200}]
    instance = cluster(jobs, 2, [100] * 4, running=running, quotas=quotas)
    assert starts(instance, method) == {"pair": 100, "same": 110, "other": 1}


@pytest.mark.parametrize("method", RESERVING)
def test_only_a_higher_rank_may_delay_a_reservation(method):
    jobs = [job("wide", gpu_count=2, duration=5), job("urgent", arrival=1, duration=500, rank=1)]
    instance = cluster(jobs, slots=[100, 100], running=[runs("r", [0], 100)])
    assert starts(instance, method) == {"urgent": 1, "wide": 501}


def test_a_reservation_counts_on_evictions_and_makes_them_only_when_it_starts():
    running = [runs("spot", [0], 1000, preemptible=True), runs("firm", [1], 100)]
    jobs = [job("wide", gpu_count=3, duration=10, rank=1), job("low", duration=200)]
    instance = cluster(jobs, slots=[100] * 3, running=running)
    assert starts(instance) == {"wide": 100, "low": 110, "spot": 110}


@pytest.mark.parametrize("method", RESERVING)
def test_nothing_is_kept_for_a_job_that_can_never_start(method):
    jobs = [job("wide", gpu_count=2, duration=1), job("small", arrival=1, duration=9)]
    instance = cluster(jobs, slots=[100, 100], running=[runs("for-good", [0], 0)])
    assert starts(instance, method) == {"wide": None, "small": 1}


@pytest.mark.parametrize(
    ("method", "order"),
    [
        ("easy", "dear due long short"),
        ("shortest-first", "short due dear long"),
        ("horizon", "due dear short long"),
    ],
)
def test_the_order_of_each_method(method, order):
    jobs = [
        job("long", duration=90),
        job("short", duration=10),
        job("dear", duration=50, priority=10),
        job("due", duration=20, deadline=30),
    ]
    started = starts(cluster(jobs), method)
    assert sorted(started, key=started.get) == order.split()


def test_a_job_that_overruns_its_estimate_keeps_its_machine():
    jobs = [
        job("wide", gpu_count=2, arrival=1, duration=5),
        job("liar", arrival=2, duration=300),
    ]
    instance = cluster(jobs, slots=[100, 100], running=[runs("r", [0], 100)])
    assert starts(instance) == {"wide": 100, "liar": 105}
    assert starts(instance, estimates={"liar": 50}) == {"wide": 302, "liar": 2}


def test_a_reservation_moves_up_when_a_job_ends_early():
    jobs = [job("wide", gpu_count=3, duration=5), job("small", arrival=60, duration=100)]
    running = [runs("early", [0], 50), runs("r", [1], 100)]
    instance = cluster(jobs, slots=[100] * 3, running=running)
    assert starts(instance, estimates={"early": 1000}) == {"wide": 100, "small": 105}


def test_for_one_instant_the_plan_has_what_starts_now():
    jobs = [
        job("wide", gpu_count=3, duration=500, priority=10),
        job("fits", duration=100),
        job("too-long", duration=101),
    ]
    instance = cluster(jobs, slots=[100] * 3, running=[runs("r", [0], 100)])
    plan = fragpack.solve(instance, "horizon")
    assert fragpack.check(instance, plan)
    assert ([row.job for row in plan.placements], plan.found_by) == (["fits"], "horizon")
    held = plan.unplaced[1]
    assert (held.job, held.reason) == ("too-long", "reserved")
    assert held.detail.endswith("'wide' from 100")
    explained = fragpack.explain(instance, plan, "too-long")
    assert (explained.reason, explained.forecast.start) == ("reserved", 600)
