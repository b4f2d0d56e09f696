"""`auto` as a whole: each part gains, and neither units nor fixed costs change an answer."""

from pathlib import Path

import pytest

import fragpack
from fragpack import Instance, Job, check, solve
from fragpack.engine.solving.portfolio import Portfolio
from incumbents import greedy_incumbent, tuned
from random_instances import busy_instance, fleet_instance
from small_cases import job, machine

TRAP = fragpack.load(Path(__file__).parents[3] / "instances" / "greedy-trap.json")
WHALE = Job(id="whale", gpu_units=10**6, priority=1e9)


@pytest.mark.parametrize("part", ["annealing", "patterns"])
def test_each_search_alone_improves_on_greedy(part):
    parameters = tuned(portfolio={"left_out": {"annealing", "bound", "cpsat", "patterns"} - {part}})
    incumbent = greedy_incumbent(
        fragpack.generate(20, seed=2), parameters=parameters, work_limit=0.3
    )
    before = incumbent.cost.total
    Portfolio(incumbent).improve()
    assert not incumbent.run.warnings and incumbent.cost.total < before


@pytest.mark.parametrize(
    "instance",
    [
        busy_instance(0, 30),
        *(fleet_instance(seed, moves=True, machine_count=30) for seed in (1, 2)),
    ],
)
def test_auto_keeps_every_rule_beats_greedy_and_bounds_each_level(instance):
    def levels(plan):
        return [*(round(stage.value, 6) for stage in plan.stages), plan.objective.total]

    plan = solve(instance, work_limit=0.7)
    assert check(instance, plan) and not plan.warnings
    assert None not in [plan.lower_bound, *(stage.lower_bound for stage in plan.stages)]
    assert levels(plan) < levels(solve(instance, "greedy"))


def scaled(instance, factor):
    weights = solve(instance, "greedy").weights
    return instance.replace(weights={name: factor * weight for name, weight in weights})


TRAPS = {
    "a dear job that fits nowhere": TRAP.replace(jobs=[*TRAP.jobs, WHALE]),
    "a dear gang that fits nowhere": TRAP.replace(
        jobs=[*TRAP.jobs, Job(id="wide", machine_count=3, priority=1e9)]
    ),
    "a long wait": TRAP.replace(
        jobs=[each.model_copy(update={"arrival": 0}) for each in TRAP.jobs],
        now=1.8e9,
        weights=TRAP.weights.model_copy(update={"waiting": 100}),
    ),
    "tiny weights": scaled(TRAP, 1e-10),
}


@pytest.mark.parametrize("method", ["auto", "cpsat"])
@pytest.mark.parametrize("name", TRAPS)
def test_a_large_constant_or_a_small_scale_hides_no_gain(name, method):
    plan = solve(TRAPS[name], method, work_limit=30)
    assert (len(plan.placements), plan.status) == (12, "optimal")


@pytest.mark.parametrize("seed", range(12))
def test_scaling_the_weights_or_adding_a_fixed_cost_changes_no_answer(seed):
    def answer(instance):
        plan = solve(instance, work_limit=30)
        return plan.status, plan.placements, plan.moves, plan.evictions

    instance = scaled(fleet_instance(seed, moves=seed % 2 == 0), 1)
    expected = answer(instance)
    assert answer(scaled(instance, 1e-10)) == answer(scaled(instance, 3e9)) == expected
    waited = [each.model_copy(update={"arrival": -1e12}) for each in instance.jobs]
    assert answer(instance.replace(jobs=waited)) == expected


@pytest.mark.parametrize("method", ["greedy", "auto", "cpsat"])
def test_jobs_without_gpu_spare_the_gpu_machine(method):
    instance = Instance(
        machines=[machine("gpu", [100] * 4, cpu_units=12), machine("cpu", [], cpu_units=12)],
        jobs=[job("train", 100), job("etl", 0, cpu_units=5, count=2)],
    )
    hosts = {row.job: row.machine for row in solve(instance, method, work_limit=5).placements}
    assert hosts == {"train": "gpu", "etl-0": "cpu", "etl-1": "cpu"}


def test_beside_a_cpu_machine_gpu_machines_still_fill_first_and_are_freed():
    machines = [machine("gpu", [100] * 4, count=2), machine("cpu", [])]
    etl = job("etl", 0, machine="cpu")
    instance = Instance(machines=machines, running=[etl], jobs=[job("train", 100, count=3)])
    assert len({row.machine for row in solve(instance, "greedy").placements}) == 1
    apart = [job(f"r{n}", 100, machine=f"gpu-{n % 2}", slots=[n // 2]) for n in range(4)]
    result = fragpack.defrag(instance.replace(running=[etl, *apart], jobs=[]), work_limit=5)
    after = fragpack.apply(result.instance, result.plan)
    assert len({each.machine for each in after.running if each.gpu_count}) == 1
