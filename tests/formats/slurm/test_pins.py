"""Pins that would strand a job, or take another's nodes, are not written."""

import pytest

from fragpack import InputWarning, export_slurm
from slurm_records import node, pending, running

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
