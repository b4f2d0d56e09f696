"""Every command, on cards that are cut."""

import pytest

import fragpack
from fragpack.model import Instance, Job
from random_instances import busy_cut_instance
from small_cases import machine

pytestmark = pytest.mark.filterwarnings("ignore::fragpack.InputWarning")
each_instance = pytest.mark.parametrize("seed", range(6))


def one_card(jobs, running=(), **fields):
    machines = [machine("m", [800], geometry="A100-80GB")]
    return Instance(machines=machines, jobs=jobs, running=running, **fields)


def runs(id, profile, start, **fields):
    return {"id": id, "profile": profile, "machine": "m", "slots": [0], "starts": [start]} | fields


HALF = {"id": "half", "profile": "4g.40gb"}


@each_instance
def test_plans_pass_the_checker_and_can_be_explained_and_applied(seed):
    instance = busy_cut_instance(seed)
    for method in ("first-fit", "random", "greedy", "lookahead", "horizon", "cpsat", "auto"):
        plan = fragpack.solve(instance, method, work_limit=0.02)
        assert fragpack.check(instance, plan)
    running = {job.id: job.starts for job in fragpack.apply(instance, plan).running}
    for row in plan.placements[:4]:
        assert (
            fragpack.explain(instance, plan, row.job).chosen.starts
            == row.starts
            == running[row.job]
        )


@each_instance
@pytest.mark.parametrize("method", ["greedy", "horizon"])
def test_replays_keep_the_rules(seed, method):
    instance = busy_cut_instance(seed)
    filled = fragpack.replay(instance, method, batch_size=2)
    assert fragpack.check(filled.instance, filled.plan)
    timed = fragpack.replay(instance, method, mode="timed")
    assert fragpack.check_schedule(instance, timed.schedule) == []


@pytest.mark.parametrize("goal", [{}, {"admit": ["half"]}])
def test_defrag_mends_misaligned_slices(goal):
    result = fragpack.defrag(one_card([HALF], [runs("small", "1g.10gb", 1)]), **goal)
    [move], [placed] = result.plan.moves, result.plan.placements
    assert (move.starts[0] >= 4, placed.starts) == (True, [0])


def test_a_higher_rank_evicts_only_what_is_under_its_start():
    running = [runs(f"at{at}", "1g.10gb", at, preemptible=True) for at in (3, 4, 5)]
    for method in ("greedy", "auto"):
        plan = fragpack.solve(one_card([HALF | {"rank": 1}], running), method)
        assert [row.job for row in plan.evictions] == ["at3"]


def test_an_old_job_reserves_its_slices():
    running = [runs("early", "1g.10gb", 0, duration=10), runs("late", "3g.40gb", 4, duration=99)]
    jobs = [
        HALF | {"arrival": -500, "duration": 50},
        {"id": "short", "profile": "1g.10gb", "duration": 5},
        {"id": "long", "profile": "1g.10gb", "duration": 50},
    ]
    instance = one_card(jobs, running, now=0)
    plan = fragpack.solve(instance)
    assert [(row.job, row.starts, row.start) for row in plan.reservations] == [("half", [0], 10)]
    assert [row.job for row in plan.placements] == ["short"]
    assert {row.job: row.start for row in fragpack.forecast(instance).jobs} == {
        "half": 10,
        "short": 0,
        "long": 60,
    }


def test_a_quota_counts_an_instance_as_its_share():
    jobs = [{"id": "a", "profile": "2g.20gb", "count": 3, "quotas": ["q"]}]
    plan = fragpack.solve(one_card(jobs, quotas=[{"id": "q", "gpu_units": 599}]))
    assert len(plan.placements) == 2


def test_a_failed_card_holds_no_instance():
    instance = Instance(
        machines=[machine("m", [800, 800], geometry="A100-80GB")], jobs=[HALF | {"count": 2}]
    )
    plan = fragpack.solve(fragpack.apply(instance, None, failed=[("m", 0)]))
    assert [row.slots for row in plan.placements] == [[1]]


def test_size_buys_by_what_the_cards_can_be_cut_into():
    # By their shares, six 4g instances would fill three cards. But a card has one start for them.
    kinds = [
        machine("one", [800], geometry="A100-80GB", price=10),
        machine("four", [800] * 4, geometry="A100-80GB", price=35),
    ]
    result = fragpack.size(Instance(machines=[], jobs=[HALF | {"count": 6}]), kinds)
    assert (result.buy, result.cost, result.lower_bound) == ({"one": 2, "four": 1}, 55, 55)


def test_a_cluster_state_takes_starts_or_chooses_them():
    state, three = fragpack.ClusterState(one_card([])), Job(id="three", profile="3g.40gb")
    assert state.slot_choices(three, "m") == [[0]]
    with pytest.raises(fragpack.InputError, match="only at 0 or 4"):
        state.place(three, "m", [0], [2])
    state.place(three, "m", [0])
    assert (state.spot("three"), state.starts("three")) == (("m", [0]), [4])
    small = Job(id="small", profile="1g.10gb")
    assert [state.obstacle(small, "m", [0], [at]) for at in (3, 4)] == [None, "gpu"]
    assert state.obstacle(Job(id="whole", profile="7g.80gb"), "m", [0]) == "gpu"
    assert state.obstacle(Job(id="plain", gpu_units=1), "m", [0]) == "geometry"
