"""Look-ahead keeps room for what is expected, and never at a real job's cost."""

import pytest

import fragpack
from fragpack import Instance, Job
from fragpack.engine.compiling import compile_instance
from fragpack.engine.searches.future import Future
from fragpack_heuristics.parameters import LookAheadParameters
from random_instances import busy_instance, tiny_instance

WEIGHTS = {"fragmentation": 1, "unserved": 10, "activation": 0}


def machine(id, cpu, slots):
    return {"id": id, "cpu_units": cpu, "memory_units": 1, "gpu_slots": slots}


def test_it_keeps_the_cpu_that_the_expected_jobs_will_need():
    # Either machine still fits one more job, so the estimate cannot tell them apart. But only
    # `roomy` can spare the CPU and still fill both its slots.
    instance = fragpack.Instance(
        machines=[machine("tight", 8, [100, 100]), machine("roomy", 12, [100, 100])],
        jobs=[{"id": "etl", "cpu_units": 4}],
        workload_types=[{"cpu_units": 4, "gpu_units": 100, "probability": 1}],
        weights=WEIGHTS,
    )
    assert fragpack.solve(instance, "greedy").placements[0].machine == "tight"
    plan = fragpack.solve(instance, "lookahead", work_limit=0.05)
    assert (plan.placements[0].machine, plan.found_by) == ("roomy", "lookahead")
    assert fragpack.check(instance, plan)


@pytest.mark.parametrize(("whole_share", "free"), [(0, 100), (0.5, 60)])
def test_it_claims_an_empty_slot_only_where_slots_are_mostly_shared(whole_share, free):
    instance = fragpack.Instance(
        machines=[machine("only", 8, [60, 100, 100])],
        jobs=[{"id": "notebook", "gpu_units": 30}],
        workload_types=[
            {"gpu_units": 30, "probability": 1 - whole_share},
            {"gpu_units": 100, "probability": whole_share},
        ],
        weights=WEIGHTS,
    )
    (chosen,) = fragpack.solve(instance, "lookahead", work_limit=0.05).placements[0].slots
    assert instance.machines[0].gpu_slots[chosen] == free


def test_a_cheap_real_job_displaces_valuable_imagined_ones():
    instance = fragpack.Instance(
        machines=[machine("only", 8, [100] * 8)],
        jobs=[{"id": "hog", "cpu_units": 8, "unserved_cost": 0.001}],
        workload_types=[{"cpu_units": 1, "gpu_units": 100, "probability": 1}],
        weights=WEIGHTS,
    )
    assert not fragpack.solve(instance, "lookahead", work_limit=0.05).unplaced


@pytest.mark.parametrize("make", [tiny_instance, busy_instance])
def test_it_keeps_every_rule_and_serves_as_much_as_greedy(make):
    for seed in range(15):
        instance = make(seed).replace(weights=WEIGHTS | {"waiting": 0, "lateness": 0})
        plan = fragpack.solve(instance, "lookahead", work_limit=0.02)
        assert fragpack.check(instance, plan)
        assert not plan.warnings
        assert (
            plan.objective.unserved <= fragpack.solve(instance, "greedy").objective.unserved + 1e-9
        )


def test_a_replay_without_machines_places_nothing():
    instance = fragpack.Instance(machines=[], jobs=[{"id": "j", "cpu_units": 1, "count": 3}])
    assert len(fragpack.replay(instance, method="lookahead", time_limit=0.1).plan.unplaced) == 3


def test_wrong_workload_types_are_corrected_by_the_jobs_that_come():
    machines = [{"id": "m", "count": 9, "cpu_units": 1, "memory_units": 1, "gpu_slots": [100]}]
    instance = Instance(
        machines=machines, jobs=[], workload_types=[{"gpu_units": 25, "probability": 1}]
    )
    problem = compile_instance(instance)
    future = Future(instance, problem, LookAheadParameters())
    assert future.mostly_shared
    future.learn_from([Job(id="whole", gpu_units=100)] * 1800)
    joint = future.start(problem, 925)[0]
    assert sorted(joint.gpu_size) == [25] + [100] * 9
