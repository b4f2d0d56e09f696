import pytest

from slurm_records import node, pending, running

BOTH = ["main", "other"]


def capped(**most):
    return [{"name": "main", "maximums": most}]


def test_a_cap_that_cannot_bind_changes_nothing(read):
    found = read([node()], [pending()], capped(cpus_per_node=32))
    assert found.instance == read([node()], [pending()]).instance


@pytest.mark.parametrize("most", [{"cpus_per_node": 12}, {"cpus_per_socket": 6}])
def test_a_cap_counts_all_jobs_of_its_partition_on_a_node(read, most):
    jobs = [running(9, {"n1": ""}, cpus=4), running(8, {"n1": ""}, cpus=4, partition="other")]
    jobs += [pending(1, cpus=8), pending(2), pending(3, cpus=16, partition="other")]
    found = read([node(partitions=BOTH, alloc_cpus=8)], jobs, capped(**most))
    assert found.allows({"1": "n1", "3": "n1"})
    assert not found.allows({"1": "n1", "2": "n1"})


def test_unlisted_use_counts_against_a_cap(read):
    found = read([node(alloc_cpus=8)], [pending(cpus=5)], capped(cpus_per_node=12))
    assert not found.allows({"1": "n1"})


def test_no_job_gets_a_whole_node_that_exceeds_the_cap(read):
    nodes = [node("small"), node("big", cpus=64)]
    found = read(nodes, [pending(shared=["none"])], capped(cpus_per_node=48))
    assert found.eligible("1") == ["small"]


def test_a_job_runs_in_one_of_its_partitions(read):
    nodes = [node(f"{name}{k}", partitions=[name]) for name in BOTH for k in (1, 2)]
    found = read(nodes, [pending(node_count=2, partition="main,other")])
    assert found.allows({"1-0": "other1", "1-1": "other2"})
    assert not found.allows({"1-0": "main1", "1-1": "other2"})


def test_a_running_job_shows_that_a_sub_account_is_allowed(read):
    nodes = [node(name, partitions=[name]) for name in BOTH]
    partitions = [{"name": "main", "accounts": {"allowed": "physics"}}, {"name": "other"}]
    job = pending(partition="main,other", account="optics")
    assert read(nodes, [job], partitions).eligible("1") == ["other"]
    proof = running(2, {"main": ""}, account="optics")
    assert read(nodes, [job, proof], partitions).eligible("1") == BOTH


@pytest.mark.parametrize(
    ("description", "waits_for_room"),
    [
        ("May be reserved for other job", True),
        ("UnavailableNodes:n1", True),
        ("Reserved for maintenance", False),
    ],
)
def test_nodes_kept_for_another_job_are_a_lack_of_room(read, description, waits_for_room):
    said = f"ReqNodeNotAvail, {description}"
    as_json = pending(1, state_reason="ReqNodeNotAvail", state_description=said)
    found = read([node()], [as_json, pending(2, state_reason=said.replace(" ", "_"))])
    assert [not job.withheld for job in found.instance.jobs] == [waits_for_room] * 2


@pytest.mark.parametrize("size", [" BlockSize=4", ""], ids=["scontrol", "topology.conf"])
def test_a_short_block_does_not_set_the_size(read, size):
    blocks = {"a": "n[0-3]", "b": "n[4-7]", "c": "n[8-9]"}
    text = "".join(f"BlockName={name} Nodes={nodes}{size}\n" for name, nodes in blocks.items())
    text += "AggregatedBlock=a,b Nodes=n[0-7] BlockSize=8\n" * bool(size)
    jobs = [pending(1, node_count=4), pending(2, node_count=5)]
    groups = read([node(f"n{k}") for k in range(10)], jobs, text=text).groups
    assert (groups["1"].same_label, groups["2"].same_label) == ("block", "block-8")
