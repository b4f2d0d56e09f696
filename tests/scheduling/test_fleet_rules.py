"""Replays keep every rule of a fleet. Each one's schedule or plan has passed the checker."""

import pytest

import fragpack
from fragpack.model.options import TIMED_METHODS
from random_instances import fleet_instance
from replay_instances import cluster, job, with_times

METHODS = ["greedy", "best-fit", "cpsat", "lookahead", *TIMED_METHODS]


def by_solving(batch, free):
    return fragpack.solve(fragpack.Instance.model_validate(batch.model_dump()), "greedy")


@pytest.mark.parametrize("method", [*METHODS, by_solving])
def test_mixed_rules_hold_in_both_modes(method):
    evictions = 0
    for seed in range(3 if method in ("cpsat", "lookahead") else 8):
        instance = with_times(fleet_instance(seed, whole=seed % 2, machine_count=6), seed)
        filled = fragpack.replay(instance, method, batch_size=3, work_limit=0.005)
        assert fragpack.check(instance, filled.plan)
        assert filled.evictions == len(filled.plan.evictions)
        timed = fragpack.replay(instance, method, mode="timed", work_limit=0.005)
        assert fragpack.check_schedule(instance, timed.schedule) == timed.warnings == []
        evictions += filled.evictions + timed.evictions
    assert evictions


@pytest.mark.parametrize("method", TIMED_METHODS)
def test_reserving_leaves_no_job_waiting_on_an_idle_cluster(method):
    for seed in range(10):
        instance = with_times(fleet_instance(seed, machine_count=6), seed).replace(weights={})
        error = [None, 3][seed % 2]
        result = fragpack.replay(instance, method, mode="timed", estimate_error=error)
        left = {row.job for row in result.jobs if row.machine is None}
        alone = [j for j in instance.jobs if j.id in left and j.group is None]
        assert not fragpack.solve(instance.replace(jobs=alone, running=[]), "best-fit").placements


def spot(name, slot, **fields):
    return job(name, machine="m0", slots=[slot], preemptible=True, duration=100, **fields)


@pytest.mark.parametrize("method", [*METHODS, "auto", by_solving])
def test_an_evicted_job_waits_and_then_runs_afresh(method):
    jobs = [job("urgent", arrival=10, duration=5, rank=1), job("next", arrival=20, duration=1)]
    instance = cluster(jobs, running=[spot("spot", 0)])
    result = fragpack.replay(instance, method, mode="timed", work_limit=0.01)
    assert {row.job: row.start for row in result.jobs} == {"urgent": 10, "spot": 15, "next": 115}
    assert (result.evictions, result.arrived) == (1, 2)


def test_a_job_that_the_replay_started_is_never_evicted():
    jobs = [job("low", duration=50), job("high", arrival=1, duration=1, rank=1)]
    instance = cluster(jobs, slots=[100, 1], running=[spot("tiny", 1, units=1)])
    assert fragpack.replay(instance, "greedy", mode="timed").jobs[1].start == 50


def test_an_evicted_gang_starts_again_without_the_members_that_finished():
    running = [spot("a", 0, group="g"), spot("b", 1, group="g")]
    jobs = [job("urgent", arrival=1, duration=5, rank=1)]
    instance = cluster(jobs, 1, [100] * 2, running=running, groups=[{"id": "g", "min_placed": 3}])
    result = fragpack.replay(instance, "horizon", mode="timed")
    assert {row.job: row.start for row in result.jobs} == {"urgent": 1, "a": 6, "b": 6}


@pytest.mark.parametrize("method", ["greedy", by_solving])
@pytest.mark.parametrize(("mode", "evictions"), [("fill", 1), ("timed", 2)])
def test_disruptions_are_capped_for_each_plan(method, mode, evictions):
    running = [spot(f"s{slot}", slot, quotas="q") for slot in (0, 1)]
    jobs = [job(f"u{at}", arrival=at, rank=1) for at in (1, 2)]
    instance = cluster(jobs, 1, [100] * 2, running=running, quotas=[{"id": "q", "disruptions": 1}])
    assert fragpack.replay(instance, method, mode=mode).evictions == evictions


def test_the_plan_of_all_batches_has_no_eviction_that_a_later_one_made_needless():
    running = [spot("small", 0, units=20), spot("large", 0, units=80)]
    instance = cluster([job("a", 20, rank=1), job("b", 60, rank=1)], running=running)
    result = fragpack.replay(instance, "greedy")
    assert [row.job for row in result.plan.evictions] == ["large"]
    assert (result.allocation, result.evictions) == (1, 1)


def test_ranks_decide_among_jobs_that_come_at_one_moment():
    instance = cluster([job("low", duration=5), job("high", duration=5, rank=1)])
    assert [row.start for row in fragpack.replay(instance, "greedy", mode="timed").jobs] == [5, 0]


@pytest.mark.parametrize(
    ("answer", "message"),
    [
        ({"evictions": [{"job": "held"}]}, "is evicted, but is withheld"),
        ({"placements": [{"job": "j", "machine": "m1", "slots": [0]}]}, "holds 200 gpu_units"),
    ],
)
def test_a_policy_is_held_to_the_rules_of_a_fleet(answer, message):
    running, quotas = [spot("held", 0, withheld="no", quotas="q")], [{"id": "q", "gpu_units": 100}]
    instance = cluster([job("j", quotas="q", rank=1)], 2, running=running, quotas=quotas)
    with pytest.raises(fragpack.InputError, match=message):
        fragpack.replay(instance, lambda *_: fragpack.Plan(**{"placements": []} | answer))
