"""Shapes, services and spread in every command beside `solve`."""

import pytest

import fragpack
from choice_cases import chosen, only_a_service
from fragpack import InputError, Instance
from fragpack.model.options import METHODS
from random_instances import busy_choice_instance
from small_cases import job, machine

QUICK = {"work_limit": 0.05}
EITHER = [{"gpu_type": "X"}, {"gpu_type": "Y", "gpu_count": 2, "cost": 1}]
X_AND_Y = [machine("x", [100], gpu_type="X"), machine("y", gpu_type="Y")]
CHAT = {"id": "chat", "demand": 10, "shapes": [{"gpu_units": 100, "throughput": 10}]}


def zoned(id, slots=(100, 100), **fields):
    return machine(id, slots, labels={"zone": id[0]}, **fields)


def replica(id, where, **fields):
    return job(id, 100, machine=where, slots=[0], service="chat", throughput=10, **fields)


@pytest.mark.filterwarnings("ignore::fragpack.InputWarning")
@pytest.mark.parametrize("seed", range(6))
def test_every_method_and_command_gives_what_the_checker_accepts(seed):
    instance = busy_choice_instance(seed)
    for method in METHODS:
        plan = fragpack.solve(instance, method, **QUICK)
        assert fragpack.check(instance, plan), method
    after = fragpack.apply(instance, plan)
    assert len(after.running) == len(instance.running) + len(plan.placements) - len(plan.evictions)
    for result in (
        fragpack.defrag(instance, **QUICK),
        fragpack.defrag(instance, drain=[instance.machines[0].id], **QUICK),
        fragpack.replay(instance, "greedy", mode="fill", batch_size=2),
    ):
        assert fragpack.check(result.instance, result.plan)


def test_greedy_scores_every_shape_and_a_baseline_takes_the_first_that_fits():
    shapes = [{"gpu_type": "X", "cost": 9}, {"gpu_type": "Y"}]
    instance = Instance(machines=X_AND_Y, jobs=[job("a", 100, shapes=shapes)])
    got = [fragpack.solve(instance, m).placements[0].shape for m in ("greedy", "first-fit")]
    assert got == [1, 0]


def test_greedy_does_not_let_jobs_of_its_rank_starve_a_service():
    instance = Instance(machines=[machine("m")], jobs=[job("a", 100, count=2)], services=[CHAT])
    assert fragpack.solve(instance, "greedy").shortfalls == []


def test_apply_runs_a_job_in_its_shape_and_replicas_count_towards_their_service():
    instance, plan = chosen()
    after = fragpack.apply(instance, plan)
    runs = {each.id: each for each in after.running}
    assert (runs["train-1"].gpu_count, runs["train-1"].shapes) == (2, None)
    assert (runs["chat-1"].service, runs["chat-1"].throughput) == ("chat", 100)
    assert [(each.id, len(each.shapes)) for each in after.jobs] == [("whale", 3)]


def test_a_failed_replica_is_replaced_and_a_finished_service_is_gone():
    instance = Instance(
        machines=[machine("m"), machine("n")],
        jobs=[],
        running=[replica("chat-0", "m")],
        services=[CHAT],
    )
    assert fragpack.solve(instance).placements == []
    failed = fragpack.apply(instance, None, failed=["m"])
    assert (failed.jobs, [row.machine for row in fragpack.solve(failed).placements]) == ([], ["n"])
    ended = fragpack.apply(instance, None, finished=["chat"])
    assert (ended.running, ended.services) == ([], [])


def test_a_service_that_arrives_in_a_file_replaces_the_one_of_its_id(tmp_path):
    instance, path = only_a_service(), tmp_path / "new.json"
    fragpack.save(instance.replace(services=[CHAT, CHAT | {"id": "more"}]), path)
    after = fragpack.apply(instance, None, jobs=path)
    assert [(each.id, each.demand) for each in after.services] == [("chat", 10), ("more", 10)]


def test_a_drain_keeps_a_replica_in_its_zone():
    instance = Instance(
        machines=[zoned("a1"), zoned("b1"), zoned("a2")],
        jobs=[],
        running=[replica("r", "a1"), replica("s", "b1")],
        services=[CHAT | {"survive": "zone"}],
    )
    result = fragpack.defrag(instance, drain=["a1"])
    assert [(row.job, row.machine) for row in result.plan.moves] == [("r", "a2")]


def test_size_chooses_shapes_and_machines_together():
    kinds = [machine("x", [100], gpu_type="X", price=10), machine("y", gpu_type="Y", price=7)]
    jobs = [job("a", 100, shapes=EITHER), job("b", 100, gpu_type="X")]
    result = fragpack.size(Instance(machines=[], jobs=jobs), kinds)
    assert (result.buy, result.status) == ({"x": 1, "y": 1}, "optimal")


def test_size_buys_in_enough_zones_to_survive():
    instance = Instance(machines=[], jobs=[], services=[CHAT | {"survive": "zone"}])
    kinds = [zoned("a", price=1), zoned("b", price=5), zoned("c", price=3)]
    assert fragpack.size(instance, kinds).buy == {"a": 1, "c": 1}
    with pytest.raises(InputError, match="list a kind for each value"):
        fragpack.size(instance, [machine("kind", price=1)])


def test_a_forecast_starts_a_job_in_the_shape_that_is_free_first():
    instance = Instance(
        machines=X_AND_Y,
        running=[
            job("long", 100, machine="x", slots=[0], duration=50, started=0),
            job("short", 100, machine="y", slots=[0], duration=20, started=0),
        ],
        jobs=[job("a", 100, shapes=EITHER, duration=5)],
    )
    assert [(row.job, row.start) for row in fragpack.forecast(instance).jobs] == [("a", 20)]


def test_a_timed_replay_counts_a_job_once_whatever_its_shape():
    jobs = [job(id, 100, shapes=EITHER, duration=5, arrival=0) for id in "abc"]
    result = fragpack.replay(Instance(machines=X_AND_Y, jobs=jobs), "greedy", mode="timed")
    assert (result.arrived, result.rejected) == (3, 0)
    assert sorted((row.start, row.shape) for row in result.jobs) == [(0, 0), (0, 1), (5, 0)]


def test_explain_says_why_a_job_did_not_get_its_first_shape():
    instance = Instance(machines=X_AND_Y[1:], jobs=[job("a", 100, shapes=EITHER)])
    said = fragpack.explain(instance, fragpack.solve(instance), "a")
    assert (said.shape, said.fallback.reason) == (1, "excluded")


def test_explain_knows_a_group_without_members():
    instance = only_a_service().replace(groups=[{"id": "idle"}])
    with pytest.raises(InputError, match="'idle' is a group with no members"):
        fragpack.explain(instance, fragpack.solve(instance), "idle")


def test_headroom_answers_for_each_shape():
    instance = Instance(machines=X_AND_Y, jobs=[job("a", 100, shapes=EITHER)])
    rows = fragpack.headroom(instance, instance.jobs[0])
    assert [row.by_gpu_type for row in rows] == [{"X": 1}, {"Y": 1}]


def surviving(**fields):
    running = [replica("r", "a"), replica("s", "b")]
    given = {"machines": [zoned("a"), zoned("b")], "jobs": [], "running": running}
    return Instance(**given | {"services": [CHAT | {"survive": "zone"}]} | fields)


def test_defrag_never_trades_a_services_survival_for_a_job():
    instance = surviving(jobs=[job("pair", 100, gpu_count=2)])
    result = fragpack.defrag(instance)
    assert (result.plan.moves, result.plan.placements) == ([], [])
    drained = fragpack.defrag(fragpack.apply(result.instance, result.plan), drain=["a"])
    assert [(row.job, row.machine) for row in drained.plan.moves] == [("r", "b")]


def test_running_replicas_count_against_their_services_quota():
    instance = surviving(
        services=[CHAT | {"demand": 40, "quotas": ["q"]}], quotas=[{"id": "q", "gpu_units": 300}]
    )
    assert len(fragpack.solve(instance).placements) == 1


def test_an_offer_in_another_zone_does_not_make_a_spread_dearer():
    instance = Instance(
        machines=[zoned("a"), zoned("b")],
        jobs=[job("web", 100, count=4, group="g")],
        groups=[{"id": "g", "spread": {"label": "zone", "max_skew": 1}}],
    )
    assert fragpack.size(instance, [zoned("d", price=300)]).buy == {}


@pytest.mark.parametrize(
    ("values", "cause"),
    [(None, "has only 1 member in 'b'"), (["a", "B"], "no machine has its value 'B'")],
)
def test_a_blocked_spread_names_the_zone_that_holds_it_back(values, cause):
    instance = Instance(
        machines=[zoned("a", [100] * 4), zoned("b", [100])],
        jobs=[job("web", 100, count=4, group="g")],
        groups=[{"id": "g", "spread": {"label": "zone", "max_skew": 1, "values": values}}],
    )
    assert cause in fragpack.solve(instance).unplaced[0].detail


def test_a_replica_is_told_of_the_machines_without_its_label():
    shapes = [{"gpu_units": 100, "gpu_type": "X", "throughput": 10}]
    service = CHAT | {"survive": "zone", "shapes": shapes}
    instance = Instance(machines=[zoned("a"), zoned("b"), X_AND_Y[0]], jobs=[], services=[service])
    assert "cannot use 1 machine without a 'zone'" in fragpack.solve(instance).shortfalls[0].detail


def test_apply_takes_services_as_rows_and_matches_their_names_in_any_case():
    row = {"service": "Chat", "demand": 10, "gpus": 1, "throughput": 5}
    instance = fragpack.from_records([{"cpus": 8, "gpus": 4}], services=[row])
    after = fragpack.apply(instance, None, services=[row | {"service": "chat", "demand": 20}])
    assert [(each.id, each.demand) for each in after.services] == [("Chat", 20)]
