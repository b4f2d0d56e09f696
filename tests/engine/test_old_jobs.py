"""A job that waits costs more and more, and once it is old, room is reserved for it."""

from random import Random

import pytest

import fragpack
from fragpack import Instance, Placement, Plan, Reservation, check, solve
from fragpack.model.options import BASELINES, METHODS
from fragpack.model.room import Room
from small_cases import job, machine

RESERVED = Reservation(job="wide", machine="a", slots=[0, 1], start=130)


def queue(*others, **settings):
    """One of two GPUs is taken until 130, and `wide` has wanted both since 0."""
    running = [job("busy", 100, machine="a", slots=[0], started=90, duration=40)]
    jobs = [job("wide", 100, gpu_count=2, arrival=0, duration=50), *others]
    return Instance(
        **{"machines": [machine("a")], "running": running, "jobs": jobs, "now": 100} | settings
    )


def placed(plan):
    return {row.job for row in plan.placements}


@pytest.mark.parametrize("method", METHODS)
def test_all_methods_but_the_baselines_keep_the_same_reservation(method):
    instance = queue(job("long", 100, duration=31))
    plan = solve(instance, method, work_limit=0.05)
    assert check(instance, plan) and plan.patience == pytest.approx(0.8 * 40)
    if method in BASELINES:
        assert (placed(plan), plan.reservations) == ({"long"}, [])
    else:
        assert (placed(plan), plan.reservations) == (set(), [RESERVED])
        assert plan.unplaced[1].reason == "reserved"


@pytest.mark.parametrize(
    ("other", "starts"),
    [
        (job("ends-in-time", 100, duration=30), True),
        (job("never-ends", 100), False),
        (job("outranks", 100, rank=1), True),
        (job("beside", 0, cpu_units=14), True),
    ],
)
@pytest.mark.parametrize("method", ["greedy", "auto", "cpsat"])
def test_who_may_use_reserved_room(other, starts, method):
    assert bool(solve(queue(other), method, work_limit=0.2).placements) == starts


def test_long_jobs_share_what_is_spare():
    small = job("small", 0, cpu_units=5, count=3)
    instance = queue(
        small,
        running=[job("busy", 100, cpu_units=1, machine="a", slots=[0], started=90, duration=40)],
    )
    plan = solve(instance, work_limit=0.2)
    assert (len(plan.placements), plan.status) == (2, "optimal")


def test_a_reservation_holds_its_quota_too():
    wide, other = job("wide", 100, gpu_count=2, arrival=0, quotas="q"), job("o", 100, quotas="q")
    instance = queue().replace(
        machines=[machine("a"), machine("b", [100])],
        jobs=[wide, other],
        quotas=[{"id": "q", "gpu_units": 200}],
    )
    assert [row.reason for row in solve(instance, "greedy").unplaced][1:] == ["reserved"]


def test_the_checker_holds_a_plan_to_its_reservations():
    instance, spot = queue(job("long", 100)), Placement(job="long", machine="a", slots=[1])
    plan = Plan(placements=[spot], unplaced=[{"job": "wide"}])
    assert check(instance, plan)
    [fault] = check(instance, plan.model_copy(update={"reservations": [RESERVED]})).violations
    assert fault.startswith("job 'long' on 'a' would delay 'wide'")
    young = plan.model_copy(update={"reservations": [RESERVED], "patience": 101})
    assert "is for no old job" in check(instance, young).violations[0]


@pytest.mark.parametrize(
    "settings",
    [
        {"patience": False},
        {"patience": 101},
        {"running": [job("busy", 100, machine="a", slots=[0])]},
    ],
)
def test_no_room_is_reserved_for_a_young_job_or_behind_one_that_never_ends(settings):
    plan = solve(queue(job("long", 100), **settings), "greedy")
    assert (placed(plan), plan.reservations) == ({"long"}, [])


@pytest.mark.parametrize("method", ["greedy", "auto"])
def test_of_two_like_jobs_the_older_starts(method):
    jobs = [job("new", 100, arrival=7200), job("old", 100, arrival=0)]
    instance = Instance(machines=[machine("a", [100])], jobs=jobs, now=7200, units={"time": "s"})
    plan = solve(instance, method, work_limit=0.1)
    assert (placed(plan), plan.patience) == ({"old"}, 3600)


def test_the_cost_of_waiting():
    def unserved(wait=100, patience=50, **fields):
        waiting = job("j", 100, arrival=-wait, **fields)
        return solve(
            Instance(machines=[], jobs=[waiting], now=0, patience=patience)
        ).objective.unserved

    assert [unserved(0), unserved(), unserved(duration=40)] == [100, 1900, 2700]
    assert [unserved(patience=False), unserved(patience=None), unserved(unserved_cost=7)] == [
        100,
        100,
        7,
    ]


def test_a_plan_that_records_no_patience_is_checked_without():
    instance = queue()
    plan = solve(instance.replace(patience=False), "greedy")
    assert plan.patience is None and check(instance, plan).objective == plan.objective


def test_a_baseline_that_takes_reserved_room_is_not_the_best():
    rows = fragpack.compare(queue(job("long", 100)), ["first-fit", "auto"], work_limit=0.1).rows
    assert [(row.best, row.gap) for row in rows] == [(False, None), (True, 0)]


def test_a_gang_gets_one_reservation_over_its_machines():
    running = [
        job(f"r{n}", 100, machine=f"m-{n}", slots=[0], started=0, duration=10 + n) for n in range(3)
    ]
    gang = job("g", 100, gpu_count=2, machine_count=2, arrival=-99)
    instance = Instance(
        machines=[machine("m", count=3)],
        running=running,
        jobs=[gang, job("l", 100, count=3)],
        now=0,
    )
    plan = solve(instance, work_limit=0.2)
    assert {(row.machine, row.start) for row in plan.reservations} == {("m-0", 11), ("m-1", 11)}
    assert [row.machine for row in plan.placements] == ["m-2"]


@pytest.mark.parametrize("seed", range(15))
def test_a_reserved_job_has_its_room_when_the_time_comes(seed):
    rng = Random(seed)

    def draw(name, **fields):
        units, count = rng.choice([(30, 1), (50, 1), (100, 1), (100, 2), (100, 4), (0, 0)])
        amounts = {"gpu_count": count, "cpu_units": rng.randint(1, 7)}
        return job(name, units, duration=rng.randint(1, 30), **amounts, **fields)

    empty = Instance(
        machines=[machine("m", [100] * 4, count=4)], jobs=[draw(f"r{n}") for n in range(9)], now=0
    )
    old = [
        job(f"old{n}", 100, gpu_count=rng.randint(2, 4), arrival=-50 - n, duration=9)
        for n in range(3)
    ]
    new = [fragpack.Job(**each) for each in (*old, *(draw(f"j{n}") for n in range(12)))]
    instance = fragpack.apply(empty, solve(empty, "random", seed=seed), jobs=new)
    plan = solve(instance, work_limit=0.1)
    first = min(plan.reservations, key=lambda row: row.start, default=None)
    if first and first.job not in placed(plan):
        then = fragpack.apply(instance, plan, now=first.start, drop_finished=True)
        room = Room.of(next(each for each in then.machines if each.id == first.machine))
        for running in then.running:
            if running.machine == first.machine:
                room.take(running, running.slots, running.starts)
        assert room.gpu_slots.count(100) >= len(first.slots) and room.cpu_units >= 2
    assert plan.reservations or {each["id"] for each in old} & placed(plan)
