import random

import pytest

from slurm_records import NOW, node, number, pending, running

MIXED = "gpu:v100:2,gpu:t4:2"
SHARDED = "gpu:l4:2,shard:l4:8"


def busy(used, gres="gpu:a100:4", cpus=1, memory=100, **fields):
    return node(gres=gres, gres_used=used, alloc_cpus=cpus, alloc_memory=memory, **fields)


def test_a_running_job_has_its_cards_and_times(read):
    times = {"submit_time": NOW - 900, "start_time": NOW - 600, "end_time": NOW + 3300}
    job = running(7, {"n1": "gpu:a100:2(IDX:1,3)"}, 4, 8000, time_limit=60, account="lab", **times)
    found = read([busy("gpu:a100:2(IDX:1,3)", cpus=4, memory=8000)], [job])
    job = found.jobs["7"]
    assert (found.said, found.free("n1")) == ("", (28, 56000, [1000, 0, 1000, 0]))
    assert (found.instance.now, job.arrival, job.started) == (NOW, NOW - 900, NOW - 600)
    assert (job.duration, job.quotas, job.movable) == (3900, ["lab"], False)


def test_a_job_without_a_time_limit_never_ends(read):
    limit = {"set": False, "infinite": True, "number": 0}
    job = running(7, {"n1": ""}, time_limit=limit, start_time=NOW, end_time=NOW + 31_536_000)
    assert read([busy("")], [job]).jobs["7"].duration == 0


def test_a_job_on_several_nodes_is_a_gang(read):
    held = {"n1": "gpu:a100:1(IDX:3)", "n2": "gpu:a100:2(IDX:0-1)", "gone": ""}
    found = read([node("n1"), node("n2")], [running(7, held)])
    assert [(job.id, job.machine, job.slots, job.group) for job in found.instance.running] == [
        ("7-0", "n1", [3], "7"),
        ("7-1", "n2", [0, 1], "7"),
    ]
    assert "1 job on a node that is not in the dump" in found.said


def test_specialised_cores_and_memory_are_not_offered(read):
    found = read([node(effective_cpus=30, specialized_memory=4000)])
    assert found.free("n1")[:2] == (30, 60000)


@pytest.mark.parametrize(
    ("fields", "is_open"),
    [
        ({"state": ["MIXED", "PLANNED"]}, True),
        ({"state": ["IDLE", "CLOUD", "POWERED_DOWN"]}, True),
        ({"state": "idle", "state_flags": ["DRAIN"]}, False),
        ({"state": ["DOWN"]}, False),
        ({"state": ["IDLE", "RESERVED"]}, False),
        ({"state": ["IDLE", "SOMETHING_NEW"]}, False),
        ({"owner": "someone"}, False),
    ],
)
def test_node_states(read, fields, is_open):
    found = read([node(**fields)])
    assert found.machines["n1"].schedulable == is_open == ("closed" not in found.said)
    assert "someone" not in found.said + found.instance.model_dump_json()


def test_dumps_that_disagree_are_both_believed(read):
    job = running(7, {"n1": "gpu:a100:1(IDX:0)"}, cpus=8, memory=100)
    found = read([busy("gpu:a100:1(IDX:2)", cpus=2, memory=5000)], [job])
    assert found.free("n1") == (24, 59000, [0, 1000, 0, 1000])
    assert found.jobs["n1/unlisted"].withheld
    assert "more in use" in found.said and "less in use" in found.said


def test_no_room_that_either_dump_calls_taken_is_free(read):
    rng, nodes, jobs, expected = random.Random(0), [], [], {}
    for index in range(200):
        claims = [(rng.randint(1, 20), rng.sample(range(4), rng.randint(1, 3))) for _ in range(3)]
        gres = [f"gpu:a100:{len(c)}(IDX:{','.join(map(str, c))})" for _, c in claims]
        nodes.append(busy(gres[0], cpus=claims[0][0], name=f"n{index}"))
        jobs += [running(3 * index + k, {f"n{index}": gres[k]}, claims[k][0]) for k in (1, 2)]
        cpus = max(0, 32 - max(claims[0][0], claims[1][0] + claims[2][0]))
        cards = [0 if any(card in c for _, c in claims) else 1000 for card in range(4)]
        expected[f"n{index}"] = (cpus, 63800, cards)
    found = read(nodes, jobs)
    assert {name: found.free(name) for name in expected} == expected


@pytest.mark.parametrize(
    ("record", "held", "free"),
    [
        (busy("gpu:3", "gpu:4"), "gpu:1", [0, 0, 0, 1000]),
        (busy("gpu:a100:1(IDX:2)"), "gpu:1", [1000, 1000, 0, 1000]),
        (busy(None, cpus=2), "gpu:1(IDX:0)", [0, 0, 0, 0]),
        (busy(None, cpus=2, tres_used="cpu=2,gres/gpu=2"), "gpu:1(IDX:3)", [0, 1000, 1000, 0]),
        (busy("shard:l4:3(0/4,3/4)", SHARDED), "shard:1(0/4,1/4)", [1000, 250]),
        (busy("shard:l4:1(IDX:1)", SHARDED), "shard:3(IDX:1)", [1000, 250]),
        (busy("shard:l4:2(IDX:0-1)", SHARDED), "shard:3(IDX:1)", [0, 250]),
        (busy("shard:l4:1(IDX:1)", SHARDED, cpus=2), "shard:3(IDX:1)", [1000, 0]),
        (busy("mps:30(IDX:0)", "gpu:2,mps:200"), "mps:30(IDX:0)", [700, 1000]),
    ],
)
def test_free_cards(read, record, held, free):
    assert read([record], [running(7, {"n1": held})]).free("n1")[2] == free


def test_an_allocated_node_is_full_even_if_it_counts_no_cpu(read):
    assert read([node(state=["ALLOCATED"])]).free("n1")[0] == 0


def test_ended_jobs_hold_nothing_but_suspended_and_completing_ones_do(read):
    states = [["COMPLETED"], ["SUSPENDED"], ["CANCELLED", "COMPLETING"]]
    jobs = [running(k + 1, {"n1": f"gpu:1(IDX:{k})"}, job_state=s) for k, s in enumerate(states)]
    assert read([node()], jobs).free("n1")[2] == [1000, 0, 0, 1000]


def test_each_type_of_card_is_a_machine(read):
    # The cards are not in the order of the list.
    record = busy("gpu:v100:0(IDX:N/A),gpu:t4:1(IDX:1)", MIXED, cpus=2)
    jobs = [
        running(7, {"n1": "gpu:t4:1(IDX:1)"}, cpus=2),
        pending(8, tres_per_node="gres/gpu:t4:1"),
    ]
    found = read([record], jobs)
    assert found.free("n1/v100") == (20, 42600, [1000, 1000])
    assert found.free("n1/t4") == (10, 21300, [0, 1000])
    assert found.eligible("8") == ["n1/t4"]


def test_a_job_holds_the_type_that_it_names_whatever_its_index(read):
    found = read([node(gres=MIXED)], [running(7, {"n1": "gpu:t4:2(IDX:0-1)"})])
    assert (found.free("n1/v100")[2], found.free("n1/t4")[2]) == ([1000, 1000], [0, 0])


def test_no_type_is_offered_when_nothing_says_which_is_in_use(read):
    job = running(7, {"n1": ""}, gres_detail=[], job_resources=None, tres_per_node="gres/gpu:1")
    found = read([busy(None, MIXED)], [job])
    assert found.free("n1/v100")[2] == found.free("n1/t4")[2] == [0, 0]
    assert "-d show job" in found.said and "-d show node" in found.said


@pytest.mark.parametrize("wrap", [int, number], ids=["22.05", "23.02"])
def test_older_allocations_count_cores(read, wrap):
    def allocation(name, cores):
        sockets = {"0": {"cores": {str(core): "allocated" for core in range(cores)}}}
        return {"nodename": name, "sockets": sockets, "memory_allocated": 1000 * cores}

    job = {
        "job_id": 7,
        "job_state": "RUNNING",
        "cpus": wrap(8),
        "nodes": "n[1-2]",
        "shared": None,
        "gres_detail": [],
        "job_resources": {
            "nodes": "n[1-2]",
            "allocated_nodes": [allocation("n1", 3), allocation("n2", 1)],
        },
    }
    found = read([node(name, threads=2, cores=8) for name in ("n1", "n2")], [job])
    assert (found.free("n1")[:2], found.free("n2")[:2]) == ((26, 61000), (30, 63000))
