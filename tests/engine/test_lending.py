"""Teams that lend and reclaim, in cases that can be worked out by hand."""

import pytest

import fragpack
from fragpack.model import Instance
from fragpack.model.claims import claims_of
from small_cases import job, machine

METHODS = ["greedy", "cpsat", "auto"]


def wants(id, team, gpus=1, **fields):
    return job(id, 100, gpu_count=gpus, quotas=[team], cpu_units=0, memory_units=0) | fields


def runs(id, team, slots, where="m", **fields):
    return wants(id, team, len(slots), machine=where, slots=list(slots), preemptible=True) | fields


def fleet(gpus, guarantees, jobs, running=(), parents=None, **fields):
    quotas = [
        {"id": name, "guarantee": 100 * count, "parent": (parents or {}).get(name)}
        for name, count in guarantees.items()
    ]
    machines = [machine("m", [100] * gpus)]
    return Instance(
        **{"machines": machines, "quotas": quotas, "jobs": jobs, "running": running} | fields
    )


def outcome(instance, method="auto"):
    plan = fragpack.solve(instance, method, work_limit=5)
    assert method == "greedy" or plan.status == "optimal"
    return {row.job for row in plan.placements}, {row.job for row in plan.evictions}


def reasons(instance):
    return {row.job: row.reason for row in fragpack.solve(instance, work_limit=5).unplaced}


def entitled(instance):
    return dict(claims_of(instance).entitled)


@pytest.mark.parametrize("method", METHODS)
def test_the_victims_are_those_that_free_one_rack(method):
    assert outcome(fragpack.load("instances/teams.yaml"), method) == (
        {"pretrain-0", "pretrain-1"},
        {"probe", "decode"},
    )


@pytest.mark.parametrize("method", METHODS)
def test_a_claim_evicts_a_borrower_of_any_rank_and_goes_before_its_own_team(method):
    jobs = [wants("wide", "a", 2, rank=9), wants("owed", "a")]
    instance = fleet(2, {"a": 1, "b": 0}, jobs, [runs("lent", "b", [0, 1], rank=5)])
    assert outcome(instance, method) == ({"owed"}, {"lent"})


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize(("team", "evicts"), [("a", True), ("b", False)])
def test_only_a_teams_own_higher_rank_evicts_within_its_guarantee(team, evicts, method):
    instance = fleet(2, {"a": 3, "b": 0}, [wants("new", team, rank=5)], [runs("old", "a", [0, 1])])
    assert outcome(instance, method) == (({"new"}, {"old"}) if evicts else (set(), set()))


def test_claims_go_by_rank_and_then_in_order():
    jobs = [wants("first", "a", 4), wants("second", "a", 4), wants("third", "a", 2)]
    running = [runs("old", "a", [0, 1])]
    assert entitled(fleet(8, {"a": 8}, jobs, running)).keys() == {"first", "third"}
    jobs[1]["rank"] = 1
    assert entitled(fleet(8, {"a": 8}, jobs, running)).keys() == {"second", "third"}


@pytest.mark.parametrize(
    "flaw",
    [
        {"withheld": "on hold"},
        {"reclaims": False},
        {"arrival": 5},
        {"cpu_units": 99},
        {"gpu_units": 0, "gpu_count": 0},
        {"shapes": [{"gpu_count": 1}, {"gpu_count": 3}]},
    ],
)
def test_a_job_without_a_claim_uses_up_no_guarantee(flaw):
    jobs = [wants("odd", "a", 2) | flaw, wants("next", "a", 2)]
    assert entitled(fleet(4, {"a": 2}, jobs, now=0)) == {"next": "a"}


def test_a_guarantee_of_one_type_gets_nobody_evicted_on_another():
    def with_job(**fields):
        return fleet(
            0,
            {},
            [wants("new", "a", **fields)],
            [runs("old", "b", [0], "t")],
            machines=[machine("s", [100], gpu_type="S"), machine("t", [100], gpu_type="T")],
            quotas=[{"id": "a", "guarantee": 100, "gpu_type": "S"}, {"id": "b"}],
        )

    assert entitled(with_job(gpu_type="S")) == {"new": "a"}
    assert entitled(with_job()) == entitled(with_job(gpu_type="T")) == {}


IN_A_DEPARTMENT = {"a": "d", "b": "d"}


@pytest.mark.parametrize("method", METHODS)
def test_a_team_reclaims_from_its_sibling_within_their_departments_guarantee(method):
    running = [runs(f"old{slot}", "b", [slot], evict_cost=1 + slot) for slot in range(2)]
    instance = fleet(2, {"d": 2, "a": 1, "b": 1}, [wants("new", "a")], running, IN_A_DEPARTMENT)
    assert outcome(instance, method) == ({"new"}, {"old0"})


@pytest.mark.parametrize("method", METHODS)
def test_a_department_reclaims_from_outside_for_a_team_that_is_over(method):
    running = [runs("own", "b", [0], evict_cost=1), runs("other", "c", [1, 2])]
    guarantees = {"d": 3, "a": 1, "b": 0, "c": 0}
    instance = fleet(3, guarantees, [wants("new", "a", 2)], running, IN_A_DEPARTMENT)
    assert outcome(instance, method) == ({"new"}, {"other"})


def test_a_departments_claim_does_not_evict_a_sibling_beside_a_teams():
    jobs, running = [wants("one", "b"), wants("two", "b")], [runs("old", "a", [0, 1])]
    instance = fleet(3, {"d": 5, "a": 1, "b": 1}, jobs, running, IN_A_DEPARTMENT)
    assert outcome(instance) == ({"one"}, set())


@pytest.mark.parametrize(("parents", "evicted"), [({"a": "d"}, set()), (IN_A_DEPARTMENT, {"old"})])
def test_a_team_claims_no_more_from_rivals_than_its_department_has(parents, evicted):
    jobs, running = [wants("new", "a")], [runs("old", "b", [0])]
    assert outcome(fleet(1, {"d": 0, "a": 1, "b": 0}, jobs, running, parents))[1] == evicted


@pytest.mark.parametrize(
    ("guarantee", "preemptible", "reason"), [(2, True, "protected"), (0, False, "not_preemptible")]
)
def test_a_failed_claim_names_what_holds_its_room(guarantee, preemptible, reason):
    running = [runs("old", "b", [0, 1], preemptible=preemptible)]
    instance = fleet(2, {"a": 2, "b": guarantee}, [wants("new", "a")], running)
    assert reasons(instance) == {"new": reason}


def test_a_claim_can_lose_to_another():
    jobs = [wants("low", "a"), wants("high", "b", rank=1)]
    assert reasons(fleet(1, {"a": 1, "b": 1}, jobs)) == {"low": "outranked"}


@pytest.mark.parametrize("method", ["greedy", "auto", "easy", "horizon"])
def test_a_timed_replay_takes_back_what_it_has_lent(method):
    jobs = [
        wants("borrower", "b", 2, preemptible=True, duration=10),
        wants("owner", "a", 2, arrival=3, duration=4),
    ]
    instance = fleet(2, {"a": 2, "b": 0}, jobs)
    result = fragpack.replay(instance, method, mode="timed", work_limit=0.1)
    assert fragpack.check_schedule(instance, result.schedule) == []
    starts = [(step.time, row.job) for step in result.schedule for row in step.placements]
    assert (result.evictions, starts) == (1, [(0, "borrower"), (3, "owner"), (7, "borrower")])


@pytest.mark.parametrize("method", ["greedy", "auto", "horizon"])
def test_a_borrower_and_its_victim_do_not_swap_for_ever(method):
    lasting = {"duration": 100, "preemptible": True}
    running = [runs("small", "a", [0], **lasting), runs("mid", "a", [1, 2], **lasting)]
    instance = fleet(4, {"a": 1, "b": 3}, [wants("big", "b", 4, rank=1, **lasting)], running)
    result = fragpack.replay(instance, method, mode="timed", work_limit=0.1)
    assert (result.evictions, fragpack.check_schedule(instance, result.schedule)) == (3, [])


def test_a_claim_is_credited_to_the_type_that_the_job_gets():
    machines = [machine(kind, [100], gpu_type=kind) for kind in "ST"]
    quotas = [{"id": kind, "guarantee": 100, "gpu_type": kind} for kind in "ST"]
    for free, busy in ("ST", "TS"):
        running = [runs("old", "S", [0], busy, quotas=[], preemptible=False)]
        jobs = [wants("new", "S", quotas=["S", "T"])]
        instance = fleet(0, {}, jobs, running, machines=machines, quotas=quotas)
        assert fragpack.explain(instance, fragpack.solve(instance), "new").entitled_by == free


def test_headroom_leaves_out_what_others_reserve():
    quotas = [
        {"id": "all", "gpu_units": 400},
        {"id": "a", "parent": "all", "reserved": 300},
        {"id": "b", "parent": "all"},
    ]
    instance = fleet(8, {}, [], quotas=quotas)
    counts = [fragpack.headroom(instance, fragpack.Job(**wants("x", t)))[0].count for t in "ab"]
    assert counts == [4, 1]


CHAIN = [{"id": str(at), "parent": str(at - 1) if at else None} for at in range(40)]
SIBLINGS = [{"id": "p"}, *({"id": name, "parent": "p", "reserved": 1} for name in "ab")]


@pytest.mark.parametrize(
    ("quotas", "complaint"),
    [
        ([{"id": "a", "parent": "b"}, {"id": "b", "parent": "a"}], "'a' -> 'b' -> 'a'"),
        ([{"id": "a", "parent": "tpo"}, {"id": "top"}], "unknown parent 'tpo'"),
        ([{"id": "a", "gpu_units": 1, "guarantee": 2}], "a guarantee of 2.*above its cap of 1"),
        ([{"id": "a", "gpu_units": 1, "reserved": 2}], "a reserve of 2.*above its cap of 1"),
        (
            [{"id": "p", "gpu_type": "S", "gpu_units": 5}, SIBLINGS[1]],
            "reserves GPUs of a type that 'p'",
        ),
        (CHAIN, "may have 32 levels"),
        (SIBLINGS, "reserves of both 'a' and 'b'"),
    ],
)
def test_a_faulty_tree_is_refused(quotas, complaint):
    jobs = [job("x", 1, quotas=["a", "b"])] if quotas is SIBLINGS else []
    with pytest.raises(ValueError, match=complaint):
        fleet(1, {}, jobs, quotas=quotas)
