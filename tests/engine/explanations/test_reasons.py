"""Each reason is true of its plan, as judged by plain code and the checker."""

import random
import re
from collections import Counter
from fractions import Fraction
from itertools import combinations, islice

import pytest

from exhaustive import legal_plans, plan_of
from fragpack import Instance, Placement, Quota, check, solve
from fragpack.checker import Cluster
from fragpack.engine.compiling import compile_instance
from fragpack.engine.explanations.choices import reasons_of_plan
from fragpack.engine.plans import layout_of
from fragpack.model.room import Room, excluding_rule
from random_instances import fleet_instance, tiny_instance

SEEDS = 50

TO_SPLIT = "; if it can be split, give it shapes, or import its total with --split"


def reasons(instance, plan):
    problem = compile_instance(instance)
    return reasons_of_plan(instance, problem, layout_of(instance, problem, plan)).unplaced


def spots_in(job, room):
    if job.gpu_count and not job.units_on_card(room.card):
        return []
    choices = combinations(range(len(room.gpu_slots)), job.gpu_count)
    return [list(slots) for slots in choices if room.shortfall(job, slots, None) is None]


def large_slots(job, room):
    return sum(free >= job.units_on_card(room.card) for free in room.gpu_slots)


def expected_reason(instance, plan, job):
    """The code, and numbers that the sentence must have."""
    rooms = Cluster(instance, plan).rooms.values()
    allowed = [room for room in rooms if excluding_rule(job, room.machine) is None]
    if job.withheld:
        return "withheld", []
    if not any(spots_in(job, Room.of(room.machine)) for room in allowed):
        sized = [m for m in instance.machines if job.units_on_card(m.card) or not job.gpu_count]
        if sized and not any(spots_in(job, Room.of(machine)) for machine in sized):
            return "too_big", []
        return "excluded", [len(rooms) - len(allowed), len(rooms)]
    spots = [(room.machine.id, slots) for room in allowed for slots in spots_in(job, room)]
    return verdict_on_spots(instance, plan, job, spots) if spots else shortage(job, allowed)


def shortage(job, rooms):
    with_gpu = [room for room in rooms if large_slots(job, room) >= job.gpu_count]
    if not with_gpu:
        pooled = sum(Fraction(sum(r.gpu_slots), job.units_on_card(r.card)) for r in rooms)
        best = max(large_slots(job, room) for room in rooms)
        if job.gpu_count == 1 and isinstance(job.gpu_units, int):
            best = max(free for room in rooms for free in room.gpu_slots)
        large = sum(large_slots(job, room) for room in rooms)
        in_all = large if large >= job.gpu_count else sum(sum(r.gpu_slots) for r in rooms)
        return "fragmented" if pooled >= job.gpu_count else "cluster_full", [best, in_all]
    for code, amount in {
        "short_of_cpu": lambda holder: holder.cpu_units,
        "short_of_memory": lambda holder: holder.memory_units,
        "short_of_resource": lambda holder: holder.resources.get("nic", 0),
    }.items():
        if (best := max(map(amount, with_gpu))) < amount(job):
            full = not job.gpu_count and sum(map(amount, rooms)) < amount(job)
            return "cluster_full" if full else code, [amount(job), best]
        with_gpu = [room for room in with_gpu if amount(room) >= amount(job)]
    raise AssertionError("the job fits")


def with_placed(instance, plan, rows):
    evicted = [row.job for row in plan.evictions]
    return plan_of(instance, [*plan.placements, *rows], plan.moves, evicted)


def levels(instance, plan):
    verdict = check(instance, plan)
    return [round(stage.value, 7) for stage in verdict.stages], round(verdict.objective.total, 7)


def verdict_on_spots(instance, plan, job, spots):
    rows = [Placement(job=job.id, machine=name, slots=slots) for name, slots in spots]
    plans = [with_placed(instance, plan, [row]) for row in rows]
    if legal := [levels(instance, each) for each in plans if check(instance, each).feasible]:
        return "passed_over" if min(legal) < levels(instance, plan) else "not_worth_it", []
    return "has_room", []


def cluster_after(instance, plan, without=()):
    """The cluster as the plan leaves it, where nothing moves and all else waits."""
    cluster, jobs = Cluster(instance, plan), (*instance.running, *instance.jobs)
    running = [
        dict(job) | cluster.spots[job.id]._asdict() | {"movable": False, "preemptible": False}
        for job in jobs
        if job.id in cluster.spots and job.id not in without
    ]
    return instance.replace(
        running=running, jobs=[], groups=[{"id": g.id} for g in instance.groups]
    )


def most_members(cluster, jobs, group, *, including=None, quotas=True, **waived):
    """The most of these jobs that a legal plan adds to the cluster, with some rules waived."""
    groups = [
        group.model_copy(update=waived) if group and g.id == group.id else g for g in cluster.groups
    ]
    open_quotas = [quota if quotas else Quota(id=quota.id) for quota in cluster.quotas]
    trial = cluster.model_copy(update={"jobs": jobs, "groups": groups, "quotas": open_quotas})
    placed = ({row.job for row in plan.placements} for _, plan in legal_plans(trial))
    return max((len(ids) for ids in placed if including in (None, *ids)), default=0)


RULES_IN_ORDER = {"same_gpu_type": False, "same_label": None, "segment": None}


def assert_true(instance, plan, row):
    """Each claim of the code and the sentence, by trying every way to add the job or its group."""
    job = next(job for job in instance.jobs if job.id == row.job)
    group = next((group for group in instance.groups if group.id == job.group), None)
    waiting = {row.job for row in plan.unplaced}
    jobs = (
        [j for j in instance.jobs if j.id in waiting and j.group == job.group] if group else [job]
    )
    plain, figures = expected_reason(instance, plan, job)
    code, now = row.reason, cluster_after(instance, plan)
    empty = now.replace(running=[])
    if plain in ("withheld", "too_big", "excluded"):
        assert (code, set(figures) - set(numbers_in(row.detail))) == (plain, set())
        return
    if code in ("passed_over", "not_worth_it"):
        assert most_members(now, jobs, group, including=job.id)
        assert code == plain or "gang" in row.detail
        return
    assert not most_members(now, jobs, group, including=job.id) or "was found" in row.detail
    if code == "outranked":
        higher = {j.id for j in instance.jobs if j.rank > job.rank}
        assert most_members(cluster_after(instance, plan, higher), jobs, group, including=job.id)
    elif code == "quota":
        assert re.search(r"quota '(\w+)'", row.detail)[1] in {q for j in jobs for q in j.quotas}
        if row.detail.startswith("wants"):
            # No room would help: it is refused even with machines to itself.
            spare = [m.model_copy(update={"id": f"{m.id}+"}) for m in now.machines]
            roomy, loose = (
                now.replace(machines=[*now.machines, *spare]),
                {"min_placed": 0, "segment": None},
            )
            assert not most_members(roomy, [job], group, **loose)
        if "wherever it has room" in row.detail:
            assert plain == "has_room"
    elif code in ("gang_incomplete", *RULES_IN_ORDER):
        if stated := re.search(r"at most (\d+)", row.detail):
            later = list(RULES_IN_ORDER)[["gang_incomplete", *RULES_IN_ORDER].index(code) :]
            rules = {"min_placed": 0} | {name: RULES_IN_ORDER[name] for name in later}
            cluster = empty if "even on empty" in row.detail else now
            assert most_members(cluster, jobs, group, quotas=False, **rules) <= int(stated[1])
    elif code == "group_rule":
        assert plain == "has_room"
        assert not most_members(now, [job], group, quotas=False, min_placed=0)
    else:
        assert (code, set(figures) - set(numbers_in(row.detail))) == (plain, set())
        if not group:
            assert most_members(empty, jobs, None, quotas=False)
            higher = {j.id for j in instance.jobs if j.rank > job.rank}
            assert not most_members(cluster_after(instance, plan, higher), jobs, None)


def numbers_in(detail):
    return [int(text.replace(",", "")) for text in re.findall(r"(?<![\w'])\d[\d,]*", detail)]


def gang_instance(seed):
    """A gang of alike members on a few racks, behind jobs of a higher rank."""
    rng = random.Random(seed)
    machines = [
        machine(f"m{n}", 1, gpu_type=rng.choice("AAB"), labels={"rack": rng.choice("112")})
        for n in range(rng.randint(2, 4))
    ]
    count = rng.choice([2, 2, 3, 4])
    rules = {"same_label": "rack", "segment": {"label": "rack", "size": 3 if count == 3 else 2}}
    gang = whole(1, machine_count=count, quotas=["team"])
    gang |= {name: rule for name, rule in rules.items() if rng.random() < 0.4}
    urgent = [whole(1, id=f"u{n}", rank=1) for n in range(rng.randint(0, 1))]
    quota = {"id": "team", "gpu_units": rng.choice([100, 400, 400]), "gpu_type": rng.choice("AB")}
    return Instance(machines=machines, jobs=[gang, *urgent], quotas=[quota])


def test_each_reason_is_true_of_any_legal_plan():
    seen = Counter()
    instances = [
        tiny_instance(seed, groups=seed % 3 > 0, moves=seed % 4 == 0) for seed in range(SEEDS)
    ]
    instances += [
        fleet_instance(seed, whole=seed % 2, moves=seed % 5 == 0) for seed in range(SEEDS)
    ]
    for at, instance in enumerate((*instances, *map(gang_instance, range(SEEDS // 2)))):
        plans = [plan for _, plan in islice(legal_plans(instance), 6)]
        for plan in (plans[-1], solve(instance, "greedy")):
            for row in reasons(instance, plan):
                try:
                    assert_true(instance, plan, row)
                except AssertionError as error:
                    raise AssertionError(f"instance {at}: {row}") from error
                seen[row.reason] += 1
    assert len(seen) == 17, seen


def test_a_gang_of_alike_members_is_told_the_first_rule_that_stops_it():
    for seed in range(25):
        instance = gang_instance(seed)
        instance = instance.replace(jobs=[job for job in instance.jobs if job.group])
        empty, group = cluster_after(instance, None), instance.groups[0]
        waived, expected = dict(RULES_IN_ORDER), "passed_over"
        for code in ("gang_incomplete", *RULES_IN_ORDER, "quota"):
            waived.pop(code, None)
            if not most_members(empty, instance.jobs, group, quotas=code == "quota", **waived):
                expected = code
                break
        assert {row.reason for row in reasons(instance, plan_of(instance, []))} == {expected}, seed


def test_shortages_are_true_of_many_unlike_jobs_and_machines():
    rng = random.Random(0)
    machines = [
        {
            "id": f"m{n}",
            "cpu_units": rng.randint(10, 60),
            "memory_units": rng.randint(10, 60),
            "gpu_slots": [rng.randint(20, 100) for _ in range(rng.randint(1, 3))],
            "gpu_type": rng.choice("AB"),
        }
        for n in range(25)
    ]
    jobs = [
        {
            "id": f"j{n}",
            "cpu_units": rng.randint(1, 50),
            "memory_units": rng.randint(1, 50),
            "gpu_units": rng.randint(1, 90),
            "gpu_count": rng.randint(1, 2),
            "gpu_type": rng.choice(["A", "B", None]),
        }
        for n in range(200)
    ]
    instance = Instance(machines=machines, jobs=jobs, workload_types=[])
    plan = solve(instance, "greedy")
    assert len(plan.unplaced) > 100
    for row in plan.unplaced:
        code, figures = expected_reason(instance, plan, instance.jobs[int(row.job[1:])])
        assert (row.reason, set(figures) - set(numbers_in(row.detail))) == (code, set())


def machine(id, gpus, **fields):
    return {"id": id, "cpu_units": 8, "memory_units": 8, "gpu_slots": [100] * gpus} | fields


def whole(gpus, **fields):
    return {"id": "job", "gpu_units": 100, "gpu_count": gpus} | fields


RACKS = [machine(name, 6, labels={"rack": name}) for name in "ab"]
THREE_TAKEN = [whole(3, id=name, machine=name, slots=[0, 1, 2]) for name in "ab"]


@pytest.mark.parametrize(
    ("fields", "reason", "detail"),
    [
        (
            {"jobs": [whole(5)], "running": THREE_TAKEN},
            "fragmented",
            "wants 5 GPUs of 100 units, the best machine has 3 free, 6 are free in all",
        ),
        (
            {"jobs": [whole(200)]},
            "too_big",
            "fits no machine even when empty: wants 200 GPUs of 100 units, the best machine has 6"
            + TO_SPLIT,
        ),
        ({"jobs": [whole(1)], "machines": []}, "too_big", "the cluster has 0 machines"),
        (
            {
                "jobs": [whole(4)],
                "machines": [machine("a", 6, taints=["spot"]), machine("b", 2)],
            },
            "excluded",
            "is excluded from 1 of 2 machines: 1 by taint; it fits no other even when empty: "
            "wants 4 GPUs of 100 units, the best machine has 2",
        ),
        (
            {
                "jobs": [whole(1, count=3, group="g")],
                "groups": [{"id": "g", "min_placed": 3, "max_per_machine": 1}],
            },
            "gang_incomplete",
            "gang 'g' needs 3 members, but there is room for at most 2, "
            "as it allows 1 on a machine",
        ),
        (
            {
                "machines": RACKS,
                "jobs": [whole(6, machine_count=2, same_label="rack"), whole(6, id="x", count=2)],
            },
            "same_label",
            "even on empty machines, gang 'job' needs 2 members, but there is room for at most 1, "
            "as it stays within one 'rack'",
        ),
        (
            {"jobs": [whole(6), whole(6, id="x", count=2, rank=1)]},
            "outranked",
            "its room went to higher ranks: wants 6 GPUs of 100 units, the best machine has 0 "
            "free, 0 units are free in all",
        ),
        (
            {
                "jobs": [whole(2, quotas=["a"]), whole(3, id="x", quotas=["a"], rank=1)],
                "quotas": [{"id": "a", "gpu_units": 400}],
            },
            "quota",
            "wants 200 more, but quota 'a' holds 300 of its 400 gpu_units, of which this plan "
            "gives 300 to higher ranks",
        ),
        (
            {
                "jobs": [whole(1, group="g"), whole(1, id="x", group="g", withheld="on hold")],
                "groups": [{"id": "g", "min_placed": 2}],
            },
            "gang_incomplete",
            "gang 'g' needs 2 members, but only 1 waits, apart from 1 withheld",
        ),
        ({"jobs": [whole(1, withheld="on hold")]}, "withheld", "on hold"),
        (
            {"jobs": [whole(1, unserved_cost=2)], "weights": {"unserved": 1, "activation": 1500}},
            "not_worth_it",
            "fits, but its best spot, on 'a', adds 1,500 and leaving it out costs 2",
        ),
    ],
)
def test_sentences(fields, reason, detail):
    instance = Instance(**{"machines": [machine("a", 6), machine("b", 6)]} | fields)
    row = solve(instance, "greedy").unplaced[0]
    assert (row.reason, row.detail) == (reason, detail)


@pytest.mark.parametrize(
    ("running", "quota", "words"),
    [
        (0, 100, "needs 2 members, but its quotas leave room for at most 1"),
        (2, 300, "needs 4 members and has 2, but its quotas leave room for at most 1"),
    ],
)
def test_a_gang_is_told_that_it_needs_a_whole_further_segment(running, quota, words):
    member = whole(1, group="g", quotas=["team"])
    instance = Instance(
        machines=RACKS,
        running=[member | {"id": f"r{n}", "machine": "a", "slots": [n]} for n in range(running)],
        jobs=[member | {"count": 2}],
        groups=[{"id": "g", "segment": {"label": "rack", "size": 2}}],
        quotas=[{"id": "team", "gpu_units": quota}],
    )
    row = solve(instance, "greedy").unplaced[0]
    assert row.reason == "quota"
    assert words in row.detail


UNITS = {"cpu": "millicore", "memory": "MiB", "gpu": "0.01 GPU", "time": "minute"}
CARDS = [machine("a", 2, gpu_memory=24 * 1024, cpu_units=8000, memory_units=65_535)]


def taking(*shares):
    return [
        {"id": f"r{slot}", "machine": "a", "slots": [slot], "gpu_units": units, "cpu_units": 3500}
        for slot, units in enumerate(shares)
    ]


@pytest.mark.parametrize(
    ("job", "fields", "detail"),
    [
        (
            whole(8),
            {},
            "fits no machine even when empty: wants 8 GPUs, the best machine has 2" + TO_SPLIT,
        ),
        (
            whole(2),
            {"running": taking(1)},
            "wants 2 GPUs, the best machine has 1 free, 1.99 GPUs are free in all",
        ),
        (
            {"gpu_units": 75},
            {"running": taking(50, 50)},
            "wants 0.75 of a GPU, the best GPU has 0.5 free, 1 GPU is free in all",
        ),
        (
            {"gpu_units": 75, "gpu_count": 2},
            {"running": taking(50)},
            "wants 0.75 of each of 2 GPUs, the best machine has that much free on 1, "
            "1.5 GPUs are free in all",
        ),
        (
            {"gpu_memory": 18 * 1024},
            {"running": taking(50, 60)},
            "wants 18 GiB of card memory on a GPU, no GPU has that much free, "
            "0.9 GPUs are free in all",
        ),
        ({"gpu_memory": 70 * 1024}, {}, "needs cards of 70 GiB, the largest has 24 GiB" + TO_SPLIT),
        (
            whole(1, min_gpu_memory=24 * 1024 + 1),
            {},
            "needs cards of 24.001 GiB, the largest has 24 GiB",
        ),
        (
            {"gpu_memory": 70 * 1024, "gpu_type": "L4"},
            {"machines": [CARDS[0] | {"gpu_type": "L4"}, machine("b", 1, gpu_memory=80 * 1024)]},
            "needs cards of 70 GiB, the largest of a type that it accepts has 24 GiB" + TO_SPLIT,
        ),
        (
            {"gpu_memory": 1024},
            {"machines": [machine("b", 1)]},
            "needs cards of 1 GiB, and no machine states its gpu_memory",
        ),
        (
            {"memory_units": 65_536},
            {},
            "fits no machine even when empty: wants 64 GiB of memory, "
            "the best machine has 63.999 GiB",
        ),
        (
            {"cpu_units": 1500},
            {"running": taking(1, 1)},
            "wants 1.5 cores, the best machine has 1 core free, 1 core is free in all",
        ),
        (
            whole(2, quotas=["t"]),
            {"quotas": [{"id": "t", "gpu_units": 150}]},
            "wants 2 GPUs more, but quota 't' holds 0 of its 1.5 GPUs",
        ),
        ({"arrival": 125}, {"now": 60}, "arrives only at 2 h 5 min, and now is 1 h"),
    ],
)
def test_sentences_with_units(job, fields, detail):
    instance = Instance(**{"units": UNITS, "machines": CARDS, "jobs": [{"id": "j"} | job]} | fields)
    assert solve(instance, "greedy").unplaced[0].detail == detail


def test_jobs_that_differ_only_in_the_cards_that_they_need_are_each_told_their_own():
    jobs = [whole(1, id=f"j{size}", min_gpu_memory=size * 1024) for size in (40, 80)]
    plan = solve(Instance(units=UNITS, machines=CARDS, jobs=jobs), "greedy")
    assert [row.detail.split(",")[0] for row in plan.unplaced] == [
        "needs cards of 40 GiB",
        "needs cards of 80 GiB",
    ]
