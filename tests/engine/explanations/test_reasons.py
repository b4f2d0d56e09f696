"""Each reason is true of its plan, as judged by plain code and the checker."""

import random
import re
from collections import Counter
from fractions import Fraction
from itertools import combinations, islice

import pytest

from exhaustive import legal_plans, plan_of
from fragpack import Instance, Placement, check, solve
from fragpack.checker import Cluster
from fragpack.engine.compiling import compile_instance
from fragpack.engine.explanations.reasons import unplaced_with_reasons
from fragpack.engine.solving.plans import layout_of
from fragpack.model.room import Room, excluding_rule
from random_instances import tiny_instance


def reasons(instance, plan):
    problem = compile_instance(instance)
    return unplaced_with_reasons(instance, problem, layout_of(instance, problem, plan))


def spots_in(job, room):
    if job.gpu_count and not job.units_on(room.machine.gpu_type):
        return []
    choices = combinations(range(len(room.gpu_slots)), job.gpu_count)
    return [list(slots) for slots in choices if room.shortfall(job, slots) is None]


def large_slots(job, room):
    return sum(free >= job.units_on(room.machine.gpu_type) for free in room.gpu_slots)


def expected_reason(instance, plan, job):
    """The code, and numbers that the sentence must have."""
    rooms = Cluster(instance, plan).rooms.values()
    allowed = [room for room in rooms if excluding_rule(job, room.machine) is None]
    if not any(spots_in(job, Room.of(room.machine)) for room in allowed):
        sized = [m for m in instance.machines if job.units_on(m.gpu_type) or not job.gpu_count]
        if sized and not any(spots_in(job, Room.of(machine)) for machine in sized):
            return "too_big", []
        return "excluded", [len(rooms) - len(allowed), len(rooms)]
    spots = [(room.machine.id, slots) for room in allowed for slots in spots_in(job, room)]
    return verdict_on_spots(instance, plan, job, spots) if spots else shortage(job, allowed)


def shortage(job, rooms):
    with_gpu = [room for room in rooms if large_slots(job, room) >= job.gpu_count]
    if not with_gpu:
        pooled = sum(Fraction(sum(r.gpu_slots), job.units_on(r.machine.gpu_type)) for r in rooms)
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


def verdict_on_spots(instance, plan, job, spots):
    verdicts = [
        check(instance, plan_of(instance, [*plan.placements, added], plan.moves))
        for added in (Placement(job=job.id, machine=name, slots=slots) for name, slots in spots)
    ]
    if legal := [verdict.objective.total for verdict in verdicts if verdict.feasible]:
        pays = min(legal) < check(instance, plan).objective.total - 1e-7
        return "passed_over" if pays else "not_worth_it", []
    if any(all("min_placed" in fault for fault in v.violations) for v in verdicts):
        return "gang_incomplete", [g.min_placed for g in instance.groups if g.id == job.group]
    return "group_rule", [len({name for name, _ in spots})]


def numbers_in(detail):
    return [int(text.replace(",", "")) for text in re.findall(r"(?<![\w'])\d[\d,]*", detail)]


def test_each_reason_is_true_of_any_legal_plan():
    seen = Counter()
    for seed in range(240):
        instance = tiny_instance(seed, groups=seed % 3 > 0, moves=seed % 4 == 0)
        plans = [plan for _, plan in islice(legal_plans(instance), 12)]
        jobs = {job.id: job for job in instance.jobs}
        for plan in (plans[0], plans[-1], solve(instance, "greedy")):
            for row in reasons(instance, plan):
                code, figures = expected_reason(instance, plan, jobs[row.job])
                assert row.reason == code, (seed, row)
                assert set(figures) <= set(numbers_in(row.detail)), (seed, row, figures)
                seen[code] += 1
    assert len(seen) == 11, seen


def test_reasons_stay_true_when_many_shapes_have_thinned_the_machines():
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


def test_no_plan_has_more_of_a_gang_than_the_stated_room():
    stated = 0
    for seed in range(250):
        instance = tiny_instance(seed, groups=True)
        group_of = {job.id: job.group for job in instance.jobs}
        for row in reasons(instance, plan_of(instance, [])):
            if not (room := re.search(r"at most (\d+)", row.detail)):
                continue
            members = [job for job in instance.jobs if job.group == group_of[row.job]]
            loose = [group.model_copy(update={"min_placed": 0}) for group in instance.groups]
            alone = instance.replace(jobs=members, groups=loose)
            assert max(len(plan.placements) for _, plan in legal_plans(alone)) <= int(room[1])
            stated += 1
    assert stated > 10


def machine(id, gpus, **fields):
    return {"id": id, "cpu_units": 8, "memory_units": 8, "gpu_slots": [100] * gpus} | fields


def whole(gpus, **fields):
    return {"id": "job", "gpu_units": 100, "gpu_count": gpus} | fields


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
            "fits no machine even when empty: wants 200 GPUs of 100 units, the best machine has 6",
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
