"""Explain, headroom and marginal scores under ranks, quotas, eviction and topology."""

from collections import Counter
from itertools import combinations, islice
from random import Random

import pytest

from exhaustive import legal_plans, plan_of
from fragpack import (
    ClusterState,
    InputError,
    InputWarning,
    Instance,
    Job,
    Placement,
    apply,
    check,
    explain,
    headroom,
    marginal_score,
    solve,
)
from fragpack.checker import Cluster
from fragpack.operating.capacity import shape_of
from random_instances import fleet_instance
from small_cases import job, machine


def spots_of(instance, wanted):
    for each in instance.machines:
        for slots in combinations(range(len(each.gpu_slots)), wanted.gpu_count):
            yield each.id, list(slots)


def one_by_one(instance):
    """Without the rules that a state leaves to its caller."""
    changes = {"min_placed": 0, "segment": None, "near_labels": ["rack"]}
    return instance.replace(groups=[group.model_copy(update=changes) for group in instance.groups])


def test_a_state_scores_unseen_jobs_as_the_checker_does():
    seen = Counter()
    for seed in range(60):
        instance = one_by_one(fleet_instance(seed))
        weights = check(instance, plan_of(instance, [])).weights
        instance = instance.replace(weights=weights)
        state, rows = ClusterState(instance.replace(jobs=[])), []
        for new in instance.jobs:
            before, legal = dict(check(instance, plan_of(instance, rows)).objective), []
            for name, slots in spots_of(instance, new):
                row = Placement(job=new.id, machine=name, slots=slots)
                after = check(instance, plan_of(instance, [*rows, row]))
                score = marginal_score(state, new, name, slots)
                assert (score is not None) == after.feasible, (seed, row)
                seen[state.obstacle(new, name, slots)] += 1
                if score is not None:
                    change = {part: value - before[part] for part, value in after.objective}
                    assert dict(score) == pytest.approx(change, abs=1e-6)
                    seen["scatter"] += score.scatter > 0
                    legal.append(row)
            for row in legal[-1:]:
                state.place(new, row.machine, row.slots)
                rows.append(row)
    assert all(seen[rule] for rule in (None, "quota", "withheld", "same_gpu_type", "scatter")), seen


def test_a_state_judges_a_move_as_the_checker_does():
    seen = Counter()
    for seed in range(80):
        instance = one_by_one(fleet_instance(seed, moves=True))
        for mover in (each for each in instance.running if each.movable):
            state = ClusterState(instance)
            state.remove(mover.id)
            for name, slots in spots_of(instance, mover):
                if (name, slots) != (mover.machine, sorted(mover.slots)):
                    move = Placement(job=mover.id, machine=name, slots=slots)
                    rule = state.obstacle(mover, name, slots)
                    assert (rule is None) == check(instance, plan_of(instance, [], [move])).feasible
                    seen[rule] += 1
    assert seen[None] > 20 and seen["disruptions"], seen


def test_a_state_takes_more_jobs_than_it_has_spare_rows():
    machines = [machine("m", gpu_slots=[1000], resources={"nic": 1})]
    state = ClusterState(
        Instance(machines=machines, jobs=[], quotas=[{"id": "q", "gpu_units": 300}])
    )
    for number in range(300):
        state.place(Job(id=f"j{number}", gpu_units=1, quotas=["q"]), "m", [0])
    assert state.obstacle(Job(id="late", gpu_units=1, quotas=["q"]), "m") == "quota"
    state.place(Job(id="wired", resources={"nic": 1}), "m")
    assert state.obstacle(Job(id="late", resources={"nic": 1}), "m") == "resource"
    for number in range(0, 300, 2):
        state.remove(f"j{number}")
    assert (state.free_slots("m"), state.spot("j1"), state.spot("j2")) == ([850], ("m", [0]), None)
    assert state.obstacle(Job(id="late", gpu_units=150, quotas=["q"]), "m") is None


@pytest.mark.parametrize(
    ("fields", "message"),
    [({"quotas": ["q"]}, "unknown quota 'q'"), ({"machine_count": 2}, "stands for a gang")],
)
def test_a_state_refuses(fields, message):
    with pytest.raises(InputError, match=message):
        marginal_score(Instance(machines=[machine("m")], jobs=[]), Job(id="a", **fields), "m")


def most_gangs(instance, shape):
    """By trying every set of machines for each gang in turn. Each member takes one whole slot."""
    fits = []
    for hosts in combinations(instance.machines, shape.machine_count):
        trial = instance.replace(machines=hosts, jobs=[shape.model_copy(update={"quotas": []})])
        rows = [
            Placement(job=j.id, machine=m.id, slots=[0])
            for j, m in zip(trial.jobs, hosts, strict=True)
        ]
        fits += [hosts] * check(trial, plan_of(trial, rows)).feasible

    def most(first, used):
        best = 0
        for at, hosts in enumerate(fits[first:], first):
            after = used + Counter(host.id for host in hosts)
            held = (
                sum(after[m.id] * 100 for m in instance.machines if quota.covers(m.gpu_type))
                for quota in instance.quotas
            )
            within = all(h <= q.gpu_units for h, q in zip(held, instance.quotas, strict=True))
            if within and all(after[host.id] <= len(host.gpu_slots) for host in hosts):
                best = max(best, 1 + most(at, after))
        return best

    return most(0, Counter())


def test_headroom_is_exact_for_jobs_over_several_machines_and_within_quotas():
    counts, capped = set(), 0
    for seed in range(70):
        rng = Random(seed)
        machines = [
            machine(
                f"m{n}",
                gpu_slots=[100] * rng.randint(1, 3),
                gpu_type=rng.choice("AAAB"),
                labels={"rack": rng.choice("112")} if rng.random() < 0.9 else {},
            )
            for n in range(rng.randint(3, 6))
        ]
        quotas = [
            {
                "id": name,
                "gpu_units": 100 * rng.randint(1, 9),
                "gpu_type": rng.choice([None, "A", "B"]),
            }
            for name in ("p", "q")[: rng.randint(0, 2)]
        ]
        span = rng.choice([1, 2, 2, 4])
        rules = {"same_label": "rack", "segment": {"label": "rack", "size": min(span, 2)}}
        shape = Job(
            id="shape",
            gpu_units=100,
            machine_count=span,
            quotas=[quota["id"] for quota in quotas],
            **{name: rule for name, rule in rules.items() if rng.random() < 0.4},
        )
        instance = Instance(machines=machines, jobs=[], quotas=quotas, workload_types=[])
        (answer,) = headroom(instance, shape)
        assert answer.count == most_gangs(instance, shape) == sum(answer.by_gpu_type.values()), seed
        counts.add(answer.count)
        capped += bool(quotas) and answer.without_quotas > answer.count
    assert len(counts) > 6 and capped > 5


def fleet():
    """`train` evicts the gang `spot`, and `wide` fits in no rack."""
    spot = {"preemptible": True, "group": "spot", "slots": [0]}
    rule = {"gpu_count": 2, "same_label": "rack"}
    return Instance(
        machines=[machine(name, labels={"rack": name[0]}) for name in ("a1", "a2", "b1")],
        running=[job(f"spot-{name}", 50, machine=name, **spot) for name in ("a1", "b1")],
        jobs=[
            job("train", 100, machine_count=2, rank=2, **rule),
            job("wide", 100, machine_count=3, **rule),
        ],
        groups=[{"id": "spot", "min_placed": 2}],
    )


def test_explain_takes_a_gang_by_its_id_or_by_a_member():
    plan = solve(fleet(), "greedy")
    wide = explain(fleet(), plan, "wide")
    assert wide == explain(fleet(), plan, "wide-0")
    assert wide.reason == "same_label"
    assert [(row.rule, row.now, row.if_empty) for row in wide.group.room] == [
        ("room", 1, 3),
        ("same_gpu_type", 1, 3),
        ("same_label", 1, 2),
    ]
    train = explain(fleet(), plan, "train")
    assert (train.state, train.group.spans) == ("placed", {"rack": ["a"]})
    assert train.evicts == ["spot-a1", "spot-b1"]


@pytest.mark.parametrize(
    ("name", "words"),
    [("spot-a1", "makes room there for 'train-"), ("spot-b1", "goes with its gang 'spot'")],
)
def test_explain_says_what_an_eviction_is_for(name, words):
    result = explain(fleet(), solve(fleet(), "greedy"), name)
    assert (result.state, result.reason, result.chosen) == ("evicted", "evicted", None)
    assert words in result.detail


def test_explain_accounts_for_every_job_of_a_fleet():
    for seed in range(15):
        instance = fleet_instance(seed, moves=seed % 2)
        plan = solve(instance, "greedy")
        reasons = {row.job: row.reason for row in plan.unplaced}
        reasons |= {row.job: "evicted" for row in plan.evictions}
        for each in (*instance.jobs, *instance.running):
            result = explain(instance, plan, each.id)
            assert result.reason == reasons.get(each.id)
            assert sum(result.excluded.values()) + result.feasible == len(instance.machines)


def test_headroom_like_a_job_over_several_machines():
    idle = fleet().replace(running=[], groups=fleet().groups[1:])
    assert [headroom(idle, shape_of(idle, name, {}))[0].count for name in ("train", "wide")] == [
        1,
        0,
    ]
    with pytest.raises(InputError, match="name a member, such as 'spot-a1'"):
        shape_of(fleet(), "spot", {})


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"quotas": ["q"]}, "unknown quota 'q'"),
        ({"machine_count": 3, "segment": {"label": "rack", "size": 2}}, "does not divide"),
    ],
)
def test_headroom_refuses(fields, message):
    with pytest.raises(InputError, match=message):
        headroom(fleet(), Job(id="shape", **fields))


def test_after_any_plan_the_evicted_wait_again_and_the_instance_loads():
    evictions = 0
    for seed in range(30):
        instance = fleet_instance(seed)
        for _, plan in islice(legal_plans(instance), 0, 40, 8):
            after = apply(instance, plan)
            assert Instance.model_validate_json(after.model_dump_json()) == after
            assert Cluster(after).rooms == Cluster(instance, plan).rooms
            waiting = {each.id: each for each in after.jobs}
            assert waiting.keys() == {row.job for row in (*plan.unplaced, *plan.evictions)}
            assert all(waiting[row.job].preemptible for row in plan.evictions)
            evictions += len(plan.evictions)
    assert evictions > 20


@pytest.mark.parametrize(
    ("left", "segment", "least", "kept"), [(3, None, 3, None), (3, 2, 2, 2), (1, 2, 1, None)]
)
def test_an_evicted_gang_that_had_lost_members_can_start_again(left, segment, least, kept):
    spot = {"machine": "m", "slots": [0], "preemptible": True, "group": "g", "count": left}
    rule = {"segment": {"label": "rack", "size": segment}} if segment else {}
    instance = Instance(
        machines=[machine("m", labels={"rack": "a"})],
        jobs=[],
        running=[job("r", 10, **spot)],
        groups=[{"id": "g", "min_placed": 4} | rule],
    )
    plan = plan_of(instance, [], evicted=[each.id for each in instance.running])
    with pytest.warns(InputWarning, match=f"min_placed is now {least}"):
        after = apply(instance, plan)
    [group] = after.groups
    assert (group.min_placed, group.segment and group.segment.size) == (least, kept)
    assert len(solve(after, "greedy").placements) == least
    replacements = [Job(id="new", group="g", count=4 - left)]
    assert apply(instance, plan, jobs=replacements).groups == instance.groups


def test_explain_names_the_right_resource_and_scores_without_a_weight():
    instance = Instance(
        machines=[machine("m", gpu_slots=[100], resources={"disk": 1, "nic": 1})],
        running=[{"id": "fixed", "machine": "m", "resources": {"disk": 1, "nic": 1}}],
        jobs=[{"id": "wired", "resources": {"nic": 1}}, {"id": "small", "gpu_units": 30}],
        workload_types=[{"gpu_units": 100, "probability": 1}],
        weights={"fragmentation": 0},
    )
    plan = solve(instance, "greedy")
    assert "1 units of 'nic'" in explain(instance, plan, "wired").detail
    assert explain(instance, plan, "small").chosen.score.fragmentation == 70
