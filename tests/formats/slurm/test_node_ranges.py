"""Ranges and lists of node counts."""

import pytest

from fragpack import InputError, InputWarning, Instance, export_slurm, solve
from slurm_records import node, pending

NODES = [node(f"n{k}") for k in range(1, 9)]
RANGE = {"node_count": 2, "max_nodes": 4, "tasks": 2, "cpus": 2}
WHOLE = {"tres_per_node": "gres/gpu:4"}
TEXT = """JobId=1 JobName=x UserId=u(1) Priority=1 JobState=PENDING Reason=Priority Partition=main
   NumNodes={} NumCPUs=4 NumTasks=2 MinCPUsNode=2 MinMemoryNode=8G
"""


def shapes(job):
    return [(s.machine_count, s.cpu_units // 1000, s.gpu_count or 0) for s in job.shapes]


def pins(found):
    script = export_slurm(found.instance, solve(found.instance, method="cpsat", workers=1))
    return [line for line in script.splitlines() if line.startswith("if pending")]


@pytest.mark.parametrize(
    ("fields", "expected"),
    [
        (WHOLE, [(4, 1, 4), (3, 1, 4), (2, 1, 4)]),
        ({"cpus": 3, "minimum_cpus_per_node": 3}, [(4, 3, 0), (3, 3, 0), (2, 3, 0)]),
        ({"tasks": 8, "cpus": 16}, [(4, 4, 0), (3, 6, 0), (2, 8, 0)]),
        ({"tasks": 80, "cpus": 80}, [(4, 20, 0), (3, 27, 0)]),
        ({"tasks": 6, "cpus": 12, "tasks_per_node": 3}, [(4, 6, 0), (3, 6, 0), (2, 6, 0)]),
        ({"tres_per_job": "gres/gpu:3"}, [(2, 1, 2), (3, 1, 1)]),
        ({"flags": ["PREFER_MINIMUM_NODE_COUNT"]}, [(2, 1, 0), (3, 1, 0), (4, 1, 0)]),
        ({"job_size_str": ["2", "4-5"], "max_nodes": 5}, [(5, 1, 0), (4, 1, 0), (2, 1, 0)]),
    ],
)
def test_each_count_is_a_shape_in_slurms_order(read, fields, expected):
    found = read(NODES, [pending(**RANGE | fields)])
    assert (shapes(found.jobs["1"]), found.said) == (expected, "")
    assert [shape.cost for shape in found.jobs["1"].shapes] == list(range(len(expected)))


@pytest.mark.parametrize(
    ("text", "counts"),
    [("2-4", [4, 3, 2]), ("2,4,8", [8, 4, 2]), ("2-9:3", [8, 5, 2]), ("2,7-99", [8, 7, 2])],
)
def test_the_text_of_a_range(read, text, counts):
    job = read(NODES, None, text=TEXT.format(text)).jobs["1"]
    assert shapes(job) == [(count, 2, 0) for count in counts]


@pytest.mark.parametrize("text", ["2,x", "4-2,8", "2-8:0", "1,2-99999999999"])
def test_a_list_that_is_none_is_withheld(read, text):
    assert "NumNodes: " in read(NODES, None, text=TEXT.format(text)).jobs["1"].withheld


def test_a_long_range_keeps_both_its_ends(read):
    found = read([node(f"n{k}") for k in range(100)], [pending(max_nodes=500)])
    counts = [shape.machine_count for shape in found.jobs["1"].shapes]
    assert (len(set(counts)), counts[0], counts[-1]) == (64, 100, 1)
    assert "only some of its counts" in found.said


def test_a_partition_limits_the_counts(read):
    found = read(NODES, [pending(**RANGE)], [{"name": "main", "maximums": {"nodes": 3}}])
    assert shapes(found.jobs["1"]) == [(3, 1, 0), (2, 1, 0)]


@pytest.mark.parametrize(("fields", "counts"), [({}, [4, 3]), ({"segment_size": 2}, [8, 6, 4])])
def test_counts_keep_to_blocks_and_segments(read, fields, counts):
    blocks = "BlockName=a Nodes=n[1-4]\nBlockName=b Nodes=n[5-8]\nBlockSizes=4,8\n"
    found = read(NODES, [pending(node_count=3, max_nodes=8, tasks=3, **fields)], text=blocks)
    job = found.jobs["1"]
    assert [shape.machine_count for shape in job.shapes] == counts
    assert (job.same_label, bool(job.segment)) == ((None, True) if fields else ("block", False))
    assert "only some of its counts" in found.said


def test_a_pin_fixes_the_count_that_leaves_room_for_another_job(read):
    found = read(NODES[:4], [pending(1, **RANGE, **WHOLE), pending(2, **WHOLE)])
    elastic, plain = pins(found)
    assert elastic.endswith("NumNodes=3-3 || status=1; fi  # To undo, also set NumNodes=2-4")
    assert "NumNodes" not in plain


@pytest.mark.parametrize(
    ("fields", "count"), [({"required_nodes": "n[1-3]"}, 3), ({"tasks": 4, "cpus": 4}, 2)]
)
def test_a_range_that_may_be_slurms_own_or_names_its_nodes_is_fixed_too(read, fields, count):
    assert f"NumNodes={count}-{count} " in pins(read(NODES, [pending(**RANGE | fields)]))[0]


@pytest.mark.parametrize(
    ("fields", "expected"),
    [
        ({"tasks": 24, "cpus": 24}, [(1, 24, 0), (2, 12, 0), (3, 8, 0), (4, 6, 0), (8, 3, 0)]),
        ({"tasks": 2, "cpus": 40}, None),
        ({"tasks": 3, "cpus": 48}, [(2, 32, 0), (3, 16, 0)]),
        ({"tasks": 2, "cpus": 2, "tres_per_task": "gres/gpu=2"}, [(1, 2, 4), (2, 1, 2)]),
        ({"tasks": 2, "cpus": 2, "max_nodes": 1}, None),
        ({"tasks": 2, "cpus": 2, "shared": ["none"]}, None),
    ],
)
def test_tasks_without_a_count_of_nodes_may_scatter(read, fields, expected):
    job = read(NODES, [pending(**fields)]).instance.jobs[0]
    assert (job.shapes and shapes(job)) == expected


def test_scattered_tasks_are_pinned_to_the_fewest_nodes_with_room(read):
    nodes = [node(f"n{k}", alloc_cpus=16, alloc_memory=1) for k in range(4)]
    [pin] = pins(read(nodes, [pending(tasks=24, cpus=24)]))
    assert pin.count(",") == 1 and "NumNodes" not in pin


def test_only_the_head_of_a_long_queue_scatters(read):
    tasks = {"tasks": 8, "cpus": 8}
    array = pending(2, **tasks, array_job_id=2, array_task_string="1-3000")
    found = read(NODES, [pending(1, **tasks), array])
    assert found.jobs["1"].shapes and found.jobs["2_1"].cpu_units == 8000
    assert "only some of its counts are planned (2)" in found.said


def test_a_limit_that_slurm_added_is_no_range(read):
    found = read(NODES, [pending(tasks=4, cpus=4, max_nodes=4, flags=["JOB_IMPLICIT_MAX_NODES"])])
    assert "NumNodes" not in pins(found)[0]


def test_an_arrays_limit_holds_in_every_shape(read):
    array = {"array_job_id": 1, "array_task_string": "0-3", "array_max_tasks": 2}
    assert len(pins(read(NODES, [pending(**RANGE, **array)]))) == 2


def test_whole_nodes_of_any_size_in_every_shape(read):
    nodes = [node("a", ""), node("b", "", cpus=64), node("c", "", cpus=64)]
    found = read(nodes, [pending(1, max_nodes=3, shared=["none"]), pending(2)])
    assert "NumNodes=2-2" in pins(found)[0]


def test_shapes_and_replicas_that_slurm_does_not_know_are_left_out():
    instance = Instance(
        machines=[{"id": "n", "cpu_units": 9, "memory_units": 1}],
        jobs=[{"id": "7", "shapes": [{"cpu_units": 2}, {"cpu_units": 1}]}],
        services=[{"id": "8", "demand": 1, "shapes": [{"cpu_units": 1, "throughput": 1}]}],
    )
    with pytest.warns(InputWarning) as said:
        assert "if pending" not in export_slurm(instance, solve(instance, method="greedy"))
    assert [str(warning.message)[:15] for warning in said] == ["1 job with shap", "1 replica that "]


def test_a_range_is_never_a_command(read):
    found = read(NODES, [pending(**RANGE)])
    found.jobs["1"].origin["node_counts"] = "2\necho"
    with pytest.raises(InputError, match="not a range or list"):
        pins(found)
