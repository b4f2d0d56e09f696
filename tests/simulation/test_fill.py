import json
import os
import signal
import threading

import pytest

import fragpack
from fragpack.model.options import BASELINES
from fragpack.model.workload import learn_workload_types, workload_types_of
from fragpack.simulation.replay.run import replay
from random_instances import tiny_instance
from replay_instances import cluster, job, workload

SEARCH = {"work_limit": 0.02, "batch_size": 10}


def spots(plan):
    return {row.job: (row.machine, row.slots) for row in plan.placements}


@pytest.mark.parametrize("method", ["greedy", *BASELINES])
def test_one_job_at_a_time_is_the_method_s_own_pass(method):
    instance = workload(1)
    instance = instance.replace(workload_types=workload_types_of(instance))
    plan = fragpack.solve(instance, method)
    result = replay(instance, method)
    assert spots(result.plan) == spots(plan)
    assert result.plan.objective == plan.objective
    assert result.batches == 60


@pytest.mark.parametrize("method", ["greedy", "random", "auto", "cpsat", "lookahead"])
@pytest.mark.parametrize("seed", range(8))
def test_all_batches_are_one_legal_plan(method, seed):
    instance = tiny_instance(seed, groups=True, moves=seed % 4 == 0)
    result = replay(instance, method, batch_size=2, shuffle=True, seed=seed, work_limit=0.02)
    assert fragpack.check(instance, result.plan)
    assert fragpack.check(result.instance, result.plan)
    assert result.warnings == []
    assert result.samples[-1].fragmentation == pytest.approx(
        result.plan.objective.fragmentation, abs=1e-6
    )


@pytest.mark.parametrize(
    ("method", "settings"),
    [("greedy", {}), ("best-fit", {}), ("auto", SEARCH), ("lookahead", SEARCH)],
)
def test_later_jobs_do_not_change_earlier_spots(method, settings):
    first = workload(2, 30)
    futures = [job("x", 100, gpu_count=4, count=40)], [job("x", 35, cpu_units=30, count=90)]
    plans = [
        replay(first.replace(jobs=[*first.jobs, *later]), method, **settings).plan
        for later in futures
    ]
    early = [{j.id: spots(plan).get(j.id) for j in first.jobs} for plan in plans]
    assert early[0] == early[1]


def types_shown(instance, **settings):
    shown = []
    replay(instance, lambda batch, free: shown.append(batch.workload_types) or [], **settings)
    return shown


def test_types_are_learned_from_the_jobs_that_have_come():
    instance = workload(3)
    shown = types_shown(instance, batch_size=20)
    assert shown == [learn_workload_types(instance.jobs[:end]) for end in (20, 40, 60)]


def test_learning_from_a_share_ignores_given_types_and_then_stops():
    instance = workload(3, workload_types=[{"gpu_units": 1, "probability": 1}])
    assert types_shown(instance)[-1] == instance.workload_types
    shown = types_shown(instance, learn_from=0.25, batch_size=10)
    assert shown[0] == learn_workload_types(instance.jobs[:10])
    assert shown[1:] == [learn_workload_types(instance.jobs[:15])] * 5


@pytest.mark.parametrize(("slots", "placed"), [(4, "g0 a g1 g2"), (3, "a")])
def test_a_gang_waits_for_its_members_and_holds_no_room_meanwhile(slots, placed):
    jobs = [job("g0", group="g"), job("a"), job("g1", group="g"), job("g2", group="g")]
    instance = cluster(jobs, slots=[100] * slots, groups=[{"id": "g", "min_placed": 3}])
    result = replay(instance, "first-fit")
    assert list(spots(result.plan)) == placed.split()
    assert spots(result.plan)["a"] == ("m0", [0])
    assert [sample.queued for sample in result.samples] == [0, 1, 1, 2, 0]


def test_a_search_beats_greedy_within_a_batch():
    instance = cluster([job("a", 60), job("b", 50), job("c", 50)])
    assert replay(instance, "greedy", batch_size=3).allocation == 0.6
    assert replay(instance, "cpsat", 10, batch_size=3).allocation == 1
    assert replay(instance, "cpsat", 10, batch_size=1).allocation == 0.6


def test_windows_take_jobs_by_arrival():
    jobs = [job(str(time), 1, arrival=time) for time in (1.1, 0, 0.05, 0.1, 1.05)]
    seen = []
    replay(cluster(jobs), lambda batch, _: seen.append(batch.jobs) or [], batch_window=0.1)
    assert [[j.id for j in batch] for batch in seen] == [["0"], ["0.05", "0.1"], ["1.05", "1.1"]]


@pytest.mark.parametrize("load", [0.3, 8])
def test_load_cuts_or_pads_by_seed(load):
    one, again, other = (
        replay(workload(4), "greedy", shuffle=True, load=load, seed=seed) for seed in (1, 1, 2)
    )
    sizes = [j.gpu_size for j in one.instance.jobs]
    assert sum(sizes[:-1]) < load * 2000 <= sum(sizes)
    assert one.instance == again.instance != other.instance
    assert fragpack.check(one.instance, one.plan)


@pytest.mark.parametrize(("load", "gangs"), [(0.01, 1), (2, 4)])
def test_gangs_are_cut_and_padded_whole(load, gangs):
    groups = [{"id": name, "min_placed": 2} for name in ("g", "g-pad0")]
    jobs = [job(f"{g['id']}-{at}", group=g["id"]) for at in (0, 1) for g in groups]
    result = replay(cluster(jobs, slots=[100] * 4, groups=groups), "greedy", load=load)
    assert (len(result.instance.groups), result.arrived) == (gangs, 2 * gangs)


def test_rejections_are_told_by_size():
    jobs = [job("half", 50), job("pair", gpu_count=2), job("cpu", 0), job("one"), job("late")]
    result = replay(cluster(jobs, slots=[100, 100]), "greedy")
    assert result.to_csv("sizes").splitlines() == [
        "size,jobs,rejected",
        "no GPU,1,0",
        "part of a GPU,1,0",
        "1 GPU,2,1",
        "2 GPUs,1,1",
    ]
    last = result.samples[-1]
    assert (last.load, last.allocation, last.rejected, last.machines_in_use) == (2.25, 0.75, 2, 1)
    assert json.loads(result.model_dump_json())["jobs"][1]["machine"] is None


@pytest.mark.parametrize("mode", ["fill", "timed"])
@pytest.mark.parametrize(
    "instance", [cluster([]), cluster([job("a", 0)], slots=[]), cluster([], 0)]
)
def test_empty_and_cpu_only(instance, mode):
    result = replay(instance, mode=mode)
    assert (result.placed, result.allocation) == (len(instance.jobs), 0)


@pytest.mark.parametrize("how", ["interrupted", "cancelled"])
def test_a_stop_keeps_the_batches_so_far(how):
    cancel, reports = threading.Event(), threading.Semaphore(0)

    def policy(batch, free):
        if batch.jobs[0].id == "j9":
            cancel.set() if how == "cancelled" else os.kill(os.getpid(), signal.SIGINT)
            while reports.acquire(blocking=False):
                pass
            assert all(reports.acquire(timeout=30) for _ in range(2))
        return fragpack.solve(batch, "greedy")

    instance = workload(5)
    result = replay(instance, policy, cancel=cancel, on_progress=lambda *_: reports.release())
    assert (result.stop_reason, result.arrived) == (how, 10)
    assert result.placed > 0
    assert fragpack.check(instance, result.plan)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"batch_size": 0}, "batch_size: must be at least 1"),
        ({"batch_size": 2, "batch_window": 1}, "not both"),
        ({"mode": "timed", "shuffle": True}, "ignore arrival times"),
        ({"defrag_every": 5, "defrag_moves": 1}, "takes timed mode"),
        ({"mode": "timed", "defrag_every": 5}, "both a period and a number"),
        ({"learn_from": 20}, "learn_from"),
        ({"load": float("nan")}, "load"),
        ({"method": "gredy"}, "did you mean 'greedy'"),
    ],
)
def test_bad_settings_are_named(settings, message):
    with pytest.raises(fragpack.InputError, match=message):
        replay(workload(0), **settings)


def test_padding_is_refused_where_it_would_not_end():
    with pytest.raises(fragpack.InputError, match="jobs that want them"):
        replay(cluster([job("a", 0)]), load=1)
    with pytest.raises(fragpack.InputError, match="limit of 1,000,000"):
        replay(cluster([job("a", 1)], slots=[10**9]), load=1)
