"""What the bounder posts to the incumbent."""

import threading

import pytest

from exhaustive import best_levels, optimum
from fragpack import Instance, generate, solve
from fragpack.engine.bounds.bounder import Bounder
from fragpack.engine.solvers import linear_program
from fragpack_heuristics.parameters import ArcFlowDetail, SearchParameters
from incumbents import greedy_incumbent, in_plan_units, tuned
from random_instances import tiny_instance


def quickly_bounded(instance):
    incumbent = greedy_incumbent(instance)
    Bounder(incumbent).prove_quickly()
    return incumbent


def total_bound(incumbent):
    return in_plan_units(incumbent.problem, incumbent.bound)


def test_slots_do_not_pool():
    # Each slot takes one 60 and keeps 40 that no type can use; one job stays out at 10 × 60.
    instance = Instance(
        machines=[{"id": "m", "cpu_units": 9, "memory_units": 9, "gpu_slots": [100], "count": 4}],
        jobs=[{"id": "j", "gpu_units": 60, "count": 5}],
        workload_types=[{"gpu_units": 60, "probability": 1}],
        weights={"fragmentation": 1, "unserved": 10, "activation": 0},
    )
    incumbent = quickly_bounded(instance)
    assert total_bound(incumbent) == pytest.approx(4 * 40 + 600)
    assert incumbent.stop_reason() == "optimal"


def test_whole_costs_round_the_bound_up():
    weights = {"fragmentation": 0, "unserved": 10, "activation": 20, "waiting": 0, "lateness": 0}
    for seed in range(10):
        instance = tiny_instance(seed).replace(weights=weights)
        assert total_bound(quickly_bounded(instance)) <= optimum(instance) + 1e-9, seed
    # Five halves need two and a half machines, and so three.
    halves = Instance(
        machines=[{"id": "m", "cpu_units": 2, "memory_units": 0, "count": 4}],
        jobs=[{"id": "j", "cpu_units": 1, "count": 5}],
        weights={"activation": 1},
    )
    assert total_bound(quickly_bounded(halves)) == pytest.approx(3)


def refined(instance, **options):
    incumbent = greedy_incumbent(instance, **options)
    Bounder(incumbent).refine(600)
    return incumbent


def machines(count, slots=(100,), **fields):
    record = {"id": "m", "cpu_units": 10, "memory_units": 10, "gpu_slots": list(slots)}
    return [record | {"count": count} | fields]


@pytest.mark.parametrize("resource", ["cpu_units", "memory_units"])
def test_a_job_can_use_up_what_a_free_slot_needs(resource):
    # Each machine takes one job, which leaves too little for the type to use the other slot.
    instance = Instance(
        machines=machines(4, [100, 100]),
        jobs=[{"id": "j", "gpu_units": 100, resource: 7, "count": 4}],
        workload_types=[{"gpu_units": 100, resource: 4, "probability": 1}],
        weights={"fragmentation": 1, "unserved": 10, "activation": 0},
    )
    assert total_bound(quickly_bounded(instance)) < 100
    assert total_bound(refined(instance)) == pytest.approx(400)


@pytest.mark.parametrize("units", [0, 10, 100])
def test_a_cap_per_machine_opens_machines(units):
    instance = Instance(
        machines=machines(8, [100] * 8),
        jobs=[{"id": "j", "cpu_units": 1, "gpu_units": units, "group": "g", "count": 6}],
        groups=[{"id": "g", "max_per_machine": 2}],
        weights={"fragmentation": 0, "unserved": 1000, "activation": 1},
    )
    assert total_bound(refined(instance)) == pytest.approx(3)


def test_members_that_run_over_their_cap_may_stay():
    member = {"machine": "m", "cpu_units": 1, "group": "g", "movable": True}
    instance = Instance(
        machines=[{"id": "m", "cpu_units": 10, "memory_units": 0}],
        jobs=[],
        running=[member | {"id": f"r{n}"} for n in range(3)],
        groups=[{"id": "g", "max_per_machine": 1}],
        weights={"activation": 1},
    )
    assert 0 < total_bound(refined(instance)) <= 1


@pytest.mark.parametrize(("budget", "best"), [(1, 501), (2, 402), (6, 303)])
def test_moves_cost_and_run_out(budget, best):
    # Six half-full machines at 100 each; a move, at 1, empties one.
    job = {"gpu_units": 50, "slots": [0], "movable": True}
    instance = Instance(
        machines=machines(6, activation_cost=100),
        jobs=[],
        running=[job | {"id": f"r{n}", "machine": f"m-{n}"} for n in range(6)],
        weights={"fragmentation": 0, "activation": 1, "migration": 1},
        max_moves=budget,
    )
    assert total_bound(refined(instance)) == pytest.approx(best)


def test_a_share_can_take_the_slot_of_an_evicted_whole_job():
    instance = Instance(
        machines=[{"id": "m-0", "cpu_units": 0, "memory_units": 0, "gpu_slots": [100]}],
        running=[
            {"id": "r", "machine": "m-0", "gpu_units": 100, "slots": [0], "preemptible": True}
        ],
        jobs=[{"id": "j", "gpu_units": 70, "rank": 1, "count": 2}],
    )
    assert refined(instance).bounds[:-1] == pytest.approx(best_levels(instance)[:-1])


def test_evictions_do_not_look_free():
    spot = {"gpu_units": 100, "slots": [0], "preemptible": True}
    instance = Instance(
        machines=machines(4),
        running=[spot | {"id": f"r{n}", "machine": f"m-{n}"} for n in range(4)],
        jobs=[
            {"id": "high", "gpu_units": 50, "rank": 1, "count": 4},
            {"id": "low", "gpu_units": 100, "count": 2},
        ],
        weights={"fragmentation": 0, "unserved": 1, "activation": 0},
    )
    incumbent = quickly_bounded(instance)
    assert incumbent.cost.stages[0] == 0 < incumbent.cost.stages[1]
    assert incumbent.cost.total > 0
    assert incumbent.stop_reason() == "optimal"


def test_a_quota_leaves_jobs_out():
    instance = Instance(
        machines=machines(4),
        jobs=[{"id": "j", "gpu_units": 50, "unserved_cost": 1, "quotas": ["q"], "count": 6}],
        quotas=[{"id": "q", "gpu_units": 200}],
        weights={"fragmentation": 0, "unserved": 1, "activation": 0},
    )
    assert total_bound(quickly_bounded(instance)) == pytest.approx(2)


def test_each_of_hundreds_of_stages_gets_a_bound():
    jobs = [{"id": f"j{n}", "gpu_units": 50, "rank": n} for n in range(300)]
    incumbent = refined(Instance(machines=machines(140), jobs=jobs))
    assert sum(value > 0 for value in incumbent.cost.stages) == 19
    assert incumbent.bounds[:-1] == pytest.approx(incumbent.cost.stages)


def scaled(instance, factor):
    weights = {"fragmentation": factor, "unserved": 10 * factor, "activation": factor}
    return instance.replace(weights=weights)


def in_bytes(instance):
    record, size = instance.model_dump(exclude_none=True), 85_899_345
    for each in (*record["jobs"], *record.get("workload_types", ())):
        each["gpu_units"] *= size
    for machine in record["machines"]:
        machine["gpu_slots"] = [units * size for units in machine["gpu_slots"]]
    return Instance(
        **record | {"weights": {"fragmentation": 1 / size, "unserved": 10, "activation": 1}}
    )


def with_wide_priorities(instance):
    record = instance.model_dump(exclude_none=True)
    for job in record["jobs"][::7]:
        job["priority"] = 1e6
    return Instance(**record)


@pytest.mark.parametrize("bounded", [quickly_bounded, refined])
def test_no_choice_of_units_loses_the_bound(bounded):
    instance = scaled(generate(machines=8, seed=1), 1)
    usual = total_bound(bounded(instance))
    assert usual > 0
    assert total_bound(bounded(scaled(instance, 1e6))) == pytest.approx(1e6 * usual, rel=2e-3)
    assert total_bound(bounded(in_bytes(instance))) == pytest.approx(usual, rel=2e-3)
    assert total_bound(bounded(with_wide_priorities(instance))) >= usual * (1 - 2e-3)


def test_unlike_jobs_get_a_finer_arc_flow_bound():
    details = (ArcFlowDetail(1, 1, 10), ArcFlowDetail(400, 16, 1200))
    few_items = (SearchParameters().bounds.pattern_details[0]._replace(items=1),)
    parameters = tuned(bounds={"arc_flow_details": details, "pattern_details": few_items})
    incumbent = greedy_incumbent(generate(machines=12, seed=1), parameters=parameters)
    bounder = Bounder(incumbent)
    bounder.prove_quickly()
    coarse = incumbent.bound
    bounder.refine(600)
    assert coarse < incumbent.bound <= incumbent.cost.total


def test_a_cancelled_solve_proves_nothing_more():
    cancel = threading.Event()
    incumbent = greedy_incumbent(generate(machines=12, seed=1), cancel)
    cancel.set()
    Bounder(incumbent).refine(600)
    assert incumbent.bound == 0


def test_a_failure_of_the_solver_is_a_warning(monkeypatch, tolerating_faults):
    solver = linear_program.pywraplp.Solver
    monkeypatch.setattr(solver, "Solve", lambda _: solver.ABNORMAL)
    # A solver that never ran returns any number here, which the work clock would count.
    monkeypatch.setattr(solver, "iterations", lambda _: 0)
    plan = solve(generate(machines=30, seed=1), work_limit=0.5)
    assert any(warning.startswith("bound failed: SolverError") for warning in plan.warnings)
