"""Closures, jobs that wait for others, and the method that schedules as Slurm does."""

import random

import pytest

import fragpack
from fragpack import Instance, Placement, Plan
from fragpack.model.options import METHODS
from fragpack.model.schedule import Step
from random_instances import fleet_instance


def machine(name, gpus=4, **fields):
    return {"id": name, "cpu_units": 8, "memory_units": 8, "gpu_slots": [100] * gpus} | fields


def job(name, gpus, duration, **fields):
    return {"id": name, "gpu_units": 100, "gpu_count": gpus, "duration": duration} | fields


def running(name, gpus, duration, host="a", **fields):
    return job(name, gpus, duration, machine=host, slots=list(range(gpus)), **fields)


def after(*names):
    return {"withheld": "it needs their results", "withheld_until": list(names)}


def starts(instance, method):
    return {row.job: row.start for row in fragpack.forecast(instance, method, 0.05).jobs}


CLOSING = machine("a", closures=[{"start": 10, "end": 20, "name": "course"}])


@pytest.mark.parametrize("method", METHODS)
def test_a_job_that_would_run_into_a_closure_waits_for_its_end(method):
    jobs = [job("fits", 1, 10), job("long", 1, 11), job("guest", 1, 15, tolerations=["course"])]
    instance = Instance(machines=[CLOSING], jobs=jobs, now=0)
    assert starts(instance, method) == {"fits": 0, "long": 20, "guest": 0}
    plan = fragpack.solve(instance, method=method, time_limit=1)
    assert [row.job for row in plan.unplaced] == ["long"]
    assert "1 by a closure" in plan.unplaced[0].detail


def test_the_checkers_refuse_a_job_that_runs_into_a_closure():
    instance = Instance(machines=[CLOSING], jobs=[job("j", 1, 5)], now=0)
    placed = [Placement(job="j", machine="a", slots=[0])]
    legal = {
        t
        for t in range(25)
        if not fragpack.check_schedule(instance, [Step(time=t, placements=placed)])
    }
    assert legal == {*range(6), *range(20, 25)}
    [fault] = fragpack.check(instance.replace(now=6), Plan(placements=placed)).violations
    assert fault == "job 'j' on 'a' would run while the machine is closed for 'course' from 10"


@pytest.mark.parametrize(("duration", "is_drained"), [(10, True), (11, False)])
def test_a_move_is_judged_by_the_time_that_the_job_has_left(duration, is_drained):
    runs = [running("r", 1, duration, "b", started=0)]
    instance = Instance(machines=[CLOSING, machine("b")], jobs=[], running=runs, now=5)
    result = fragpack.defrag(instance, drain=["b"], time_limit=1)
    assert bool(result.plan.moves) == is_drained


def test_headroom_counts_a_machine_until_it_closes():
    instance, one = Instance(machines=[CLOSING], jobs=[], now=0), {"gpu_units": 100}
    counts = [fragpack.headroom(instance.replace(now=now), one)[0].count for now in (0, 10, 20)]
    assert counts == [4, 0, 4]


def test_a_closure_ends_after_it_starts():
    with pytest.raises(ValueError, match="end is not after its start"):
        fragpack.Closure(start=3, end=3)


@pytest.mark.parametrize("method", METHODS)
def test_a_job_starts_once_all_that_it_waits_for_have_ended(method):
    wide = job("wide", 1, 7, shapes=[{"machine_count": 2}, {"machine_count": 3}], **after("r"))
    jobs = [job("last", 1, 1, **after("wide", "r")), wide]
    machines = [machine("a"), machine("b")]
    instance = Instance(machines=machines, jobs=jobs, running=[running("r", 1, 5)], now=0)
    rows = fragpack.forecast(instance, method, 0.05).jobs
    assert [(row.start, row.reason, row.waits_for) for row in rows] == [
        (12, "dependency", ["wide"]),
        *[(5, "dependency", ["r"])] * 2,
    ]


def test_the_schedule_checker_holds_a_dependent_job_back():
    jobs = [job("next", 1, 1, **after("r"))]
    instance = Instance(machines=[machine("a")], jobs=jobs, running=[running("r", 1, 5)], now=0)
    placed = [Placement(job="next", machine="a", slots=[3])]
    faults = [fragpack.check_schedule(instance, [Step(time=t, placements=placed)]) for t in (4, 5)]
    assert "is withheld" in faults[0][0] and faults[1] == []


def test_apply_releases_a_job_when_the_last_that_it_waits_for_ends():
    jobs = [job("next", 1, 1, **after("r", "s"))]
    runs = [running("r", 1, 5), running("s", 1, 9, "b")]
    instance = Instance(machines=[machine("a"), machine("b")], jobs=jobs, running=runs, now=0)
    instance = fragpack.apply(instance, None, now=5, drop_finished=True)
    assert instance.jobs[0].withheld_until == ["s"]
    assert fragpack.apply(instance, None, finished=["s"]).jobs[0].withheld is None


def test_an_end_that_is_unknown_is_not_called_never():
    jobs = [job("blocked", 4, 1), job("huge", 5, 1), job("held", 1, 1, withheld="held")]
    jobs += [job("next", 1, 1, **after("endless")), job("orphan", 1, 1, **after("nobody"))]
    instance = Instance(machines=[machine("a")], jobs=jobs, running=[running("endless", 1, 0)])
    rows = {row.job: row for row in fragpack.forecast(instance).jobs}
    assert {name for name, row in rows.items() if row.outlook != "unknown"} == {"huge"}
    assert rows["huge"].outlook == "never"
    assert rows["orphan"].detail == "waits for nobody, whose end is unknown"


def test_slurm_delays_no_job_ahead_where_easy_protects_only_the_first():
    runs = [running("r", 4, 10), running("s", 2, 20, "b")]
    jobs = [job("first", 4, 50), job("second", 4, 5), job("small", 2, 30)]
    instance = Instance(machines=[machine("a"), machine("b")], jobs=jobs, running=runs, now=0)
    assert starts(instance, "slurm") == {"first": 10, "second": 20, "small": 25}
    assert starts(instance, "easy") == {"first": 10, "second": 30, "small": 0}


def test_slurm_holds_a_whole_machine_for_a_job_that_needs_part_of_it():
    jobs = [job("first", 3, 5), job("short", 1, 10), job("long", 1, 11)]
    instance = Instance(machines=[machine("a")], jobs=jobs, running=[running("r", 2, 10)], now=0)
    assert starts(instance, "slurm") == {"first": 10, "short": 0, "long": 10}
    assert starts(instance, "easy")["long"] == 0


def test_slurm_reserves_the_machine_whose_running_jobs_end_first_and_starts_there():
    closed = {"closures": [{"start": 0, "end": 30}]}
    machines = [dict(machine(name)) | closed for name in "ab"]
    runs = [running("r", 4, 20), running("s", 4, 10, "b")]
    instance = Instance(machines=machines, jobs=[job("first", 4, 5)], running=runs, now=0)
    assert [(row.start, row.machine) for row in fragpack.forecast(instance, "slurm").jobs] == [
        (30, "b")
    ]


@pytest.mark.parametrize(("count", "start"), [(20, 2), (21, 2), (22, 10)])
def test_slurm_reserves_for_twenty_tasks_of_an_array(count, start):
    """The last of 22 has come later, and so is no task of it."""
    machines = [machine(f"m{k}") for k in range(21)]
    runs = [running(f"r{k}", 2, 10, f"m{k}") for k in range(21)]
    tasks = [job(f"t{k}", 3, 5, arrival=int(k == 21)) for k in range(count)]
    jobs = [*tasks, job("small", 1, 99, arrival=2)]
    runs = [dict(each) | {"started": 0} for each in runs]
    assert (
        starts(Instance(machines=machines, jobs=jobs, running=runs, now=2), "slurm")["small"]
        == start
    )


@pytest.mark.parametrize("method", ["easy", "slurm"])
def test_a_place_in_the_queue_comes_before_the_arrival(method):
    jobs = [job("old", 4, 1, arrival=0, queue_place=1), job("new", 4, 1, arrival=5, queue_place=0)]
    instance = Instance(machines=[machine("a")], jobs=jobs, now=5)
    assert starts(instance, method) == {"new": 5, "old": 6}


@pytest.mark.parametrize("seed", range(30))
def test_schedules_with_closures_and_dependencies_pass_the_checker(seed):
    rng, instance = random.Random(seed), fleet_instance(seed, machine_count=5)

    def closures():
        begins = rng.sample(range(-2, 30), rng.randrange(3))
        return [{"start": at, "end": at + rng.randint(1, 9)} for at in begins]

    def timed(each, earlier):
        waits = after(rng.choice(earlier).id) if earlier and rng.random() < 0.2 else {}
        return dict(each) | {"duration": rng.randint(1, 9)} | waits

    instance = instance.replace(
        machines=[dict(each) | {"closures": closures()} for each in instance.machines],
        jobs=[timed(each, instance.jobs[:at]) for at, each in enumerate(instance.jobs)],
        running=[timed(each, []) for each in instance.running],
    )
    method = METHODS[seed % len(METHODS)]
    result = fragpack.forecast(instance, method, work_limit=0.01)
    assert fragpack.check_schedule(instance, result.schedule) == []
    assert fragpack.check(instance, fragpack.solve(instance, method=method, work_limit=0.05))
