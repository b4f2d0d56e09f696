"""Purchases that can be worked out by hand."""

import threading

import numpy as np
import pytest

import fragpack
from fragpack import InputError, Instance
from fragpack.engine.sizing.price_sums import least_sum_from
from fragpack.sizing.growth import Growth
from fragpack.sizing.run import size_in
from incumbents import run_of, tuned
from small_cases import job, machine

ONE = machine("one", [100], price=4)
FOUR = machine("four", [100] * 4, price=10)


def size(jobs, kinds=(ONE, FOUR), machines=(), options=None, parameters=None, **fields):
    instance = Instance(machines=list(machines), jobs=jobs, **fields)
    options = {"work_limit": 1} | (options or {})
    if parameters is None:
        result = fragpack.size(instance, kinds, **options)
    else:
        result = size_in(run_of(parameters, **options), instance, kinds)
    assert fragpack.check(result.instance, result.plan)
    assert result.cost == pytest.approx(
        sum(m.price for m in result.instance.machines[len(machines) :])
    )
    return result


def hosts(result, prefix):
    machines = {each.id: each for each in result.instance.machines}
    return [machines[row.machine] for row in result.plan.placements if row.job.startswith(prefix)]


def test_the_cheapest_mix_and_what_a_buyer_asks_next():
    result = size([job("web", 100, count=9)])
    assert (result.buy, result.cost, result.lower_bound) == ({"one": 1, "four": 2}, 24, 24)
    assert [each.id for each in result.instance.machines] == ["one-0", "four-0", "four-1"]
    assert result.binding == "gpu_units"
    assert result.in_use == {"gpu_units": 1, "cpu_units": 0.375, "memory_units": 0.375}
    assert [(row.without, row.buy, row.cost) for row in result.alternatives] == [
        ("one", {"four": 3}, 30),
        ("four", {"one": 9}, 36),
    ]


@pytest.mark.parametrize("gang", [{}, {"same_label": "rack"}, {"same_gpu_type": True}])
@pytest.mark.parametrize("lists_patterns", [False, True])
def test_a_mix_of_hundreds_of_machines(gang, lists_patterns):
    """A wide job and a tall one fill a square machine; alone, each is cheaper on its own kind."""
    jobs = [
        job("wide", 0, cpu_units=12, memory_units=4, count=300),
        job("tall", 0, cpu_units=4, memory_units=12, count=400),
        job("member", 0, cpu_units=16, memory_units=16, count=5, group="g"),
    ]
    kinds = [
        machine("square", [], cpu_units=16, memory_units=16, price=10),
        machine("wide", [], cpu_units=12, memory_units=4, price=7),
        machine("tall", [], cpu_units=4, memory_units=12, price=7),
    ]
    parameters = tuned(sizing={"most_listed_items": 10 * lists_patterns})
    result = size(jobs, kinds, parameters=parameters, groups=[{"id": "g", "min_placed": 5} | gang])
    assert result.buy == {"square": 305, "tall": 100}
    assert 0.9 * 3750 < result.lower_bound <= result.cost == 3750
    assert result.status == "optimal" or not lists_patterns


def test_owned_machines_are_free_and_running_jobs_stay():
    running = [job("old", 100, machine="four-0", slots=[0], preemptible=True)]
    owned = [machine("four-0", price=999, activation_cost=999)]
    result = size([job("web", 100, count=5, rank=1)], machines=owned, running=running)
    assert (result.buy, result.cost, result.plan.evictions) == ({"four": 1}, 10, [])
    assert [each.id for each in result.instance.machines] == ["four-0", "four-1"]


@pytest.mark.parametrize(("movable", "cost", "moves"), [(False, 4, 0), (True, 0, 1)])
def test_a_job_that_may_move_can_save_a_machine(movable, cost, moves):
    running = [job(f"r{n}", 50, machine="m", slots=[n], movable=movable) for n in range(2)]
    result = size([job("web", 100)], machines=[machine("m")], running=running)
    assert (result.cost, result.moves, result.status) == (cost, moves, "optimal")


def test_jobs_are_placed_whatever_the_weights_say():
    result = size([job("idle", 100, unserved_cost=0)], weights={"unserved": 0, "activation": 1e9})
    assert (result.buy, result.unplaced) == ({"one": 1}, [])


def test_what_cannot_be_placed_is_named_and_the_rest_is_sized():
    jobs = [
        job("whale", 100, gpu_count=8),
        job("picky", 100, selector={"zone": "mars"}),
        job("held", 100, withheld="on hold"),
        job("over", 100, quotas=["none"]),
        job("low", 100, gpu_count=4),
        job("high", 100, gpu_count=3, rank=1),
        job("web", 100, count=2),
    ]
    result = size(jobs, [ONE, FOUR | {"most": 1}], quotas=[{"id": "none", "gpu_units": 0}])
    assert (result.buy, result.cost, result.status) == ({"one": 1, "four": 1}, 14, "optimal")
    reasons = {row.job: row.reason for row in result.unplaced}
    assert reasons == {
        "whale": "no_kind",
        "picky": "no_kind",
        "held": "withheld",
        "over": "quota",
        "low": "most",
    }
    assert [(row.without, row.cost) for row in result.alternatives] == [
        ("four", None),
        ("one", None),
    ]


@pytest.mark.parametrize("small_stock", [400, -1])
def test_a_quota_on_one_gpu_type_sends_jobs_to_a_dearer_kind(small_stock):
    parameters = tuned(sizing={"small_stock": small_stock})
    kinds = [FOUR | {"gpu_type": "A"}, ONE | {"gpu_type": "B"}]
    quotas = [{"id": "q", "gpu_type": "A", "gpu_units": 400}]
    options = {"work_limit": 0.3}
    result = size(
        [job("web", 100, count=8, quotas=["q"])],
        kinds,
        quotas=quotas,
        options=options,
        parameters=parameters,
    )
    assert result.buy == {"four": 1, "one": 4}


def gangs(count, machines):
    gang = job("g", 100, gpu_count=4, machine_count=machines, same_label="rack")
    return [gang | {"id": f"g{number}"} for number in range(count)]


def test_bought_machines_share_a_new_rack_unless_their_kind_names_one():
    owned = [machine("m", [100] * 4, labels={"rack": "new"})]
    result = size(gangs(1, 3), machines=owned)
    assert (result.buy, result.rack_sizes) == ({"four": 3}, {"rack": None})
    assert {each.labels["rack"] for each in hosts(result, "g")} == {"new2"}
    joined = size(gangs(1, 3), [FOUR | {"labels": {"rack": "new"}}], owned)
    assert (joined.buy, joined.rack_sizes) == ({"four": 2}, {})


def test_racks_of_a_given_size_need_not_be_full():
    result = size([*gangs(3, 3), gangs(4, 5)[-1]], options={"rack_size": 4})
    racks = [each.labels["rack"] for each in result.instance.machines]
    assert sorted(map(racks.count, set(racks))) == [3, 3, 3]
    assert (result.cost, result.status) == (90, "optimal")
    assert {(row.job[:2], row.reason) for row in result.unplaced} == {("g3", "group_rule")}


def test_growth_is_sized_in_five_steps():
    result = size([job("web", 100, count=10)], options={"growth": 0.5, "work_limit": 3})
    assert [(s.growth, s.jobs, s.cost, s.lower_bound) for s in result.growth] == [
        (0, 10, 28, 28),
        (0.1, 11, 30, 30),
        (0.2, 12, 30, 30),
        (0.3, 13, 34, 34),
        (0.4, 14, 38, 38),
        (0.5, 15, 40, 40),
    ]


def test_growth_adds_a_few_small_jobs_where_a_large_one_would_be_far_too_much():
    jobs = [job("tune", 100, gpu_count=2, count=2), job("train", 100, gpu_count=16)]
    growth = Growth(Instance(machines=[machine("m", [100] * 16)], jobs=jobs), [])
    asked = [growth.demand(share)["any GPU"] for share in (0.06, 0.12, 0.3, 0.5, 1)]
    assert asked == [22, 24, 26, 38, 40]


def test_growth_copies_gangs_whole_counts_running_jobs_and_spreads_rare_ones():
    rare = [job(f"rare{n}", n + 1) for n in range(50)]
    running = [job("old", 0, count=10, machine="m", cpu_units=1, memory_units=1)]
    instance = Instance(machines=[machine("m")], jobs=[*gangs(10, 3), *rare], running=running)
    grown = Growth(instance, []).grown(0.2)
    added = grown.jobs[len(instance.jobs) :]
    assert [group.min_placed for group in grown.groups[10:]] == [3, 3]
    assert [each.group for each in added[:6]] == ["copy-0"] * 3 + ["copy-1"] * 3
    assert sum(each.id.startswith("old") for each in added) == 2
    assert 9 <= sum(each.id.startswith("rare") for each in added) <= 11


@pytest.mark.parametrize(
    ("bound", "prices", "most", "least"),
    [
        (11, [4, 10], [np.inf, np.inf], 12),
        (11, [4, 10], [2, np.inf], 14),
        (0.3, [0.1, 0], [np.inf, np.inf], 0.3),
        (99, [4], [2], 99),
        (2, [np.pi], [np.inf], 2),
    ],
)
def test_a_bound_is_rounded_up_to_a_sum_of_prices(bound, prices, most, least):
    assert least_sum_from(bound, np.array(prices, float), np.array(most)) == least


def test_no_jobs_and_no_time():
    assert (size([]).buy, size([]).status) == ({}, "optimal")
    hurried = size([job("web", 100, count=9)], options={"work_limit": None, "time_limit": 0})
    assert (hurried.placed, hurried.status, hurried.stop_reason) == (9, "feasible", "time_limit")


def test_a_cancelled_search_says_so():
    cancel = threading.Event()
    cancel.set()
    result = size([job("web", 100, count=9)], options={"cancel": cancel})
    assert (result.stop_reason, result.status) == ("cancelled", "feasible")
    assert "was stopped" in result.warnings[0]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"growth": -1}, "growth: should be 0 or more"),
        ({"growth": float("nan")}, "growth: should be 0 or more"),
        ({"growth": 1e9}, "the limit is 1,000,000"),
        ({"rack_size": 0}, "rack_size: should be from 1"),
        ({"rack_size": {"rak": 4}}, "did you mean 'rack'"),
    ],
)
def test_wrong_options_are_named(options, message):
    with pytest.raises(InputError, match=message):
        size(gangs(1, 2), options=options)


def test_a_rack_size_that_has_no_effect_gets_a_warning():
    instance = fragpack.Instance(machines=[], jobs=[{"id": "a", "cpu_units": 1}])
    kinds = [{"id": "k", "cpu_units": 1, "memory_units": 1, "price": 1}]
    result = fragpack.size(instance, kinds, rack_size=4)
    assert result.warnings == ["rack_size has no effect: no gang goes by a label"]
