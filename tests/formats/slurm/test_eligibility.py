import pytest

from fragpack import InputError
from slurm_records import node, pending

NODES = [
    node("n1", active_features=["ib", "r1"], features=["ib", "r1", "dormant"], temporary_disk=500),
    node("n2", active_features=["ib", "r2"], partitions=["main", "big"]),
    node("n3", active_features=["eth", "r1"], partitions=["main", "big"], sockets=4),
    node("n4", "gpu:t4:1", active_features=["eth", "r2"], partitions=["small"]),
]
TREE = """\
# Two fabrics.
switchname=leaf1 nodes=n1  # rack 1
SwitchName = leaf2 Nodes=n[2-3] LinkSpeed=100
SwitchName=spine \\
    Switches=leaf[1-2]
SwitchName=island Nodes=n4
"""
BLOCKS = "".join(f"BlockName=b{k} Nodes=x[{2 * k}-{2 * k + 1}]\n" for k in range(4))


def on(*machines):
    return {f"1-{index}": machine for index, machine in enumerate(machines)}


@pytest.mark.parametrize(
    ("fields", "eligible"),
    [
        ({}, "n1 n2 n3"),
        ({"partition": "big,small"}, "n2 n3 n4"),
        ({"partition": "unknown"}, ""),
        ({"features": "ib&r1"}, "n1"),
        ({"features": "eth|r2"}, "n2 n3"),
        ({"features": "ib|eth&r1"}, "n1 n3"),
        ({"features": "r2|(eth&r1)"}, "n2 n3"),
        ({"features": "[r1|r3]"}, "n1 n3"),
        ({"features": "dormant"}, ""),
        ({"prefer": "eth"}, "n1 n2 n3"),
        ({"excluded_nodes": "n[1,3]"}, "n2"),
        ({"excluded_nodes": "n[1-4]"}, ""),
        ({"required_nodes": "n2"}, "n2"),
        ({"required_nodes": "n[2-3]", "max_nodes": 1}, "n2 n3"),
        ({"minimum_tmp_disk_per_node": 100}, "n1"),
        ({"sockets_per_node": 4}, "n3"),
        ({"partition": "main,small", "tres_per_job": "gres/gpu:t4:1"}, "n4"),
    ],
)
def test_eligible_nodes(read, fields, eligible):
    assert read(NODES, [pending(**fields)]).eligible("1") == eligible.split()


def test_many_lists_of_excluded_nodes_need_few_labels(read):
    names = [f"n{k}" for k in range(70)]
    jobs = [pending(k, excluded_nodes=f"n[{k - 1}-{k}]") for k in range(1, 70)]
    found = read(list(map(node, names)), jobs)
    for k in range(1, 70):
        assert found.eligible(str(k)) == names[: k - 1] + names[k + 1 :]
    assert len(found.machines["n0"].labels) == 5


def test_a_job_runs_on_every_node_that_it_names(read):
    found = read(NODES, [pending(node_count=2, required_nodes="n3")])
    assert found.allows(on("n3", "n1")) and not found.allows(on("n2", "n1"))


def test_square_brackets_make_one_choice_for_all_nodes(read):
    found = read(NODES, [pending(node_count=2, features="[r1|r2]")])
    assert found.allows(on("n1", "n3")) and not found.allows(on("n1", "n2"))


def test_partitions_give_rank_and_default_time_and_may_refuse_a_job(read):
    partitions = [
        {"name": "big", "priority": {"tier": 5}, "maximums": {"time": 60}},
        {"name": "small", "accounts": {"allowed": "lab"}},
    ]
    jobs = [
        pending(1, partition="big"),
        pending(2, partition="big,small", account="lab", time_limit=90),
        pending(3, partition="big,small", account="other", time_limit=30),
    ]
    found = read(NODES, jobs, partitions)
    assert [(job.rank, job.duration, found.eligible(job.id)) for job in found.instance.jobs] == [
        (4, 3600, ["n2", "n3"]),
        (4, 1800, ["n2", "n3"]),
        (0, 5400, ["n4"]),
    ]


def test_a_job_stays_within_a_fabric_and_near_few_switches(read):
    found = read(NODES, [pending(node_count=2, partition="main,small")], text=TREE)
    assert found.groups["1"].near_labels == ["switch"]
    assert found.allows(on("n1", "n2")) and not found.allows(on("n1", "n4"))


def test_a_node_outside_the_topology_joins_no_other(read):
    found = read(NODES[:3], [pending(node_count=2)], text="SwitchName=leaf Nodes=n[1-2]")
    assert found.allows(on("n1", "n2")) and not found.allows(on("n1", "n3"))
    assert "1 node missing from the topology" in found.said


@pytest.mark.parametrize("key", ["required_switches", "minimum_switches"])
def test_one_switch(read, key):
    job = pending(node_count=2, required_switches=None) | {key: 1}
    found = read(NODES, [job], text=TREE)
    assert found.allows(on("n2", "n3")) and not found.allows(on("n1", "n2"))
    assert "without a dump of the switches" in read(NODES, [job]).jobs["1-0"].withheld


def test_json_that_cannot_show_switches_is_pointed_out(read):
    job = pending(node_count=2, required_switches=None)
    assert "too old to show --switches" in read(NODES, [job], text=TREE).said


@pytest.mark.parametrize("sizes", ["", "BlockSizes=2,4"])
def test_a_job_stays_within_the_smallest_block_that_holds_it(read, sizes):
    def imported(**fields):
        return read([node(f"x{k}") for k in range(8)], [pending(**fields)], text=BLOCKS + sizes)

    pair, three = imported(node_count=2), imported(node_count=3)
    assert pair.allows(on("x2", "x3")) and not pair.allows(on("x1", "x2"))
    assert three.allows(on("x0", "x1", "x3")) and not three.allows(on("x2", "x3", "x4"))
    segments = imported(node_count=4, segment_size=2)
    assert segments.allows(on("x0", "x1", "x6", "x7"))
    assert not segments.allows(on("x0", "x1", "x2", "x4"))


def test_a_loop_of_switches_is_refused(read):
    with pytest.raises(InputError, match="form a loop"):
        read(NODES, text=TREE + "SwitchName=top Switches=spine,top")
