"""Small inputs on which a solver once went wrong, each with the right answer."""

import pytest

import fragpack
from fragpack import InputError, Instance, Plan
from fragpack.engine.bounds.bounder import Bounder
from fragpack.model.options import METHODS
from fragpack.operating.summary import summarize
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


def with_a_later_job(**times):
    jobs = [
        job("later", 100, arrival=1000, duration=5, deadline=1002),
        job("here", 100, arrival=-3),
    ]
    return Instance(machines=[machine("m")], jobs=jobs, next_batch=10, **times)


@pytest.mark.parametrize("method", METHODS)
def test_a_job_does_not_start_before_it_arrives(method):
    instance = with_a_later_job(now=0)
    plan = fragpack.solve(instance, method, work_limit=0.1)
    assert [(row.job, row.reason) for row in plan.unplaced] == [("later", "not_arrived")]
    assert (plan.objective.waiting, plan.objective.lateness) == (3, 3)
    assert fragpack.check(instance, plan)
    assert plan.status == "optimal" or method not in ("auto", "cpsat")
    assert fragpack.explain(instance, plan, "later").reason == "not_arrived"


@pytest.mark.parametrize("method", METHODS)
def test_without_a_now_every_job_has_arrived_and_no_wait_is_negative(method):
    instance = with_a_later_job()
    plan = fragpack.solve(instance, method, work_limit=0.1)
    assert (plan.unplaced, plan.objective.waiting, plan.all_arrived) == ([], 3, True)
    assert fragpack.check(instance, plan)


@pytest.mark.parametrize("times", [{}, {"now": 0}])
def test_whether_now_is_stated_outlasts_every_copy(times, tmp_path):
    instance = with_a_later_job(**times)
    nothing = Plan(placements=[], unplaced=[{"job": "later"}, {"job": "here"}])
    copies = [instance.replace(max_moves=1), fragpack.apply(instance, nothing)]
    copies += [
        Instance(**instance.model_dump()),
        Instance.model_validate_json(instance.model_dump_json()),
    ]
    for name in ("saved.json", "saved.yaml"):
        fragpack.save(instance, tmp_path / name)
        copies.append(fragpack.load(tmp_path / name))
    assert [(copy.now, copy.states_now) for copy in copies] == [(0, bool(times))] * 6


def test_the_checker_refuses_an_early_start_but_for_a_plan_saved_with_a_negative_wait():
    instance = with_a_later_job(now=0)
    spots = [
        {"job": name, "machine": "m", "slots": [n]} for n, name in enumerate(["later", "here"])
    ]
    early = fragpack.check(instance, Plan(placements=spots))
    assert early.violations == ["job 'later' on 'm' arrives only at 1,000, which is after now (0)"]
    saved = Plan(placements=spots, objective={"waiting": -997})
    assert fragpack.check(instance, saved)
    assert fragpack.explain(instance, saved, "later").state == "placed"
    assert fragpack.check(instance, saved).taken_to_have_arrived == ["later"]
    [warning] = fragpack.solve(instance, "greedy", start=saved).warnings
    assert warning.startswith("the starting plan is not used: job 'later' on 'm' arrives only at")


def test_a_gang_says_that_it_waits_for_a_member_to_arrive():
    jobs = [job("a", 100, group="g"), job("b", 100, group="g", arrival=5)]
    groups = [{"id": "g", "min_placed": 2}]
    plan = exact(Instance(machines=[machine("m")], jobs=jobs, groups=groups, now=0), "auto")
    assert plan.unplaced[0].detail.endswith("but only 1 waits, apart from 1 yet to arrive")


@pytest.mark.parametrize("method", ["greedy", "auto"])
@pytest.mark.parametrize("now", [0, 2])
def test_sizing_and_filling_are_about_all_jobs_whenever_they_arrive(method, now):
    instance = with_a_later_job(now=now)
    filled = fragpack.replay(instance, method, batch_size=2)
    sized = fragpack.size(instance.replace(machines=[]), [machine("kind", [100], price=1)])
    assert (filled.plan.unplaced, sized.buy) == ([], {"kind": 2})
    assert fragpack.check(instance, filled.plan) and fragpack.check(sized.instance, sized.plan)


@pytest.mark.parametrize(
    ("given", "key"),
    [
        ({"cpu_free": 4, "memory_units": 8, "gpu_slots": [100]}, "cpu_free"),
        ({"cpu_units": 4, "memory_free": 8, "gpu_slots": [100]}, "memory_free"),
        (
            {"cpu_units": 4, "memory_units": 8, "gpu_slots": [{"free_gpu_units": 50}]},
            "free_gpu_units",
        ),
    ],
)
@pytest.mark.parametrize("record", [dict, fragpack.Machine])
def test_a_running_job_is_not_taken_out_of_what_is_free(given, key, record):
    host, running = record(id="a", **given), job("r", 50, machine="a", slots=[0])
    with pytest.raises(InputError, match=rf"job 'r' would be taken .* 'a' gives as free \({key}\)"):
        fragpack.solve(Instance(machines=[host], running=[running], jobs=[]))
    instance = Instance(machines=[host], jobs=[job("new", 50)])
    after = fragpack.apply(instance, fragpack.solve(instance, "greedy"))
    assert [each.id for each in after.running] == ["new"]


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize(
    ("changes", "place"),
    [
        ({"machines": [machine("a", activation_cost=1e-320)]}, "activation_cost of 'a'"),
        ({"jobs": [job("j", 50, priority=1e-200)]}, "priority of 'j'"),
        ({"weights": {"fragmentation": 1e-200}}, "weights.fragmentation"),
    ],
)
def test_a_cost_too_small_to_compute_with_is_refused(method, changes, place):
    instance = Instance(**{"machines": [machine("a")], "jobs": [job("j", 50)]} | changes)
    with pytest.raises(InputError, match=f"{place} is .*give 0, or at least 1e-100"):
        fragpack.solve(instance, method, time_limit=1)


@pytest.mark.parametrize("cost", [1e-100, 1e15])
@pytest.mark.parametrize("slot", [100, 2**53])
def test_costs_at_the_limits_give_a_legal_plan(cost, slot):
    machines = [machine("a", [slot], activation_cost=cost), machine("b", [slot])]
    instance = Instance(machines=machines, jobs=[job("j", 50)], weights={"fragmentation": cost})
    assert fragpack.check(instance, fragpack.solve(instance, time_limit=1, workers=1))


def test_a_quota_whose_jobs_overflow_its_counter_is_refused():
    slots = [2**53] * 128
    jobs = [job("j", 2**53, gpu_count=128, count=9, quotas=["q"])]
    quotas = [{"id": "q", "gpu_units": 2**53}]
    instance = Instance(machines=[machine("m", slots, count=9)], jobs=jobs, quotas=quotas)
    with pytest.raises(InputError, match=r"the jobs of 'q' ask for .* the limit is 2\^60"):
        fragpack.solve(instance, time_limit=1)


@pytest.mark.parametrize("method", ["greedy", "horizon", "easy"])
@pytest.mark.parametrize(
    "rule", [{"near_labels": ["rack"]}, {"segment": {"label": "rack", "size": 1}}]
)
def test_a_member_that_fits_nowhere_takes_no_other_members_place(method, rule):
    jobs = [job("big", 100, gpu_count=8, group="g"), job("small", 100, group="g")]
    host = machine("m", [100], labels={"rack": "r"})
    instance = Instance(machines=[host], jobs=jobs, groups=[{"id": "g"} | rule])
    assert [row.job for row in fragpack.solve(instance, method).placements] == ["small"]


def test_no_gain_is_left_open_where_only_a_gang_of_unlike_members_cannot_start():
    jobs = [job("a", 100, gpu_count=2, count=2, group="g"), job("b", 50, group="g")]
    instance = Instance(
        machines=[machine("m", count=2)], jobs=jobs, groups=[{"id": "g", "min_placed": 3}]
    )
    assert summarize(instance, exact(instance, "auto")).certificate.more_gpus == 0
