import pytest

from slurm_records import node, pending, running

NODES = [node(f"n{k}") for k in range(1, 5)]


def demands(found):
    return [(j.cpu_units // 1000, j.memory_units, j.gpu_count) for j in found.instance.jobs]


@pytest.mark.parametrize(
    ("fields", "members"),
    [
        ({"tres_per_node": "gres:gpu:2", "node_count": 2, "cpus": 2}, [(1, 100, 2)] * 2),
        ({"tres_per_job": "gres/gpu:8"}, [(1, 100, 4)] * 2),
        ({"tres_per_job": "gres/gpu:7"}, [(1, 100, 4), (1, 100, 3)]),
        ({"tres_per_job": "gres/gpu:8", "max_nodes": 1}, [(1, 100, 8)]),
        ({"tres_per_job": "gres/gpu:4", "tres_per_node": "gres/gpu:2"}, [(1, 100, 2)] * 2),
        ({"tres_per_task": "cpu=4,gres/gpu=2", "tasks": 3, "cpus": 12}, [(8, 800, 4), (4, 400, 2)]),
        ({"tres_per_socket": "gres/gpu:2", "sockets_per_node": 2}, [(1, 100, 4)]),
        ({"tres_req_str": "cpu=1,gres/gpu=3"}, [(1, 100, 3)]),
        ({"tres_per_node": "gres/gpu:0"}, [(1, 100, 0)]),
        ({"tasks": 4, "cpus": 4, "tasks_per_tres": 2}, [(4, 400, 2)]),
        ({"tasks": 40, "cpus": 40, "node_count": 2, "max_nodes": 2}, [(20, 2000, 0)] * 2),
        ({"node_count": 2, "cpus": 3, "tres_req_str": "cpu=3,node=1"}, [(3, 300, 0)]),
        ({"tasks": 1, "cpus": 40}, [(40, 4000, 0)]),
        ({"tasks": 6, "cpus": 12, "tasks_per_node": 2}, [(4, 400, 0)] * 3),
        ({"memory_per_cpu": None, "memory_per_node": 5000}, [(1, 5000, 0)]),
        ({"memory_per_cpu": None, "memory_per_node": 0}, [(1, 64000, 0)]),
        (
            {"tres_per_job": "gpu:2", "cpus_per_tres": "gpu:3", "memory_per_tres": "gres/gpu:900"},
            [(6, 1800, 2)],
        ),
        ({"shared": ["none"], "tres_per_node": "gres/gpu:1"}, [(32, 3200, 4)]),
        ({"exclusive": "NODE", "memory_per_node": 500}, [(32, 500, 4)]),
        ({"exclusive": "NO", "oversubscribe": "NO"}, [(1, 100, 0)]),
    ],
)
def test_demands(read, fields, members):
    found = read(NODES, [pending(**fields)])
    assert (demands(found), found.said) == (members, "")


@pytest.mark.parametrize(
    ("cores", "expected"), [(8, [(4, 400, 0), (6, 300, 0)]), (16, [(3, 300, 0)] * 2)]
)
def test_cpus_come_in_whole_cores_which_may_be_one_cpu_each(read, cores, expected):
    jobs = [pending(1, cpus=3), pending(2, cpus=3, threads_per_core=1)]
    assert demands(read([node(threads=2, cores=cores)], jobs)) == expected


def test_idle_threads_count_even_if_the_job_then_fits_nowhere(read):
    threaded, job = node("threaded", threads=2, cores=8), pending(cpus=20, threads_per_core=1)
    assert not read([threaded], [job]).allows({"1": "threaded"})
    assert read([threaded, node("plain")], [job]).eligible("1") == ["plain"]


@pytest.mark.parametrize(
    ("fields", "memory"),
    [
        ({"memory_per_tres": "gpu:900", "memory_per_node": 50}, 50),
        ({"memory_per_tres": "gpu:900"}, 1800),
        ({"memory_per_tres": "gpu:900", "memory_per_cpu": 10}, 1800),
        ({"memory_per_tres": "gpu:900", "memory_per_cpu": 10, "flags": ["JOB_MEM_SET"]}, 60),
        ({"memory_per_tres": "gpu:900", "flags": ["EXACT_MEMORY_REQUESTED"]}, 64000),
        ({"memory_per_tres": "gpu:900", "memory_per_node": 50, "flags": ["DEPENDENT"]}, 1800),
        ({"memory_per_node": 50, "flags": ["JOB_MEM_SET"]}, 50),
        ({"memory_per_node": 50}, 1400),
        ({"memory_per_node": 5000}, 5000),
    ],
)
def test_memory_that_a_user_gave_wins_over_the_default_for_each_gpu(read, fields, memory):
    partition = {"name": "main", "defaults": {"job": "DefCpuPerGPU=3,DefMemPerGPU=700"}}
    job = pending(tres_per_node="gres/gpu:2", **{"memory_per_cpu": None} | fields)
    assert demands(read([node()], [job], [partition])) == [(6, memory, 2)]


def test_what_is_never_used_up_is_a_minimum(read):
    nodes = [node(name, f"gpumem:no_consume:{name}") for name in ("11G", "40G", "80G")]
    found = read(nodes, [pending(id, tres_per_node="gres/gpumem:40G") for id in (1, 2)])
    assert found.eligible("1") == ["40G", "80G"] and found.allows({"1": "40G", "2": "40G"})


def test_a_mig_slice_is_no_card_of_another_type(read):
    nodes = [node("cut", "gpu:a100:1,gpu:a100_1g.5gb:7,gpu:1g.5gb:2"), node("whole")]
    types = ("a100", "a100_1g.5gb", "1g.5gb")
    jobs = [pending(id, tres_per_node=f"gres/gpu:{name}") for id, name in enumerate(types, 1)]
    mixed = pending(4, tres_req_str="gres/gpu=2,gres/gpu:a100=1,gres/gpu:1g.5gb=1")
    found = read(nodes, [*jobs, mixed])
    assert [
        [name for name in found.machines if found.allows({id: (name, [0])})] for id in "123"
    ] == [
        ["cut/a100", "whole"],
        ["cut/a100_1g.5gb"],
        ["cut/1g.5gb"],
    ]
    assert "several types" in found.jobs["4"].withheld


def test_the_word_of_22_05_for_oversubscribe(read):
    assert not read(NODES, [pending(shared="shared")]).jobs["1"].withheld


def test_no_memory_is_asked_for_where_slurm_hands_out_none(read):
    jobs = [running(1, {"n1": ""}, memory=0), pending(2, memory_per_cpu=None)]
    assert demands(read([node(alloc_cpus=1)], jobs)) == [(1, 0, 0)]


def test_a_job_on_several_nodes_starts_whole_and_on_distinct_nodes(read):
    found = read([*NODES, node("m", "gpu:a:1,gpu:b:1")], [pending(node_count=2, cpus=2)])
    assert found.allows({"1-0": "n1", "1-1": "n2"})
    assert not found.allows({"1-0": "n1"})
    assert not found.allows({"1-0": "n1", "1-1": "n1"})
    assert not found.allows({"1-0": "m/a", "1-1": "m/b"})


@pytest.mark.parametrize("fields", [{"shared": ["none"]}, {"memory_per_cpu": None}])
def test_a_job_gets_a_node_of_any_size_to_itself(read, fields):
    nodes = [node("small", ""), node("big", "", cpus=64, real_memory=10**6)]
    nodes += [node("busy", "", cpus=64, real_memory=10**6), node("m", "gpu:a:1,gpu:b:1")]
    found = read(nodes, [pending(1, **fields), pending(2), running(3, {"busy": ""})])
    assert found.allows({"1": "big", "2": "small"}) and found.allows({"1": "small", "2": "busy"})
    assert not found.allows({"1": "big", "2": "big"})
    assert not found.allows({"1": "busy"})
    assert found.eligible("1") == ["small", "big", "busy"]


def test_shards_are_exact_parts_of_a_card(read):
    nodes = [node("thirds", "gpu:a:1,shard:3"), node("eighths", "gpu:b:1,shard:8"), node("whole")]
    jobs = [pending(1, tres_per_node="gres/shard:2"), pending(2, tres_per_node="gres/shard:4")]
    found = read(nodes, jobs)
    assert found.machines["whole"].gpu_slots == [3000] * 4
    assert (found.jobs["1"].gpu_units, found.jobs["2"].gpu_units) == ({"a": 2000, "b": 750}, 1500)
    assert (found.eligible("1"), found.eligible("2")) == (["thirds", "eighths"], ["eighths"])


def test_other_generic_resources_are_counted(read):
    record = node(gres="nic:2,fast:no_consume:1", gres_used="nic:1", alloc_cpus=1)
    jobs = [pending(id, tres_per_node="gres/nic:1,gres/fast:1") for id in (1, 2)]
    found = read([record, node("plain")], jobs)
    assert found.eligible("1") == ["n1"]
    assert found.allows({"1": "n1"}) and not found.allows({"1": "n1", "2": "n1"})
