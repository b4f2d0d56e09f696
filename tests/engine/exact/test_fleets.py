"""Fleets whose best plan can be seen by eye, and larger ones that only merging makes provable."""

from functools import cache
from pathlib import Path
from random import Random

import pytest

import fragpack
from formulations import aggregated_model
from fragpack import Instance
from fragpack.engine.compiling import compile_instance
from fragpack.engine.exact.models import is_large_fleet
from fragpack.engine.exact.stages import solve_exactly
from fragpack.engine.solvers import linear_program
from fragpack.engine.solvers.errors import SolverError
from fragpack_heuristics.parameters import ExactParameters
from fragpack_heuristics.problem import Layout
from incumbents import greedy_incumbent
from random_instances import busy_instance

WEIGHTS = {"unserved": 10, "activation": 1, "migration": 1, "waiting": 0, "lateness": 0}


def host(name, gpus, **fields):
    return {"id": name, "cpu_units": 64, "memory_units": 256, "gpu_slots": [100] * gpus} | fields


def wants(name, gpus, **fields):
    return {"id": name, "cpu_units": 1, "gpu_units": 100, "gpu_count": gpus} | fields


def runs(name, machine, *slots, **fields):
    return wants(name, len(slots), machine=machine, slots=list(slots), **fields)


CASES = {
    "no amount of lower work outweighs a rank": (
        {
            "machines": [host("a", 4)],
            "jobs": [wants("first", 1, rank=1), wants("large", 4, priority=1000)],
        },
        [0, 4_000_001],
    ),
    "an elastic gang loses one member": (
        {
            "machines": [host("a", 4)],
            "running": [runs(f"w{n}", "a", n, group="g", preemptible=True) for n in range(4)],
            "groups": [{"id": "g", "min_placed": 1}],
            "jobs": [wants("first", 1, rank=1)],
        },
        [0, 100, 1],
    ),
    "nothing is evicted for a job that still would not fit": (
        {
            "machines": [host("a", 3), host("b", 3)],
            "running": [runs(f"kept-{m}", m, 0, 1, rank=2) for m in "ab"]
            + [runs(f"spot-{m}", m, 2, preemptible=True) for m in "ab"],
            "jobs": [wants("pair", 2, rank=1)],
        },
        [200, 0, 2002],
    ),
    "a dear move comes before an eviction": (
        {
            "machines": [host("a", 2), host("b", 2)],
            "running": [
                runs("spot", "a", 0, preemptible=True),
                runs("service", "b", 0, rank=1, movable=True, move_cost=5000),
            ],
            "jobs": [wants("pair", 2, rank=1)],
        },
        [0, 0, 5002],
    ),
    "a quota is filled by the best subset": (
        {
            "machines": [host("a", 4), host("b", 4)],
            "jobs": [wants(f"j{gpus}", gpus, quotas=["team"]) for gpus in (4, 3, 2)],
            "quotas": [{"id": "team", "gpu_units": 500}],
        },
        [4002],
    ),
    "a team over its quota keeps what it has": (
        {
            "machines": [host("a", 4)],
            "running": [runs("old", "a", 0, 1, quotas=["over"])],
            "jobs": [wants("more", 1, quotas=["over"], priority=5), wants("new", 1, quotas=["in"])],
            "quotas": [{"id": name, "gpu_units": 100} for name in ("over", "in")],
        },
        [5001],
    ),
    "segments pass over an odd rack": (
        {
            "machines": [
                host(name, gpus, labels={"rack": name}, activation_cost=cost)
                for name, gpus, cost in (("a", 3, 1), ("b", 1, 1), ("c", 2, 50))
            ],
            "jobs": [wants("t", 1, group="g", count=4)],
            "groups": [{"id": "g", "min_placed": 4, "segment": {"label": "rack", "size": 2}}],
        },
        [51],
    ),
    "a gang keeps to one GPU type": (
        {
            "machines": [
                host(name, 2, gpu_type=kind, activation_cost=cost)
                for name, kind, cost in (("a", "old", 1), ("b", "new", 1), ("c", "new", 50))
            ],
            "jobs": [wants("t", 2, group="g", count=2)],
            "groups": [{"id": "g", "min_placed": 2, "same_gpu_type": True}],
        },
        [51],
    ),
}


def levels_of(plan):
    return [*(stage.value for stage in plan.stages), plan.objective.total]


def solved(instance, method="cpsat"):
    plan = fragpack.solve(instance, method, time_limit=600, workers=1)
    assert (plan.status, plan.warnings) == ("optimal", [])
    return plan


@pytest.mark.parametrize("method", ["cpsat", "auto"])
@pytest.mark.parametrize("name", CASES)
def test_known_optima(name, method):
    fields, levels = CASES[name]
    assert (
        levels_of(solved(Instance(**fields, workload_types=[], weights=WEIGHTS), method)) == levels
    )


def test_the_manuals_example():
    instance = fragpack.load(Path(__file__).parents[3] / "instances" / "fleet.yaml")
    assert levels_of(solved(instance))[:-1] == [0, 400, 400]
    assert levels_of(fragpack.solve(instance, "best-fit"))[:-1] > [0, 400, 400]


@cache
def fleet(racks=6, ranks=3):
    """Racks of four machines, half of them busy, and a batch with gangs that is too large."""
    rng = Random(racks)
    machines = [host(f"m{n}", 8, labels={"rack": f"r{n // 4}"}) for n in range(4 * racks)]
    running = [
        runs(f"old{n}", f"m{n}", *range(rng.choice([1, 2, 4, 8])), preemptible=rng.random() < 0.5)
        for n in range(0, 4 * racks, 2)
    ]
    jobs = []
    for n in range(9 * racks):
        gpus, rank = rng.choice([1, 1, 2, 4, 8, 8]), rng.randrange(ranks)
        gang = {"machine_count": 2, "same_label": "rack"} if gpus == 8 and n % 2 else {}
        cpu = min(gpus * rng.choice([4, 12]), 60)
        jobs.append(wants(f"j{n}", gpus, rank=rank, cpu_units=cpu, quotas=[f"t{n % 2}"], **gang))
    quotas = [{"id": f"t{n}", "gpu_units": 1500 * racks} for n in range(2)]
    weights = WEIGHTS | {"fragmentation": 1}
    return Instance(machines=machines, running=running, jobs=jobs, quotas=quotas, weights=weights)


@cache
def best_of_fleet():
    return levels_of(solved(fleet()))


def test_the_aggregated_model_beats_one_job_at_a_time():
    assert is_large_fleet(compile_instance(fleet()), ExactParameters())
    assert best_of_fleet() < levels_of(fragpack.solve(fleet(), "best-fit"))
    assert not is_large_fleet(compile_instance(busy_instance(0, 200)), ExactParameters())


@pytest.mark.parametrize("factor", [1e-10, 1e6])
def test_scaling_the_weights_changes_no_answer(factor):
    weights = {
        name: factor * w for name, w in fleet().weights.model_dump(exclude_none=True).items()
    }
    *stages, total = levels_of(solved(Instance(**dict(fleet()) | {"weights": weights})))
    assert [*stages, total / factor] == pytest.approx(best_of_fleet(), rel=1e-7)


def test_a_cost_that_no_plan_can_change_changes_no_answer():
    jobs = [*fleet().jobs, wants("whale", 9, priority=1e6)]
    types = {"workload_types": fragpack.model.workload.workload_types_of(fleet())}
    *stages, total = levels_of(solved(Instance(**dict(fleet()) | {"jobs": jobs} | types)))
    assert [*stages, total - 9e9] == pytest.approx(best_of_fleet(), rel=1e-7)


def test_dozens_of_ranks_are_proved_one_by_one():
    assert len(solved(fleet(4, ranks=1000)).stages) > 30


def test_equal_machines_add_no_variables():
    def size(count):
        machines, jobs = (
            [host("m", 8, count=count)],
            [wants(f"j{n}", n, count=99) for n in (1, 2, 4)],
        )
        problem = compile_instance(Instance(machines=machines, jobs=jobs))
        return len(aggregated_model(problem, Layout.untouched(problem)).model.most)

    assert size(5000) == size(5)


def test_a_failed_relaxation_is_a_warning_and_cp_sat_goes_on(monkeypatch, tolerating_faults):
    def fail(_):
        raise SolverError("status 4")

    monkeypatch.setattr(linear_program.LinearProgram, "solve", fail)
    fields, levels = CASES["a quota is filled by the best subset"]
    plan = fragpack.solve(Instance(**fields, workload_types=[], weights=WEIGHTS), "cpsat", 600)
    assert (plan.status, levels_of(plan)) == ("optimal", levels)
    assert "relaxation failed" in plan.warnings[0]


def test_rules_that_tell_every_machine_apart_are_refused_before_they_are_built():
    jobs = [wants(f"j{n}", 1, group=f"g{n}", count=3) for n in range(40)]
    groups = [{"id": f"g{n}", "max_per_machine": 1} for n in range(40)]
    instance = Instance(machines=[host("m", 8, count=500)], jobs=jobs, groups=groups)
    assert not solve_exactly(greedy_incumbent(instance, work_limit=1))
