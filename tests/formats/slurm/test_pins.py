"""Pins that would strand a job, or take another's nodes, are not written."""

import subprocess

import pytest

from fragpack import InputWarning, export_slurm, solve
from slurm_records import HOUR, NOW, node, pending, reservation, running

BLOCKS = "BlockName=a Nodes=n[0-1]\nBlockName=b Nodes=n[2-3]\n"


def test_no_pin_on_a_node_that_is_planned_for_another_job(read):
    nodes = [node("n1"), node("n2", state=["IDLE", "PLANNED"]), node("n3")]
    jobs = [pending(1, scheduled_nodes="n1"), pending(2), pending(3), pending(4)]
    found = read(nodes, jobs)
    spots = {"1": "n1", "2": "n1", "3": "n2", "4": "n3"}
    pins, script = found.pins(spots)
    assert pins == {"1": "n1", "4": "n3"}
    assert "# 2 is not pinned: Slurm has planned the node for another job." in script
    with pytest.warns(InputWarning, match=r"1 job not pinned: Slurm .* planned the node"):
        export_slurm(found.instance, found.plan(spots))


def test_no_pin_where_the_json_has_a_planned_start_but_not_its_nodes(read):
    nodes = [node("n1"), node("n2", partitions=["other"])]
    jobs = [
        pending(1, start_time=9, scheduled_nodes=None),
        pending(2),
        pending(3, partition="other"),
    ]
    found = read(nodes, jobs)
    assert found.pins({"2": "n1", "3": "n2"})[0] == {"3": "n2"} and "for pins, use" in found.said


@pytest.mark.parametrize(
    ("version", "segment", "is_pinned"),
    [
        (None, 2, False),
        ("25.05.3", 2, False),
        ("25.11.0", 2, True),
        ("25.05.3", 0, True),
        ("24.11.1", 0, False),
        ("23.11.9", 0, True),
    ],
)
def test_no_pin_on_a_job_that_may_have_segments_before_25_11(read, version, segment, is_pinned):
    nodes = [node(f"n{k}", version=version) for k in range(4)]
    found = read(nodes, [pending(node_count=4, segment_size=segment)], text=BLOCKS)
    pins, script = found.pins({f"1-{k}": f"n{k}" for k in range(4)})
    assert (bool(pins), "segment" in script) == (is_pinned, not is_pinned)


@pytest.mark.parametrize(
    ("rules", "is_pinned"),
    [
        ({}, True),
        ({"accounts": {"allowed": "course"}}, True),
        ({"accounts": {"deny": "teaching"}}, False),
        ({"groups": {"allowed": "staff"}}, False),
        ({"qos": {"assigned": "small"}}, False),
        (None, False),
    ],
)
def test_no_pin_into_a_partition_that_may_refuse_the_job(read, rules, is_pinned):
    nodes = [node("own", partitions=["owners"]), node("both", partitions=["owners", "main"])]
    partitions = None if rules is None else [{"name": "owners", **rules}]
    found = read(nodes, [pending(partition="owners,main", account="course")], partitions)
    assert bool(found.pins({"1": "own"})[0]) == is_pinned
    assert found.pins({"1": "both"})[0] == {"1": "both"}


def test_a_running_job_shows_that_an_account_is_not_denied(read):
    jobs = [pending(partition="main,other", account="a"), running(2, {"n1": ""}, account="a")]
    found = read([node()], jobs, [{"name": "main", "accounts": {"deny": "teaching"}}])
    assert found.pins({"1": "n1"})[0] == {"1": "n1"}


def test_only_a_job_that_asks_for_a_mig_slice_is_tied_to_one(read):
    jobs = [pending(1, tres_per_node="gres/gpu:1"), pending(2, tres_per_node="gres/gpu:1g.5gb:1")]
    found = read([node(gres="gpu:1g.5gb:7")], jobs)
    assert found.pins({"1": ("n1", [0]), "2": ("n1", [1])})[0] == {"2": "n1"}


def gpus(id, count, hours=1, **fields):
    return pending(id, tres_per_node=f"gres/gpu:{count}", time_limit=60 * hours, **fields)


def busy(id, name, cards, hours):
    held = {name: f"gpu:a100:{cards}(IDX:0-{cards - 1})"}
    return running(id, held, start_time=NOW, time_limit=60 * hours)


@pytest.mark.parametrize(("hours", "is_pinned"), [(1, True), (3, False)])
def test_a_job_is_pinned_into_a_gap_only_if_it_ends_in_time(read, hours, is_pinned):
    found = read([node()], [busy(1, "n1", 2, 2), gpus(2, 4), gpus(3, 1, hours)])
    pins, script = found.pins({"3": ("n1", [2])})
    assert (bool(pins), "keeps that room for a job ahead" in script) == (is_pinned, not is_pinned)


def test_no_pin_that_sends_a_job_ahead_to_a_later_start(read):
    """Left alone, job 3 joins job 1, and job 4 has the other node after an hour."""
    jobs = [busy(1, "n1", 3, 9), busy(2, "n2", 1, 1), gpus(3, 1, 5), gpus(4, 4)]
    found = read([node("n1"), node("n2"), node("n3", "")], [*jobs, pending(5, time_limit=600)])
    assert found.pins({"3": ("n1", [3]), "5": "n3"})[0] == {"3": "n1", "5": "n3"}
    pins, script = found.pins({"3": ("n2", [3]), "5": "n3"})
    assert pins == {"3": "n2"} and "job 4, which is ahead of it, would start later" in script


@pytest.mark.parametrize(
    ("ahead", "is_pinned"),
    [([1], True), ([1, 1], False), ([2], False), ([4], True)],
    ids=["both-fit", "two-crowd-it", "one-crowds-it", "too-large-for-the-node"],
)
def test_no_pin_where_unpinned_jobs_ahead_may_take_the_room(read, ahead, is_pinned):
    jobs = [busy(1, "n2", 1, 9), *(gpus(id, count) for id, count in enumerate(ahead, 2))]
    nodes = [node("n1", "gpu:a100:4", cpus=2), node("n2")]
    found = read(nodes, [*jobs, gpus(9, 2, cpus=8)])
    assert bool(found.pins({"9": ("n2", [1, 2])})[0]) == is_pinned


def test_held_jobs_all_get_their_pins(read):
    jobs = [gpus(id, 1 + id % 2, priority=0, state_reason="JobHeldUser") for id in range(1, 41)]
    found = read([node(f"n{k}") for k in range(15)], jobs, plan_held=True)
    plan = solve(found.instance, method="greedy")
    assert export_slurm(found.instance, plan).count("if pending ") == len(plan.placements) > 30


@pytest.mark.parametrize(
    ("ahead", "is_pinned"),
    [
        ({"state_reason": "BeginTime", "eligible_time": NOW + HOUR}, False),
        ({"state_reason": "BeginTime", "eligible_time": NOW + 11 * HOUR}, True),
        ({"state_reason": "Dependency", "dependency": "afterok:1(unfulfilled)"}, False),
    ],
)
def test_no_pin_that_delays_a_job_ahead_which_joins_the_queue_later(read, ahead, is_pinned):
    jobs = [busy(1, "n1", 1, 1), gpus(2, 4, required_nodes="n2", **ahead), gpus(3, 1, 10)]
    found = read([node("n1"), node("n2")], jobs)
    pins, script = found.pins({"3": ("n2", [0])})
    assert (bool(pins), "job 2, which is ahead" in script) == (is_pinned, not is_pinned)
    assert found.pins({"3": ("n1", [1])})[0] == {"3": "n1"}


@pytest.mark.parametrize(
    ("rules", "own", "is_pinned"),
    [
        ({"maximums": {"shares": 0}}, {}, False),
        ({"maximums": {"partition_memory_per_cpu": 50}}, {}, False),
        ({"maximums": {"partition_memory_per_cpu": 100}}, {}, True),
        ({"defaults": {"partition_memory_per_node": 40000}}, {}, False),
        ({"defaults": {"partition_memory_per_node": 40000}}, {"flags": ["JOB_MEM_SET"]}, True),
        ({"defaults": {"partition_memory_per_cpu": 100}}, {}, True),
    ],
)
def test_no_pin_into_a_partition_in_which_the_job_takes_more(read, rules, own, is_pinned):
    nodes = [node("n1"), node("n2", partitions=["other"])]
    partitions = [{"name": "main"}, {"name": "other", **rules}]
    found = read(nodes, [pending(partition="main,other", **own)], partitions)
    assert bool(found.pins({"1": "n2"})[0]) == is_pinned


@pytest.mark.parametrize(("late", "is_pinned"), [(0, True), (1, False)])
def test_the_script_pins_no_job_that_would_by_then_run_into_a_reservation(
    read, tmp_path, late, is_pinned
):
    found = read([node()], [gpus(1, 1)], reservations=[reservation("m", "n1", 3, 9, "MAINT")])
    mocks = f"date() {{ echo {NOW + 2 * HOUR + late}; }}; squeue() {{ echo PENDING; }}\n"
    script = mocks + 'scontrol() { echo "$@"; }\n' + found.pins({"1": ("n1", [0])})[1]
    done = subprocess.run(["sh"], input=script, capture_output=True, text=True, check=True)
    assert ("ReqNodeList=n1" in done.stdout) == is_pinned
    assert ("run into a reservation" in done.stderr) != is_pinned


def test_an_exclusive_job_stays_off_nodes_without_its_memory_for_every_cpu(read):
    nodes = [node("small", cpus=16, cores=8), node("large")]
    found = read(nodes, [pending(shared=["none"], memory_per_cpu=3000)])
    assert found.eligible("1") == ["small"]
