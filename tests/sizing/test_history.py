"""Sizing for jobs that come and go."""

import itertools
import random
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

import fragpack
from fragpack import InputError, Instance
from fragpack.report.content.sizing import growth_listing
from fragpack.sizing.growth import Growth


def kind(name, gpus, price, **fields):
    return {"id": name, "cpu_units": 8 * gpus, "memory_units": 8, "gpu_slots": [100] * gpus} | {
        "price": price,
        **fields,
    }


def job(name, gpus, arrival, duration, **fields):
    times = {"arrival": arrival, "duration": duration}
    return {"id": name, "gpu_units": 100, "gpu_count": gpus} | times | fields


def history(jobs, machines=(), **fields):
    return Instance(machines=list(machines), jobs=jobs, **fields)


def sized(instance, kinds, *target, **settings):
    with ThreadPoolExecutor(1) as pool:
        return fragpack.size_for_waits(instance, kinds, *target, executor=pool, **settings)


# Four jobs come at the top of each of five hours, and each takes ten minutes.
BURSTS = history([job(f"j{h}-{n}", 1, 60 * h, 10) for h in range(5) for n in range(4)])
ONE = [kind("one", 1, 10)]


@pytest.mark.parametrize(
    ("wait", "share", "count"), [(0, 1, 4), (0, 0.75, 3), (10, 1, 2), (29, 1, 2), (30, 1, 1)]
)
def test_a_longer_wait_or_a_smaller_share_needs_fewer_machines(wait, share, count):
    result = sized(BURSTS, ONE, wait, share)
    assert (result.buy, result.cost) == ({"one": count}, 10 * count)
    replay = fragpack.replay(result.instance, result.method, mode="timed", wait=wait)
    assert result.share == replay.in_time.jobs >= share and not replay.rejected


def test_owned_machines_count_and_local_processes_give_the_same():
    owned = BURSTS.replace(machines=[kind("one-0", 1, None)])
    result = fragpack.size_for_waits(owned, ONE, 0, 1, processes=1)
    assert result.buy == {"one": 3} == sized(owned, ONE, 0, 1).buy
    assert [each.id for each in result.instance.machines] == [f"one-{n}" for n in range(4)]


def test_by_gpus_a_large_job_does_not_pay_for_the_share():
    small = [job(f"s{n}", 1, 10 * n, 8) for n in range(9)]
    jobs, kinds = history([*small, job("large", 4, 5, 1)]), [kind("four", 4, 1)]
    assert sized(jobs, kinds, 0, 0.9).buy == {"four": 1}
    assert sized(jobs, kinds, 0, 0.9, by="gpus").buy == {"four": 2}


def test_a_rare_job_gets_the_kind_that_it_needs_and_the_rest_the_cheap_one():
    kinds = [kind("cheap", 1, 1, gpu_type="T4"), kind("dear", 1, 50, gpu_type="H100")]
    gang = job("gang", 1, 400, 5, gpu_type="H100", machine_count=2)
    result = sized(BURSTS.replace(jobs=[*BURSTS.jobs, gang]), kinds, 0, 1)
    assert result.buy == {"cheap": 2, "dear": 2}
    assert 100 <= result.lower_bound <= result.cost


def test_a_target_that_is_out_of_reach_is_said_to_be_missed():
    instance = BURSTS.replace(jobs=[*BURSTS.jobs, job("huge", 9, 0, 1)])
    result = sized(instance, ONE, 30, 0.9)
    assert (result.status, result.buy) == ("missed", {"one": 1})
    assert [(row.job, row.reason) for row in result.unplaced] == [("huge", "no_kind")]
    few = sized(BURSTS, [kind("one", 1, 10, most=2)], 0, 1)
    assert (few.status, few.buy, few.share) == ("missed", {"one": 2}, 0.5)


def test_a_stop_keeps_the_best_purchase_so_far():
    cancel = threading.Event()

    def stop_once_one_is_enough(_, cost):
        if cost is not None:
            cancel.set()

    result = sized(BURSTS, ONE, 30, 1, cancel=cancel, on_progress=stop_once_one_is_enough)
    assert result.stop_reason == "cancelled" and result.share == 1 and result.warnings


def random_history(rng):
    def one(n):
        rules = rng.choice([{}, {}, {"gpu_type": "A"}, {"machine_count": 2}, {"cpu_units": 7}])
        if rng.random() < 0.15:
            rules = {"shapes": [{"gpu_count": 2}, {"gpu_count": 1, "machine_count": 2}]}
        return job(f"j{n}", rng.choice([1, 1, 2]), rng.randrange(12), rng.randint(1, 9), **rules)

    owned = [kind("old", 1, None, gpu_type="B")] * rng.randrange(2)
    return history(list(map(one, range(rng.randint(3, 9)))), owned)


@pytest.mark.parametrize("seed", range(12))
def test_no_purchase_under_any_method_meets_the_target_for_less_than_the_bound(seed):
    rng = random.Random(seed)
    instance, wait, share = random_history(rng), rng.randrange(4), rng.choice([0.7, 0.9, 1])
    by, kinds = rng.choice(["jobs", "gpus"]), [kind("a", 2, 5, gpu_type="A"), kind("b", 1, 2)]
    result = sized(instance, kinds, wait, share, by=by)
    assert result.status != "missed" and 0 < result.lower_bound <= result.cost
    for a, b in itertools.product(range(5), range(9)):
        if 5 * a + 2 * b < result.lower_bound:
            bought = [kinds[0] | {"count": a}, kinds[1] | {"count": b}]
            cheaper = instance.replace(machines=[*instance.machines, *bought])
            for method in ("horizon", "shortest-first"):
                replay = fragpack.replay(cheaper, method, mode="timed", wait=wait)
                assert replay.rejected or getattr(replay.in_time, by) < share


def test_the_bound_counts_the_work_that_cannot_be_put_off():
    steady = history([job(f"j{n}", 1, n, 100) for n in range(300)])
    assert 800 <= sized(steady, ONE, 5, 1).lower_bound <= 1000


def test_size_does_not_add_up_a_history_unless_it_is_told_to():
    with pytest.raises(InputError, match=r"16 of 20 could end .* --wait 2h.* --at-once"):
        fragpack.size(BURSTS, ONE)
    assert fragpack.size(BURSTS, ONE, at_once=True, work_limit=1).buy == {"one": 20}


def test_a_queue_that_has_waited_beside_running_jobs_is_no_history():
    runs = [job("r", 1, 0, 999, machine="m", slots=[0])]
    queue = history(BURSTS.jobs, [kind("m", 1, None)], running=runs, now=500)
    assert fragpack.size(queue, ONE, work_limit=1).buy == {"one": 20}


def test_growth_draws_more_arrivals_from_the_history():
    result = sized(BURSTS, ONE, 0, 1, growth=1)
    assert [step.jobs for step in result.growth] == [20, 24, 28, 32, 36, 40]
    assert result.growth[-1].buy["one"] >= 8 and {step.share for step in result.growth} == {1}
    grown = Growth(BURSTS, [], over_time=True).grown(1)
    assert {each.arrival for each in grown.replace().jobs} == {0, 60, 120, 180, 240}


@pytest.mark.parametrize("over_time", [False, True])
@pytest.mark.parametrize("seed", range(10))
def test_no_step_has_less_of_a_gpu_type_than_it_says(seed, over_time):
    rng = random.Random(seed)
    instance, share = random_history(rng), rng.choice([0.06, 0.3, 1, 1.7])
    grown = Growth(instance, [], over_time=over_time).grown(share)

    def asked(of, gpu_type):
        jobs = [each for each in of.jobs if each.gpu_type == gpu_type]
        gpus = [2 if each.shapes else each.gpu_count for each in jobs]
        return sum(
            n * (each.duration if over_time else 1) for n, each in zip(gpus, jobs, strict=True)
        )

    for gpu_type in ("A", None):
        assert asked(grown, gpu_type) >= (1 + share) * asked(instance, gpu_type) - 1e-6


@pytest.mark.parametrize(
    ("target", "message"),
    [
        (("2h",), "does not say what a unit of its time is"),
        ((-1,), "wait: expected a length of time"),
        (("soon",), "wait"),
        ((1, 90), "share"),
    ],
)
def test_a_bad_target_is_refused(target, message):
    with pytest.raises(InputError, match=message):
        sized(BURSTS, ONE, *target)


def test_a_wait_may_be_a_length_of_time():
    in_minutes = BURSTS.replace(units={"time": "minute"})
    assert sized(in_minutes, ONE, "0.5h", 1).target.wait == 30


OWNED = [kind(f"own-{n}", 1, None) for n in range(4)]
SPACED = [job(f"j{n}", 1, 60 * n, 30) for n in range(5)]


@pytest.mark.parametrize(
    "changes",
    [
        {"machines": [each | {"closures": [{"start": 0, "end": 900}]} for each in OWNED]},
        {
            "machines": OWNED,
            "running": [
                job(f"r{n}", 1, 0, 900, machine=each["id"], slots=[0])
                for n, each in enumerate(OWNED)
            ],
        },
    ],
)
def test_it_buys_where_owned_machines_are_closed_or_busy(changes):
    assert sized(history(SPACED, now=0, **changes), ONE, 5).buy == {"one": 1}


def test_it_buys_a_rack_for_a_gang_that_no_owned_rack_holds():
    machines = [each | {"labels": {"rack": each["id"]}} for each in OWNED]
    members = [job(name, 1, 0, 9, group="g") for name in "ab"]
    gang = {"id": "g", "min_placed": 2, "same_label": "rack"}
    assert sized(history(members, machines, groups=[gang]), ONE, 5).buy == {"one": 2}


@pytest.mark.parametrize(
    ("fields", "kinds", "cause"),
    [
        ({}, [kind("one", 1, 10, most=1)], "`most` allows no more of one"),
        ({"quotas": ["q"]}, ONE, "Quotas hold jobs back"),
        ({"gpu_type": "A100"}, ONE, "No kind on sale takes 20 jobs"),
    ],
)
def test_a_miss_says_why_and_progress_names_no_cost(fields, kinds, cause):
    jobs = [each.model_dump(exclude_unset=True) | fields for each in BURSTS.jobs]
    owned = [kind("own", 1, None, gpu_type="A100")]
    instance, costs = history(jobs, owned, quotas=[{"id": "q", "gpu_units": 100}]), set()
    result = sized(instance, kinds, 0, on_progress=lambda _, cost: costs.add(cost))
    [obstacle] = result.obstacles
    assert result.status == "missed" and cause in obstacle and costs == {None}


def test_a_step_of_growth_that_misses_the_target_shows_no_cost():
    result = sized(BURSTS, [kind("one", 1, 10, most=4)], 0, 1, growth=1)
    assert [step.is_missed for step in result.growth] == [False] + [True] * 5
    listing = growth_listing(result)
    assert [row[listing.header.index("Cost")] for row in listing.rows] == ["40"] + ["missed"] * 5


def test_growth_copies_dependants_and_no_job_out_of_proportion():
    later = {"withheld": "it needs the data", "withheld_until": ["tiny"]}
    jobs = [job("tiny", 1, 0, 0.01), *(job(f"j{n}", 1, 60 * n, 60, **later) for n in range(10))]
    growth = Growth(history(jobs, OWNED), [], over_time=True)
    assert len(growth.grown(1).jobs) == 22
    assert len(growth.grown(0.4).jobs) <= 17


def test_a_forecast_refuses_jobs_that_have_ended():
    past = history([job("old", 1, 0, 5, reported_start=1)], OWNED, now=6)
    with pytest.raises(InputError, match="this is a history"):
        fragpack.forecast(past)
    assert fragpack.forecast(past.replace(now=5)).jobs[0].start == 5
