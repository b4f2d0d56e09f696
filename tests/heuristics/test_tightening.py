"""The search through overfull machines ends on legal layouts that meet its goal."""

import os
from collections import Counter
from random import Random

import numpy as np
import pytest

import fragpack
from fragpack import Instance
from fragpack.engine.compiling import compile_instance
from fragpack.model.default_weights import resolve_weights
from fragpack_heuristics.arrays import NONE
from fragpack_heuristics.core import State
from fragpack_heuristics.greedy import greedy_layout
from fragpack_heuristics.parameters import TighteningParameters
from fragpack_heuristics.tightening import Attempt, PackingGoals, losses_at
from incumbents import checked_total
from random_instances import fleet_instance
from small_cases import job, machine

PARAMETERS = TighteningParameters()
long_search = pytest.mark.skipif(
    bool(os.environ.get("FRAGPACK_BOUNDS_CHECKS")), reason="the checked build would take minutes"
)
BY_MACHINES = {"workload_types": [], "weights": {"fragmentation": 0, "activation": 1}}


def planted(count, seed=1, **fields):
    """Jobs of which no two are alike, and which fill so many machines to 98% with three each."""
    rng = Random(seed)

    def thirds():
        first = rng.randint(251, 478)
        second = rng.randint(251, 729 - first)
        return rng.sample([first, second, 980 - first - second], 3)

    amounts = [each for _ in range(count) for each in zip(thirds(), thirds(), strict=True)]
    rng.shuffle(amounts)
    return [
        job(f"j{at}", gpu, cpu_units=cpu, memory_units=0, **fields)
        for at, (cpu, gpu) in enumerate(amounts)
    ]


def hosts(count, **fields):
    return [machine("m", [1000], cpu_units=1000, count=count, **fields)]


def test_every_goal_that_is_met_keeps_every_rule():
    met = Counter()
    for seed in range(150):
        instance = fleet_instance(seed, whole=seed % 3 == 0, moves=seed % 2, machine_count=8)
        problem, rng = compile_instance(instance), np.random.default_rng(seed)
        goals, layout = PackingGoals(problem, PARAMETERS), greedy_layout(problem)
        for _ in range(8):
            if (goal := goals.draw(layout, [1e18] * (problem.stage_count + 1), rng)) is None:
                break
            attempt = Attempt(problem, layout, goal, rng, PARAMETERS)
            found = attempt.run(20_000) if attempt.is_possible else None
            goals.note(goal, met=found is not None)
            if found is None:
                continue
            assert State(problem, found).fault() is None
            checked_total(instance, problem, found)
            loss = losses_at(problem, goal.level)
            gain = loss[layout.machine == NONE].sum() - loss[found.machine == NONE].sum()
            assert gain >= goal.gain * (1 - 1e-6) - 1e-6
            assert goal.usable[found.machine[found.machine != NONE]].all()
            before, after = (State(problem, each).cost().stages for each in (layout, found))
            assert after[: goal.level] == pytest.approx(before[: goal.level])
            met["closing" if not goal.usable.all() else "gang" if goal.gang else "serving"] += 1
            met["moving"] += len(found.moved(problem)) > len(layout.moved(problem))
            layout = greedy_layout(problem, found)
    assert min(met[kind] for kind in ("closing", "gang", "serving", "moving")) >= 3, met


@long_search
def test_unlike_jobs_get_the_fewest_machines():
    instance = Instance(machines=hosts(90), jobs=planted(60), **BY_MACHINES)
    assert fragpack.solve(instance, "greedy").objective.activation > 66
    plan = fragpack.solve(instance, work_limit=1)
    assert (plan.objective.activation, plan.found_by) == (60, "tightening")


@long_search
def test_jobs_that_are_left_out_are_forced_in():
    instance = Instance(machines=hosts(60), jobs=planted(60), **BY_MACHINES)
    assert len(fragpack.solve(instance, "greedy").unplaced) > 10
    plan = fragpack.solve(instance, work_limit=1)
    assert (plan.unplaced, plan.found_by) == ([], "tightening")


@long_search
def test_defrag_frees_machines_that_no_single_move_empties():
    batch = Instance(machines=hosts(90), jobs=planted(40), **BY_MACHINES)
    cluster = fragpack.apply(batch, fragpack.solve(batch, "first-fit"))
    result = fragpack.defrag(cluster, free_machines=2, work_limit=0.3)
    assert result.outcomes[0].goal.met and fragpack.check(result.instance, result.plan)


def test_by_default_no_machine_is_opened_to_keep_the_idle_gpus_of_others_usable():
    jobs = [job("cpu", 0, cpu_units=10, memory_units=0, count=100)]
    kind = {"cpu_units": 10, "gpu_units": 100, "probability": 1}
    machines = [machine("m", [100] * 2, cpu_units=100, count=20)]
    instance = Instance(machines=machines, jobs=jobs, workload_types=[kind])
    assert fragpack.solve(instance, work_limit=0.5).objective.activation == 10
    spread = instance.replace(weights={"activation": 405})
    assert fragpack.solve(spread, work_limit=0.5).objective.activation == 11
    assert resolve_weights(instance.replace(jobs=[job("gpu", 100)]))["activation"] == 405


@pytest.mark.parametrize("never", [{"cpu_units": 10**6}, {"withheld": "no", "count": 99}])
def test_jobs_that_cannot_be_placed_do_not_raise_the_cost_of_opening_a_machine(never):
    jobs = [job("gpu", 100), job("never", 0, **{"cpu_units": 100} | never)]
    instance = Instance(machines=[machine("m", [100] * 2, cpu_units=100, count=20)], jobs=jobs)
    assert resolve_weights(instance)["activation"] == 405
