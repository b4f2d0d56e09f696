"""Small inputs on which a solver once went wrong, each with the right answer."""

import pytest

import fragpack
from fragpack import Instance
from fragpack.engine.bounds.bounder import Bounder
from fragpack.model.options import METHODS
from incumbents import greedy_incumbent
from small_cases import job, machine


def exact(instance, method):
    plan = fragpack.solve(instance, method, time_limit=60, workers=1)
    assert (plan.status, plan.warnings) == ("optimal", []) and fragpack.check(instance, plan)
    return plan


@pytest.mark.parametrize("method", ["auto", "cpsat"])
def test_a_bound_that_cp_sat_reports_a_hair_too_high_is_not_rounded_up(method):
    host = machine("m", [100], cpu_units=4, memory_units=8, labels={"zone": "a"})
    jobs = [
        {"id": "wide", "cpu_units": 3, "gpu_units": 100, "gpu_count": 2, "priority": 2},
        {"id": "small", "cpu_units": 1},
        {"id": "lone", "cpu_units": 3},
        {"id": "large", "cpu_units": 3},
        {"id": "urgent", "cpu_units": 1, "priority": 2},
    ]
    jobs = [each | ({} if each["id"] in ("lone", "urgent") else {"group": "g"}) for each in jobs]
    groups = [{"id": "g", "same_label": "zone"}]
    instance = Instance(machines=[host], jobs=jobs, groups=groups, workload_types=[])
    assert exact(instance, method).objective.total == 13_223


def test_a_gang_counts_against_its_quota_on_the_gpu_type_that_it_can_use():
    instance = Instance(
        machines=[machine("b", [100], gpu_type="B"), machine("a", [100], gpu_type="A")],
        jobs=[job("gpu", {"A": 50}, group="g", quotas=["q"]), job("cpu", 0, group="g")],
        groups=[{"id": "g", "min_placed": 2}],
        quotas=[{"id": "q", "gpu_units": 0}],
    )
    assert exact(instance, "cpsat").placements == []


def test_the_bound_has_a_solution_where_a_stage_can_spare_only_its_cheapest_job():
    """The jobs of rank 2 differ only in priority, which the next stage's costs do not show."""
    jobs = [job(f"top{n}", 60, rank=2, priority=10**n) for n in range(3)]
    jobs += [job("next", 60, rank=1), job("last", 30)]
    incumbent = greedy_incumbent(Instance(machines=[machine("m")], jobs=jobs))
    Bounder(incumbent).refine(60)
    assert incumbent.cost.stages == (60, 60) and incumbent.run.warnings == []
    assert incumbent.bounds[1] <= 60


def beside_production(newcomer_rank, idle_machines, **production):
    running = job("prod", 100, machine="a", slots=[0], rank=5, preemptible=True, **production)
    machines = [machine(name, [100]) for name in ["a", *["b"] * idle_machines]]
    return Instance(
        machines=machines, running=[running], jobs=[job("new", 100, rank=newcomer_rank)]
    )


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("free", [{"evict_cost": 0}, {"priority": 0}, {"unserved_cost": 0}])
@pytest.mark.parametrize(("rank", "idle"), [(0, 1), (0, 0), (5, 0), (9, 1)])
def test_no_eviction_is_free(method, free, rank, idle):
    instance = beside_production(rank, idle, **free)
    plan = fragpack.solve(instance, method, work_limit=0.1)
    assert (plan.evictions, len(plan.placements)) == ([], idle)
    assert fragpack.check(instance, plan)


@pytest.mark.parametrize("method", ["auto", "cpsat"])
def test_a_job_that_costs_nothing_to_evict_still_goes_for_a_higher_rank(method):
    instance = beside_production(9, 0, evict_cost=0)
    plan = exact(instance, method)
    assert [(s.rank, s.value, s.lower_bound, s.free_evictions) for s in plan.stages] == [
        (9, 0, 0, None),
        (5, 0, 0, 1),
    ]
    denial = [stage.model_copy(update={"free_evictions": 0}) for stage in plan.stages[1:]]
    denying = plan.model_copy(update={"stages": [plan.stages[0], *denial]})
    assert "are 0, but there are 1" in fragpack.check(instance, denying).misstatements[0]


@pytest.mark.parametrize("method", ["horizon", "easy", "shortest-first", "greedy", "auto"])
@pytest.mark.parametrize(
    "rules", [{"same_label": "rack"}, {"same_gpu_type": True}, {"min_placed": 2}]
)
@pytest.mark.parametrize("oversized_first", [True, False])
def test_a_member_that_fits_nowhere_holds_up_no_other(method, rules, oversized_first):
    big = job("big", 100, gpu_count=8, group="app", duration=10)
    small = job("small", 100, count=3, group="app", duration=10)
    instance = Instance(
        machines=[machine("n", [100] * 4, count=4, labels={"rack": "a"})],
        jobs=[big, small] if oversized_first else [small, big],
        groups=[{"id": "app"} | rules],
    )
    rows = {row.job: row for row in fragpack.forecast(instance, method).jobs}
    assert [rows[f"small-{n}"].start for n in range(3)] == [0, 0, 0]
    assert (rows["big"].start, rows["big"].reason) == (None, "too_big")
