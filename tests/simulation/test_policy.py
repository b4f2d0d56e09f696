import pytest

import fragpack
from fragpack import Placement
from fragpack.simulation.replay.run import replay
from random_instances import tiny_instance
from replay_instances import cluster, job, workload


def by_solving(batch, free):
    return fragpack.solve(fragpack.Instance.model_validate(batch.model_dump()), "greedy")


@pytest.mark.parametrize("mode", ["fill", "timed"])
@pytest.mark.parametrize("seed", range(25))
def test_kept_state_equals_solving_each_batch_afresh(mode, seed):
    instance = workload(seed, 40) if seed < 3 else tiny_instance(seed, groups=True)
    # Kept state prices waiting and lateness once, which matters only with a low `unserved`.
    instance = instance.replace(weights={"fragmentation": 1}, patience=False)
    kept, afresh = (replay(instance, m, mode=mode, batch_size=2) for m in ("greedy", by_solving))
    assert kept.jobs == afresh.jobs
    assert afresh.method == "by_solving"


def test_a_policy_sees_what_runs_and_what_is_free():
    seen = []

    def first_slot(batch, free):
        seen.append(([j.id for j in batch.running], batch.now, free["m0"].gpu_slots))
        return [{"job": j.id, "machine": "m0", "slots": [0]} for j in batch.jobs]

    jobs = [job("a", 30, arrival=0, duration=5), job("b", 20, arrival=1), job("c", 5, arrival=9)]
    replay(cluster(jobs), first_slot, mode="timed")
    assert seen == [([], 0, [100]), (["a"], 1, [70]), (["b"], 9, [80])]


def on(machine, slots, name=None):
    return lambda batch, _: [Placement(job=name or batch.jobs[0].id, machine=machine, slots=slots)]


@pytest.mark.parametrize(
    ("policy", "message"),
    [
        (on("m0", [0]), "batch 2: job 'b' on 'm0' needs 100 GPU units on slot 0, 0 are free"),
        (on("m9", [0]), "batch 1: .*unknown machine"),
        (on("m0", [7]), r"has slots \[7\]"),
        (on("m0", [0], "b"), "batch 1: job 'b' is not in the batch"),
        (lambda *both: on("m0", [0])(*both) + on("m0", [1])(*both), "listed 2 times"),
        (lambda batch, _: on("m0", [len(batch.running)])(batch, _), "max_per_machine is 1"),
        (lambda *_: None, "expected a plan or a list of placements"),
        (lambda *_: [{"job": "a"}], "machine"),
        (lambda *both: fragpack.Plan(placements=[], moves=on("m0", [0])(*both)), "only places"),
    ],
)
def test_answers_are_checked(policy, message):
    jobs, groups = [job(name, group="g") for name in "ab"], [{"id": "g", "max_per_machine": 1}]
    with pytest.raises(fragpack.InputError, match=message):
        replay(cluster(jobs, slots=[100, 100], groups=groups), policy)


def test_a_policy_s_own_error_reaches_the_caller():
    with pytest.raises(ZeroDivisionError):
        replay(workload(0), lambda *_: 1 / 0)
