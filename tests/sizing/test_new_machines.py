"""`size` on an import: bought nodes are set up like the cluster's own."""

import pytest

import fragpack
from fragpack import InputError, Instance
from kubernetes_claims import ask, claim, devices, using
from kubernetes_objects import (
    GPU,
    HOSTNAME,
    REQUIRED,
    Imported,
    api_object,
    container,
    hami_node,
    hami_pod,
    node,
    owned_by,
    pod,
    template,
)

PRODUCT = "nvidia.com/gpu.product"
SMALL = {"id": "small", "cpus": 4, "memory": "16Gi", "gpus": 1, "gpu_type": "A10G", "price": 1}
MEDIUM = SMALL | {"id": "medium", "cpus": 8, "memory": "32Gi", "price": 1.25}
AGENT = {"cpu": "1500m", "memory": "3Gi"}
WORK = {"cpu": "3", "memory": "14Gi", GPU: 1}
HAVE = node("have", {GPU: 1}, {HOSTNAME: "have", PRODUCT: "A10G"})
BUSY = pod("old", WORK, "have", metadata=owned_by("ReplicaSet"))


def agent(on="have", asks=AGENT, name="agent", **spec):
    return pod(f"{name}-{on}", asks, on, metadata=owned_by("DaemonSet", name), **spec)


def daemon_set(uid="u", **spec):
    return api_object(
        "apps/v1", "DaemonSet", "agent", {"template": template(AGENT, **spec)}, uid=uid
    )


def needing(*terms, field="matchExpressions"):
    needs = [[dict(zip(("key", "operator", "values"), n, strict=False)) for n in t] for t in terms]
    return {"nodeAffinity": {REQUIRED: {"nodeSelectorTerms": [{field: each} for each in needs]}}}


def sized(*objects, kinds=(SMALL, MEDIUM), waiting=(), growth=0, **options):
    pods = [pod(f"new-{n}", WORK, **dict(waiting)) for n in range(2)]
    instance = Imported(*objects, *pods, **options).instance
    result = fragpack.size(instance, list(kinds), growth=growth, work_limit=1, workers=1)
    assert fragpack.check(result.instance, result.plan)
    return result


def new_machine(*objects, overhead=False, **fields):
    """A machine of 8 cores, once it is set up."""
    machine = fragpack.Machine(id="new", cpu_units=8000, memory_units=32768, **fields)
    instance = Imported(*objects, daemons_as_overhead=overhead).instance
    return instance.new_machines.set_up(machine)


def carries_agent(*objects, **fields):
    return {8000: False, 6500: True}[new_machine(*objects, **fields).cpu_units]


def test_without_daemons_the_cheapest_kind_will_do():
    assert sized(HAVE, BUSY).buy == {"small": 2}


@pytest.mark.parametrize("overhead", [False, True])
@pytest.mark.parametrize("daemons", [[agent()], [daemon_set()], [agent(), daemon_set()]])
def test_bought_nodes_have_a_pod_limit_and_carry_the_daemons(daemons, overhead):
    result = sized(HAVE, BUSY, *daemons, daemons_as_overhead=overhead)
    assert (result.buy, result.cost, result.warnings) == ({"medium": 2}, 2.5, [])
    bought = result.instance.machines[-1]
    assert (bought.cpu_units, bought.memory_units) == (6500, 29 * 1024)
    assert bought.resources == {"pods": 109}


def test_the_setup_is_saved_and_outlasts_a_purchase_and_a_plan(tmp_path):
    result = sized(HAVE, BUSY, agent())
    for name in ("c.json", "c.yaml"):
        fragpack.save(fragpack.apply(result.instance, result.plan), tmp_path / name)
        assert fragpack.load(tmp_path / name).new_machines == result.instance.new_machines
    assert fragpack.size(result.instance, [SMALL, MEDIUM], work_limit=1).buy == {}


@pytest.mark.parametrize("overhead", [False, True])
def test_a_kind_gets_the_middle_limits_unless_it_states_its_own(overhead):
    nodes = [node(f"n{n}", {"pods": n, "ephemeral-storage": f"{n}Mi"}) for n in (20, 30, 250)]
    objects = (*nodes, agent("n30", {"ephemeral-storage": "4Mi"}))
    assert new_machine(*objects, overhead=overhead).resources == {
        "pods": 29,
        "ephemeral-storage": 26,
    }
    assert new_machine(*objects, resources={"pods": 8}).resources["pods"] == 7


def test_a_device_that_all_nodes_have_is_not_assumed_of_a_kind():
    cluster = node(room={"rdma/ib": 1}), pod(asks={"rdma/ib": 1})
    assert new_machine(*cluster).resources == {"pods": 110}


def test_what_only_a_quota_counts_is_ample_on_a_bought_node():
    hard = {"hard": {"limits.cpu": "4"}}
    limited = {"containers": [{"name": "main", "resources": {"limits": WORK}}]}
    manifests = [pod(f"m{n}", **limited) | {"status": {}} for n in range(2)]
    quota = api_object("v1", "ResourceQuota", "cap", hard, hard)
    instance = Imported(HAVE, BUSY, quota, *manifests).instance
    assert "quota:limits.cpu" in instance.jobs[0].resources
    result = fragpack.size(instance, [SMALL], work_limit=1)
    assert (result.buy, [each.reason for each in result.unplaced]) == ({"small": 1}, ["quota"])


@pytest.mark.parametrize(
    ("spec", "labels", "expected"),
    [
        ({"nodeSelector": {"pool": "a"}}, {"pool": "a"}, True),
        ({"nodeSelector": {"pool": "a"}}, {"pool": "b"}, False),
        ({"nodeSelector": {"pool": "a"}}, {}, False),
        ({"nodeSelector": {"kubernetes.io/os": "linux"}}, {}, True),
        ({"nodeSelector": {"kubernetes.io/os": "windows"}}, {}, False),
        ({"nodeSelector": {HOSTNAME: "have"}}, {}, False),
        ({"affinity": needing([("pool", "Exists")])}, {"pool": "b"}, True),
        ({"affinity": needing([("pool", "DoesNotExist")])}, {"pool": "b"}, False),
        ({"affinity": needing([("pool", "NotIn", ["a"])])}, {}, True),
        ({"affinity": needing([("pool", "NotIn", ["a"])])}, {"pool": "a"}, False),
        ({"affinity": needing([("x", "Exists")], [("y", "Exists")])}, {"x": "", "y": ""}, True),
        ({"affinity": needing([("x", "Exists")], [("y", "Exists")])}, {"y": ""}, True),
        ({"affinity": needing([("x", "In", ["a", "b"]), ("x", "In", ["b"])])}, {"x": "a"}, False),
        ({"affinity": needing([(HOSTNAME, "NotIn", ["other"])])}, {}, True),
    ],
)
@pytest.mark.parametrize("form", [agent, daemon_set])
def test_a_daemon_goes_by_the_labels_of_a_kind(form, spec, labels, expected):
    assert carries_agent(HAVE, form(**spec), labels=labels) == expected


@pytest.mark.parametrize(
    ("toleration", "expected"),
    [
        ({"operator": "Exists"}, True),
        ({"operator": "Exists", "effect": "NoSchedule"}, True),
        ({"operator": "Exists", "effect": "NoExecute"}, False),
        ({"key": "team", "operator": "Exists"}, True),
        ({"key": "tea", "operator": "Exists"}, False),
        ({"key": "team", "value": "a", "effect": "NoSchedule"}, True),
        ({"key": "team", "value": "b"}, False),
        ({"key": "team"}, False),
    ],
)
def test_a_daemon_goes_by_the_taints_of_a_kind(toleration, expected):
    daemon = agent(tolerations=[toleration])
    assert carries_agent(HAVE, daemon, taints=["team=a:NoSchedule"]) == expected


def test_pods_that_are_only_on_gpu_nodes_tell_of_an_affinity_that_they_have_lost():
    pinned = agent(affinity=needing([("metadata.name", "In", ["have"])], field="matchFields"))
    assert carries_agent(HAVE, pinned)
    assert not carries_agent(HAVE, node("cpu"), pinned)
    assert carries_agent(HAVE, node("cpu"), pinned, gpu_slots=[1000])
    assert carries_agent(HAVE, node("cpu", taints=[{"key": "a", "effect": "NoSchedule"}]), pinned)


def test_a_daemon_of_the_gpu_operator_runs_on_any_kind_with_gpus():
    deploy = {"nvidia.com/gpu.deploy.dcgm": "true"}
    cluster = node("have", {GPU: 1}, deploy), agent(nodeSelector=deploy)
    assert carries_agent(*cluster, gpu_slots=[1000], gpu_type="B200")
    assert not carries_agent(*cluster)


def test_a_daemon_counts_once_at_its_largest_and_may_take_a_card():
    cluster = HAVE, node("b", {GPU: 1}), agent(asks={"cpu": 2}), agent("b", {"cpu": 1, GPU: 1})
    machine = new_machine(*cluster, gpu_slots=[1000, 1000])
    assert (machine.cpu_units, machine.gpu_slots) == (6000, [1000])


def test_only_a_static_pod_of_every_worker_is_carried():
    def static(name, on):
        return pod(f"{name}-{on}", AGENT, on, metadata=owned_by("Node", on))

    nodes = HAVE, node("boss", labels={"node-role.kubernetes.io/control-plane": ""})
    assert not carries_agent(*nodes, static("etcd", "boss"))
    assert carries_agent(*nodes, static("etcd", "boss"), static("proxy", "have"))


def test_growth_copies_no_daemon():
    result = sized(HAVE, BUSY, agent(), growth=1)
    assert (result.growth[-1].jobs, result.growth[-1].buy) == (5, {"medium": 5})


@pytest.mark.parametrize(
    ("waiting", "kind", "bought"),
    [
        ({"nodeSelector": {PRODUCT: "A10G", "kubernetes.io/os": "linux"}}, {}, "small"),
        ({"nodeSelector": {PRODUCT: "H100"}}, {"gpu_type": "H100"}, "medium"),
        ({"affinity": needing([("spot", "DoesNotExist")])}, {}, "small"),
        ({"affinity": needing([("fast", "Exists")])}, {"labels": {"fast": "yes"}}, "medium"),
    ],
)
def test_the_labels_that_pods_select_are_worked_out(waiting, kind, bought):
    assert sized(HAVE, BUSY, kinds=[SMALL, MEDIUM | kind], waiting=waiting).buy == {bought: 2}


def test_pods_that_must_share_a_node_share_a_bought_one():
    term = {"topologyKey": HOSTNAME, "labelSelector": {"matchLabels": {"app": "a"}}}
    together = {"labels": {"app": "a"}, "affinity": {"podAffinity": {REQUIRED: [term]}}}
    double = MEDIUM | {"id": "double", "gpus": 2, "price": 3}
    assert sized(HAVE, BUSY, kinds=[SMALL, double], waiting=together).buy == {"double": 1}


def test_what_the_catalogue_leaves_open_is_told():
    pool = {"nodeSelector": {"pool": "a"}}
    tainted = MEDIUM | {"taints": ["new:NoSchedule"]}
    result = sized(HAVE, BUSY, agent(**pool), kinds=[SMALL, tainted], waiting=pool)
    of_daemon, of_jobs, of_taint = result.warnings
    assert "no kind has the label 'pool', so none is taken to run default/agent" in of_daemon
    assert "'pool' is not known of 'small'" in of_jobs and "default/new-0" in of_jobs
    assert "no owned machine has the taint 'new:NoSchedule'" in of_taint


def test_a_daemon_set_that_is_not_submitted_is_not_taken_for_modelled():
    with pytest.raises(InputError, match="1 DaemonSet yet to be submitted"):
        Imported(HAVE, daemon_set(uid=""), strict=True)


def test_any_instance_may_state_an_overhead():
    new = {"overheads": [{"id": "system", "cpu_units": 2}]}
    jobs = [{"id": "j", "cpu_units": 2, "count": 4}]
    instance = Instance(machines=[], jobs=jobs, new_machines=new)
    kind = {"id": "k", "cpu_units": 4, "memory_units": 0, "price": 1}
    assert fragpack.size(instance, [kind], work_limit=1).buy == {"k": 4}


@pytest.mark.parametrize("overhead", [False, True])
def test_a_bought_node_has_each_host_port_once_unless_a_daemon_holds_it(overhead):
    def listening(asks):
        return {"containers": [container(asks, ports=[{"containerPort": 80, "hostPort": 80}])]}

    double = MEDIUM | {"id": "double", "gpus": 2, "price": 1.5}
    options = {"waiting": listening(WORK), "daemons_as_overhead": overhead}
    assert sized(HAVE, BUSY, kinds=[SMALL, double], **options).buy == {"small": 2}
    proxy = agent(nodeSelector={"edge": "yes"}, **listening({}))
    kinds = [SMALL | {"labels": {"edge": "yes"}}, MEDIUM]
    assert sized(HAVE, BUSY, proxy, kinds=kinds, **options).buy == {"medium": 2}


AMD = "amd.com/gpu"
OF_AMD = node("n", {AMD: 1}, {"amd.com/gpu.product-name": "MI300X"})
SLICED = node("n", {GPU: 2}, {PRODUCT: "T4", "nvidia.com/gpu.replicas": "2"})
OF_DRA = node("n", labels={PRODUCT: "A100"}), devices("n", {"productName": "A100"})


@pytest.mark.parametrize(
    ("cluster", "waiting", "cheap", "dear"),
    [
        ([OF_AMD], {"asks": {AMD: 1}}, "H100", "MI325X"),
        ([HAVE], {"asks": {GPU: 1}}, "MI300X", "H100"),
        ([SLICED], {"asks": {GPU: 1}}, "H100", "T4"),
        ([*OF_DRA, claim("c", ask())], using("c"), "Gaudi3", "L4"),
        ([*OF_DRA, claim("c", ask("A.productName == 'A100'"))], using("c"), "L4", "A100"),
    ],
)
def test_only_cards_that_a_pod_can_get_are_bought(cluster, waiting, cheap, dear):
    instance = Imported(*cluster, *(pod(name, **waiting) for name in "abc")).instance
    kinds = [SMALL | {"gpu_type": cheap}, MEDIUM | {"gpu_type": dear}]
    result = fragpack.size(instance, kinds, work_limit=1, workers=1)
    assert (list(result.buy), result.unplaced) == (["medium"], [])
    assert fragpack.check(result.instance, result.plan)
    assert any(f"no {cheap!r} is bought for default/a" in each for each in result.warnings)


def test_a_share_in_mebibytes_is_not_carried_over_to_a_new_type():
    instance = Imported(hami_node(cards=1), hami_pod("a", 9000), hami_pod("b", 9000)).instance
    result = fragpack.size(instance, [SMALL], work_limit=1, workers=1)
    assert (result.buy, [row.reason for row in result.unplaced]) == ({}, ["no_kind"])
