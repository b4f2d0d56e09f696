"""Price comes after serving jobs, and before all else."""

from random import Random

import pytest

import fragpack
from exhaustive import legal_plans
from fragpack import Instance, Plan, check, solve
from fragpack.checker import Cluster
from fragpack.operating.summary import summarize
from small_cases import job, machine

DEAR_AND_CHEAP = Instance(
    machines=[machine("dear", [100] * 4, price=2.3), machine("cheap", [100], count=2, price=1.1)],
    jobs=[job("infer", 100, count=2)],
)


@pytest.mark.parametrize("method", ["auto", "cpsat", "greedy"])
def test_two_cheap_machines_beat_one_that_costs_a_little_more(method):
    plan = solve(DEAR_AND_CHEAP, method, work_limit=0.5)
    assert plan.objective.price == 2.2 and check(DEAR_AND_CHEAP, plan)


def test_a_weight_of_zero_turns_it_off():
    assert (
        solve(DEAR_AND_CHEAP.replace(weights={"price": 0}), work_limit=0.5).objective.price == 2.3
    )


def test_serving_comes_first_also_under_a_stated_weight_for_it():
    instance = DEAR_AND_CHEAP.replace(weights={"unserved": 10})
    plan = solve(instance, work_limit=0.5)
    assert (plan.unplaced, plan.objective.price) == ([], 2.2)


def test_a_plan_that_records_no_price_keeps_its_total():
    plan = solve(DEAR_AND_CHEAP.replace(weights={"price": 0}), "greedy").model_dump()
    del plan["weights"]["price"], plan["objective"]["price"]
    verdict = check(DEAR_AND_CHEAP, Plan(**plan))
    assert verdict and verdict.objective.total == plan["objective"]["total"]


@pytest.mark.parametrize("seed", range(20))
def test_no_plan_that_serves_as_much_is_cheaper(seed):
    rng = Random(seed)
    machines = [
        machine(
            f"m{n}", [100] * rng.choice([1, 2, 3]), price=rng.choice([0.53, 1.1, 1.11, 2.2, 31])
        )
        for n in range(3)
    ]
    jobs = [job(f"j{n}", rng.choice([0, 40, 70, 100])) for n in range(4)]
    instance = Instance(machines=machines, jobs=jobs)

    def loss_and_price(plan):
        objective = check(instance, plan).objective
        return objective.unserved, round(objective.price, 9)

    best = min(loss_and_price(plan) for _, plan in legal_plans(instance))
    assert loss_and_price(solve(instance, work_limit=2)) == best


def test_defrag_finds_the_cheapest_layout_within_each_budget():
    machines = [
        machine(name, [100] * 2, price=price) for name, price in zip("abc", (9, 5, 1), strict=True)
    ]
    running = [job(name, 100, machine=name, slots=[0]) for name in "ab"]
    result = fragpack.defrag(
        Instance(machines=machines, running=running, jobs=[]), [0, 1, 2], work_limit=0.5
    )
    assert [outcome.usage.price for outcome in result.outcomes] == [14, 5, 1]
    assert not Cluster(result.instance, result.plan).violations


def test_an_optimal_plan_is_said_to_cost_the_least_however_much_is_left_out():
    machines = [machine(f"m{n}", [100] * 2, price=p) for n, p in enumerate([5.51, 1.13, 32.77])]
    instance = Instance(
        machines=machines, jobs=[job("small", 70, count=2), job("no", 101, count=99)]
    )
    plan = solve(instance, work_limit=1)
    certificate = summarize(instance, plan).certificate
    assert (plan.status, plan.objective.price) == ("optimal", 1.13)
    assert (certificate.lower_price, certificate.fewer_stranded_gpus) == (0, 0)
