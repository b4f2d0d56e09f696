"""Card memory holds on any machine, and a moved job keeps the cards that it has."""

import pytest

import fragpack
from fragpack import Instance, Placement, Plan, check, from_records, solve
from fragpack.report.content.defrag import findings
from small_cases import job, machine

CHAT = [{"name": "chat", "cpus": 4, "memory": "16Gi", "gpus": 1, "vram": "70Gi", "count": 2}]
LITTLE = {"name": "little", "cpus": 8, "memory": "32Gi", "gpus": 1, "vram": "24Gi", "price": 0.8}
LARGE = LITTLE | {"name": "large", "vram": "80Gi", "price": 4}


@pytest.mark.parametrize("owned", [None, [LITTLE | {"name": "own"}]])
def test_size_buys_cards_that_hold_the_models(owned, tmp_path):
    fragpack.save(from_records(owned, CHAT), tmp_path / "jobs.json")
    result = fragpack.size(fragpack.load(tmp_path / "jobs.json"), [LITTLE, LARGE], work_limit=0.5)
    assert (result.buy, result.cost, result.status) == ({"large": 2}, 8, "optimal")
    assert check(result.instance, result.plan)


@pytest.mark.parametrize("method", ["greedy", "auto", "cpsat"])
def test_one_type_may_have_cards_of_two_sizes(method):
    machines = [machine(f"m{size}", [100], gpu_type="A100", gpu_memory=size) for size in (40, 80)]
    jobs = [
        job("whole", 10, min_gpu_memory=41, priority=9),
        {"id": "part", "gpu_memory": 20, "count": 6},
    ]
    plan = solve(Instance(machines=machines, jobs=jobs), method, work_limit=0.5)
    assert sorted(row.machine for row in plan.placements) == ["m40"] * 2 + ["m80"] * 4
    assert plan.placements[0] == Placement(job="whole", machine="m80", slots=[0])


def test_a_gang_of_one_type_may_span_both_sizes_within_its_quota():
    machines = [machine(f"m{size}", [100], gpu_type="A100", gpu_memory=size) for size in (40, 80)]
    gang = job("g", 100, machine_count=2, quotas="q")
    instance = Instance(machines=machines, jobs=[gang], quotas=[{"id": "q", "gpu_units": 200}])
    assert solve(instance, "greedy").unplaced == []
    assert fragpack.headroom(instance, fragpack.Job(**gang))[0].count == 1


def test_the_checker_refuses_a_card_that_is_too_small_or_not_known():
    plan = Plan(placements=[Placement(job="j", machine="m", slots=[0])])
    for size in (24, None):
        instance = Instance(
            machines=[machine("m", gpu_memory=size)], jobs=[job("j", 50, min_gpu_memory=25)]
        )
        assert "needs cards of 25" in check(instance, plan).violations[0]


@pytest.mark.parametrize(
    ("own", "other", "fields", "moves"),
    [
        ({"gpu_type": "H100"}, {"gpu_type": "T4"}, {}, False),
        ({}, {"gpu_type": "T4"}, {}, False),
        ({"gpu_memory": 80}, {"gpu_memory": 40}, {}, False),
        ({"gpu_memory": 40}, {"gpu_memory": 80}, {}, True),
        ({"gpu_type": "H100"}, {"gpu_type": "H100"}, {}, True),
        ({"gpu_type": "H100"}, {"gpu_type": "T4"}, {"gpu_type": ["H100", "T4"]}, True),
        ({"gpu_type": "H100"}, {"gpu_type": "T4"}, {"gpu_units": {"H100": 20, "T4": 90}}, True),
    ],
)
@pytest.mark.parametrize("goal", [{}, {"drain": "own"}, {"free_machines": 1}])
def test_a_moved_job_keeps_its_kind_of_card(own, other, fields, moves, goal):
    running = [
        job("mover", 100, machine="own", slots=[0]) | fields,
        job("pinned", 100, machine="other", slots=[0], movable=False),
    ]
    instance = Instance(
        machines=[machine("own", **own), machine("other", **other)], running=running, jobs=[]
    )
    kept = fragpack.defrag(instance, work_limit=0.3, **goal)
    assert bool(kept.plan.moves) == moves and check(kept.instance, kept.plan)
    assert fragpack.defrag(instance, any_gpu_type=True, work_limit=0.3, **goal).plan.moves


def two_types(own="H100", **fields):
    hosts = [{"name": n, "cpus": 8, "gpus": 4, "gpu_type": t} for n, t in (("h", own), ("t", "T4"))]
    running = [{"gpus": 1, "machine": "h"} | fields, {"gpus": 1, "machine": "t", "movable": False}]
    return hosts, from_records(hosts, [], running)


def test_a_goal_that_the_rule_blocks_names_the_option():
    _, instance = two_types()
    [blocker] = fragpack.defrag(instance, drain="h", work_limit=0.3).outcomes[-1].blockers
    freeing = fragpack.defrag(instance, free_machines=1, work_limit=0.3)
    for cause in (blocker, freeing.outcomes[-1].goal.obstacles[-1]):
        assert cause.reason == "gpu_type" and "--any-gpu-type" in cause.detail
    assert "no room" not in str(list(findings(freeing)))
    _, full = two_types(gpus=4)
    [blocker] = fragpack.defrag(full, drain="h", work_limit=0.3).outcomes[-1].blockers
    assert blocker.reason != "gpu_type"


def test_a_job_of_any_type_moves_to_any_round_after_round():
    hosts, instance = two_types(gpu_type="any")
    for each in (instance, from_records(hosts, [], fragpack.running_frame(instance))):
        assert fragpack.defrag(each, drain="h", work_limit=0.3).plan.moves


@pytest.mark.filterwarnings("error::fragpack.InputWarning")
def test_a_frame_after_defrag_has_only_the_types_that_jobs_gave():
    hosts, instance = two_types(own=None)
    result = fragpack.defrag(instance, work_limit=0.3)
    frame = fragpack.running_frame(result.instance, result.plan)
    assert "gpu_type" not in frame and len(from_records(hosts, [], frame).running) == 2
