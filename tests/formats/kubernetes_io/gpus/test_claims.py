"""Claims that choose among devices, share them, or ask for devices other than GPUs."""

import pytest

from fragpack import check, export_kubernetes, size, solve
from kubernetes_claims import (
    CHANNEL,
    CHANNEL_DRIVER,
    CLIQUE,
    NIC,
    ROOT,
    ask,
    cel,
    claim,
    class_of,
    devices,
    granted_to,
    using,
)
from kubernetes_mig import EVERY, mig_slice
from kubernetes_objects import (
    DRA,
    DRIVER,
    GPU,
    HOSTNAME,
    Imported,
    api_object,
    device_class,
    gpu_node,
    gpu_slice,
    node,
    owned_by,
    pod,
    replicas,
    template,
)

ANY = claim("any", ask())
REPLICA = {"metadata": owned_by("ReplicaSet")}


def host(name, *cards, **fields):
    return node(name, labels={HOSTNAME: name}), devices(name, *cards, **fields)


def users(template, count, asks=()):
    return [pod(f"{template}{n}", asks, **using(template)) for n in range(count)]


def taint_rule(selector, effect="NoSchedule"):
    spec = {"taint": {"key": "repair", "effect": effect}}
    spec |= {} if selector is None else {"deviceSelector": selector}
    return api_object("resource.k8s.io/v1beta2", "DeviceTaintRule", "rule", spec)


@pytest.mark.parametrize(
    ("rule", "slots"),
    [
        (taint_rule({}), [0, 0]),
        (taint_rule({"driver": DRIVER, "pool": "n"}, "NoExecute"), [0, 0]),
        (taint_rule({"device": "gpu-1"}), [1000, 0]),
        (taint_rule({"deviceClassName": DRIVER, "selectors": cel("A.at == 0")}), [0, 1000]),
        (taint_rule({"pool": "other"}), [1000, 1000]),
        (taint_rule({}, "None"), [1000, 1000]),
        (taint_rule(None), [1000, 1000]),
    ],
)
def test_a_rule_taints_the_devices_that_it_selects(rule, slots):
    found = Imported(*host("n", {"at": 0}, {"at": 1}), rule, ANY, *users("any", 2), strict=True)
    assert (found["n"].gpu_slots, len(found.placed())) == (slots, sum(slots) // 1000)


def test_a_rule_taints_mig_devices():
    supply = mig_slice("n", [("3g.20gb", 0), ("3g.20gb", 4)])
    rule = taint_rule({"device": supply["spec"]["devices"][0]["name"]})
    assert Imported(node(), supply, rule)["n"].offers == [[("3g.20gb", 4)]]


@pytest.mark.parametrize(("key", "placed"), [("repair", {"bold0": "n"}), ("other", {})])
def test_only_a_claim_that_tolerates_the_taint_gets_the_card(key, placed):
    bold = claim(
        "bold", ask(tolerations=[{"key": key, "operator": "Exists", "tolerationSeconds": 9}])
    )
    cluster = (*host("n", {}, {}), taint_rule({}), device_class(extendedResourceName=GPU))
    pods = *users("any", 1), *users("bold", 1), pod("plain", {GPU: 1})
    assert Imported(*cluster, ANY, bold, *pods).placed() == placed


def test_a_claim_for_some_of_a_nodes_cards_has_only_those_offered_and_only_where_needed():
    cards = [{"at": at} for at in range(4)]
    even = claim("even", ask("A.at % 2 == 0"))
    found = Imported(*host("a", *cards), *host("b", *cards), even, *users("even", 2), strict=True)
    assert [found[name].gpu_slots for name in "ab"] == [[1000, 0, 1000, 0], [1000] * 4]
    assert found.placed() == {"even0": "a", "even1": "a"}
    found = Imported(*host("a", *cards), *host("b", {"at": 0}), even, *users("even", 1))
    assert (found["a"].gpu_slots, found.placed()) == ([1000] * 4, {"even0": "b"})


def test_a_card_that_is_taken_is_not_counted_for_a_selector():
    cluster = *host("n", {"at": 0}, {"at": 1}), claim("first", ask("A.at == 0")), *users("first", 1)
    assert Imported(*cluster, *granted_to(pod("r", on="n"), ANY, "gpu-0")).placed() == {}
    assert Imported(*cluster, *granted_to(pod("r", on="n"), ANY, "gpu-1")).placed() == {
        "first0": "n"
    }


def test_a_pod_on_a_node_of_unlike_cards_stays():
    cluster = host("n", {"productName": "H100"}, {"productName": "T4"})
    found = Imported(*cluster, *granted_to(pod("r", on="n", **REPLICA), ANY, "gpu-0"))
    assert (found["n"].gpu_type, found.is_pinned("r")) == ("H100+T4", True)


@pytest.mark.parametrize(
    ("rule", "roots", "slots"),
    [
        ("matchAttribute", "aaa", [1, 1, 1]),
        ("matchAttribute", "abb", [0, 1, 1]),
        ("matchAttribute", "abc", None),
        ("distinctAttribute", "abc", [1, 1, 1]),
        ("distinctAttribute", "aab", [1, 0, 1]),
        ("distinctAttribute", "aaa", None),
    ],
)
def test_constraints_hold_for_any_of_the_cards_that_are_offered(rule, roots, slots):
    pair = claim("pair", ask(count=2), constraints=[{rule: ROOT}])
    found = Imported(*host("n", *({ROOT: root} for root in roots)), pair, *users("pair", 1))
    assert bool(found.placed()) == bool(slots) != found.warned("no node is sure to grant")
    assert found["n"].gpu_slots == [1000 * each for each in slots or [1, 1, 1]]


def test_all_is_every_card_of_an_idle_node():
    cluster = *host("two", {}, {}), *host("three", {}, {}, {}), *host("busy", {}, {})
    running = granted_to(pod("r", on="busy"), ANY, "gpu-0")
    found = Imported(*cluster, *running, claim("all", ask(allocationMode="All")), *users("all", 3))
    plan = solve(found.instance, method="cpsat", time_limit=60, workers=1)
    assert {spot.machine: len(spot.slots) for spot in plan.placements} == {"two": 2, "three": 3}
    assert export_kubernetes(found.instance, plan).count("kind: Pod") == 2


@pytest.mark.parametrize("attribute", ["productName", "firmware"])
def test_alternatives_with_selectors(attribute):
    new, old = {attribute: "new"}, {attribute: "old"}
    options = [ask(f"A.{attribute} == 'new'"), ask(f"A.{attribute} == 'old'", count=2)]
    cluster = *host("new", new), *host("old", old, old), *host("both", new, old, old)
    found = Imported(*cluster, claim("either", options), *users("either", 3), strict=True)
    plan = solve(found.instance, method="cpsat", time_limit=60, workers=1)
    assert {spot.machine: spot.shape for spot in plan.placements} == {"new": 0, "old": 1}
    assert export_kubernetes(found.instance, plan).count("kind: Pod") == 2


def shareable(name, **capacities):
    return host(name, {}, allowMultipleAllocations=True, capacity=capacities)


THIRDS = {"value": "3", "requestPolicy": {"default": "1", "validRange": {"min": "1", "step": "1"}}}
STEPPED = {"value": "40Gi", "requestPolicy": {"validRange": {"min": "4Gi", "step": "4Gi"}}}
LISTED = {"value": "40Gi", "requestPolicy": {"validValues": ["20Gi", "40Gi"]}}


@pytest.mark.parametrize(
    ("capacity", "asked", "fit"),
    [
        (THIRDS, None, 3),
        (THIRDS, "2", 1),
        (STEPPED, None, 1),
        (STEPPED, "9Gi", 3),
        (LISTED, "1Gi", 2),
        (LISTED, "41Gi", 0),
        ({"value": "40Gi"}, "10Gi", 4),
    ],
)
def test_claims_share_a_card_by_its_policy(capacity, asked, fit):
    share = claim("share", ask(capacity={"requests": {"room": asked}}) if asked else ask())
    assert len(Imported(*shareable("n", room=capacity), share, *users("share", 5)).placed()) == fit


def test_each_holder_of_a_shared_card_has_its_share_and_stays():
    pods = (pod(name, on="n", **REPLICA) for name in "qr")
    held = [o for p in pods for o in granted_to(p, ANY, "gpu-0", consumedCapacity={"room": "1"})]
    found = Imported(*shareable("n", room=THIRDS), node("cpu"), ANY, *held, *users("any", 2))
    assert [(found[name].gpu_units, found.is_pinned(name)) for name in "qr"] == [(333, True)] * 2
    assert len(found.placed()) == 1


def test_unlike_shares_all_count_as_the_largest():
    sizes = [claim(f"s{n}", ask(capacity={"requests": {"room": f"{n}Gi"}})) for n in (4, 20)]
    found = Imported(*shareable("n", room=STEPPED), *sizes, *users("s4", 1), *users("s20", 1))
    assert found["s40"].gpu_units == found["s200"].gpu_units == 500


def test_a_pod_whose_card_is_no_longer_listed_stays():
    found = Imported(
        *host("n", {}), node("cpu"), *granted_to(pod("r", on="n", **REPLICA), ANY, "gone")
    )
    assert found.is_pinned("r") and found.warned("none of its node's cards")


def test_waiting_pods_that_share_a_claim_start_together_on_its_cards():
    shared = api_object(DRA, "ResourceClaim", "ours", ANY["spec"]["spec"])
    pods = [pod(n, resourceClaims=[{"name": "g", "resourceClaimName": "ours"}]) for n in "pq"]
    found = Imported(
        node("cpu", labels={HOSTNAME: "cpu"}), *host("n", {}), shared, *pods, strict=True
    )
    assert found.placed() == {"p": "n", "q": "n"}
    assert found.rules() == [{"min_placed": 2, "same_label": HOSTNAME}]


def test_passthrough_cards_are_offered_only_in_place_of_their_other_form():
    supply = devices("n", {"uuid": "a"})
    supply["spec"]["devices"] += devices("n", {"uuid": "a"}, kind="vfio")["spec"]["devices"]
    cluster = node(), supply, ANY, claim("vm", ask(of="vfio.gpu.nvidia.com")), *users("vm", 1)
    assert Imported(*cluster).placed() == {"vm0": "n"}
    assert Imported(*cluster, *users("any", 1)).placed() == {"any0": "n"}


@pytest.mark.parametrize(("dynamic", "placed"), [(False, 2), (True, 0)])
def test_an_extended_resource_for_mig_devices_that_cannot_overlap(dynamic, placed):
    resource = "nvidia.com/mig-3g.20gb"
    spec = {
        "selectors": cel("A.type == 'mig' && A.profile == '3g.20gb'"),
        "extendedResourceName": resource,
    }
    supply = mig_slice("n", EVERY if dynamic else [("3g.20gb", 0), ("3g.20gb", 4)], dynamic=dynamic)
    pods = (pod(name, {resource: 1}) for name in "pqr")
    found = Imported(node(), supply, api_object(DRA, "DeviceClass", "half", spec), *pods)
    assert len(found.placed()) == placed


def test_a_class_is_an_extended_resource_by_its_name():
    asks = {f"deviceclass.resource.kubernetes.io/{DRIVER}": 2}
    found = Imported(node(), gpu_slice(), device_class(), pod(asks=asks), strict=True)
    assert (found["p"].gpu_count, found.placed()) == (2, {"p": "n"})


def nics(name, *attributes):
    return devices(name, *attributes, driver=NIC, kind="nic")


def test_nics_are_counted_beside_any_gpus():
    two = claim("two", ask(of=NIC, count=2))
    running = granted_to(pod("r", on="n"), two, "nic-0", "nic-1", driver=NIC)
    cluster = gpu_node("n", 8), gpu_node("bare", 8), nics("n", *[{}] * 5), class_of(NIC), two
    found = Imported(*cluster, *running, *users("two", 2, {GPU: 1}), strict=True)
    assert (found["n"].resources[f"dra:{NIC}"], [*found.placed().values()]) == (5, ["n"])
    orphan = running[1]
    assert Imported(*cluster, orphan, *users("two", 1))["n"].resources[f"dra:{NIC}"] == 3


def test_all_nics_are_for_one_pod_however_many_a_node_has():
    cluster = gpu_node("a"), gpu_node("b"), gpu_node("c"), nics("a", {}), nics("b", {}, {})
    every = claim("all", ask(of=NIC, allocationMode="All"))
    found = Imported(*cluster, class_of(NIC), every, *users("all", 3, {GPU: 1}))
    assert sorted(found.placed().values()) == ["a", "b"]


def test_a_claim_for_any_nic_may_take_the_one_that_another_needs():
    fast = claim("fast", ask(f"device.attributes['{NIC}'].fast == 1", of=NIC))
    cluster = node(), nics("n", {"fast": 1}, {"fast": 0}), class_of(NIC), fast
    found = Imported(*cluster, claim("any", ask(of=NIC)), *users("fast", 1), *users("any", 1))
    assert len(found.placed()) == 1


@pytest.mark.parametrize(("roots", "loner", "pairs"), [("ab", 0, 2), ("aa", 0, 1), ("ab", 1, 0)])
def test_a_card_and_the_nic_of_its_root(roots, loner, pairs):
    pair = claim("pair", ask(), ask(of=NIC), constraints=[{"matchAttribute": ROOT}])
    cluster = *host("n", {ROOT: "a"}, {ROOT: "b"}), nics("n", *({ROOT: root} for root in roots))
    pods = *users("pair", 2), *users("nic", loner)
    found = Imported(*cluster, class_of(NIC), pair, claim("nic", ask(of=NIC)), *pods)
    placed = [name for name in found.placed() if name.startswith("pair")]
    assert len(placed) == pairs


def test_a_resource_quota_counts_nics_and_not_their_pods_gpus():
    quota = {"hard": {f"{NIC}.deviceclass.resource.k8s.io/devices": 2}}
    cluster = gpu_node("n", 8), nics("n", *[{}] * 4), class_of(NIC), claim("nic", ask(of=NIC))
    work = replicas("w", 4, {GPU: 2}, **using("nic"))
    assert (
        len(Imported(*cluster, api_object("v1", "ResourceQuota", "q", quota), work).placed()) == 2
    )


LINK = claim("link", ask(of=CHANNEL))
RACKS = [
    gpu_node(name, 4, **{CLIQUE: name[0], "zone": "z"}) for name in ("a1", "a2", "b1", "b2", "b3")
]


@pytest.mark.parametrize(
    ("expression", "error"),
    [
        ("((", "Syntax error"),
        ("A.nope == 'x'", "nope"),
        ("C.memory >= quantity('1')", "no matching overload for '_>=_'"),
        ("1", "not true or false"),
    ],
)
def test_a_failing_selector_is_told_with_its_error(expression, error):
    [warning] = Imported(*host("n", {}), claim("c", ask(expression)), *users("c", 1)).warnings
    _, told = warning.split(repr(cel(expression)[0]["cel"]["expression"]))
    assert error in told


def test_a_taint_that_keeps_a_pod_from_a_channel_is_named():
    found = Imported(*RACKS, LINK, taint_rule({"driver": CHANNEL_DRIVER}), *users("link", 1))
    assert found.warned("kept from the devices that have the taint 'repair' (default/link0)")


def domain(name):
    spec = {"channel": {"resourceClaimTemplate": {"name": name}}}
    return api_object("resource.nvidia.com/v1beta1", "ComputeDomain", name, spec)


@pytest.mark.parametrize("source", [LINK, domain("link")])
def test_a_compute_domain_is_in_one_clique_with_one_pod_on_a_node(source):
    found = Imported(*RACKS, gpu_node("loose"), source, *users("link", 4, {GPU: 1}), strict=True)
    assert sorted(found.placed().values()) == ["b1", "b2", "b3"]
    assert found["link0"].origin["needs_scheduler"] == "true"


def test_a_nodes_channel_is_for_one_domain_and_comes_from_its_slice():
    channels = devices("a1", {}, driver=CHANNEL_DRIVER, kind="channel")
    pods = *users("x", 1, {GPU: 1}), *users("y", 1, {GPU: 1})
    assert [*Imported(*RACKS, channels, domain("x"), domain("y"), *pods).placed().values()] == [
        "a1"
    ]


def test_a_domain_that_is_kept_to_nodes_without_a_clique_needs_none():
    nodes = [gpu_node(name, pool="old") for name in "xy"]
    channels = (devices(name, {}, driver=CHANNEL_DRIVER, kind="channel") for name in "xy")
    work = replicas("w", 2, {GPU: 1}, nodeSelector={"pool": "old"}, **using("link"))
    assert len(Imported(*RACKS, *nodes, *channels, LINK, work).placed()) == 2


def test_running_members_settle_the_clique():
    running = pod("r", {GPU: 1}, "a1", **using("link"), **REPLICA)
    found = Imported(*RACKS, LINK, running, *users("link", 3, {GPU: 1}))
    assert ([*found.placed().values()], found.hosts_of("r")) == (["a2"], {"a1", "a2"})


def gang(name, size, topology=(), **spec):
    marks = {f"kueue.x-k8s.io/{key}": value for key, value in dict(topology).items()}
    marks["kueue.x-k8s.io/pod-group-total-count"] = str(size)
    return pod(name, labels={"kueue.x-k8s.io/pod-group-name": "g"}, annotations=marks, **spec)


def workers(count, size, **topology):
    topology = {key.replace("_", "-"): value for key, value in topology.items()}
    return [gang(f"w{n}", size, topology, asks={GPU: 4}, **using("link")) for n in range(count)]


def test_a_clique_narrows_a_gangs_wider_topology():
    found = Imported(*RACKS, LINK, *workers(3, 3, podset_required_topology="zone"))
    assert found.rules() == [{"min_placed": 3, "same_label": CLIQUE}]


def test_a_gangs_launcher_need_not_be_in_the_clique():
    launcher = gang("launcher", 4, nodeSelector={"role": "cpu"})
    found = Imported(*RACKS, node("cpu", labels={"role": "cpu"}), LINK, launcher, *workers(3, 4))
    assert sorted(found.placed().values()) == ["b1", "b2", "b3", "cpu"]


def with_launcher(count, topology=(), **launcher):
    own = [gang(f"w{n}", count + 1, topology, asks={GPU: 4}, **using("link")) for n in range(count)]
    return LINK, gang("launcher", count + 1, topology, **launcher), *own


def in_clique(name, cards=4, **fields):
    return node(name, {GPU: cards}, {CLIQUE: name[0], "zone": name[0]}, **fields)


def cpu_node(name, **labels):
    return node(name, labels={"role": "cpu", **labels})


ON_CPU = {"nodeSelector": {"role": "cpu"}}
SOUND = [in_clique(name) for name in ("a1", "a2", "b1")]


@pytest.mark.parametrize("launcher", [{}, ON_CPU, {"asks": {GPU: 1}, **ON_CPU}])
@pytest.mark.parametrize(
    "fault",
    [
        {"unschedulable": True},
        {"status": {"conditions": [{"type": "Ready", "status": "False"}]}},
        {"cards": 3},
    ],
)
def test_unusable_nodes_do_not_draw_a_domain_to_their_clique(launcher, fault):
    unusable = (in_clique(name, **fault) for name in ("b2", "b3"))
    other = node("other", {GPU: 1}, {"role": "cpu"})
    placed = Imported(*SOUND, *unusable, other, *with_launcher(2, **launcher)).placed()
    assert {placed["w0"], placed["w1"]} == {"a1", "a2"}


def test_the_plan_chooses_the_clique_of_a_gang_with_a_launcher():
    found = Imported(*RACKS, cpu_node("c1"), cpu_node("c2"), *with_launcher(2, **ON_CPU))
    for closed, used in ("ab", "ba"):
        machines = [m for m in found.instance.machines if m.id[0] != closed]
        plan = solve(found.instance.replace(machines=machines), work_limit=1, workers=1)
        assert sorted(spot.machine[0] for spot in plan.placements) == [used, used, "c"]


def test_a_launcher_keeps_its_gangs_topology_and_lends_its_node_to_no_worker():
    nodes = *SOUND, cpu_node("c1", zone="b"), gpu_node("c2", role="cpu", zone="a")
    channels = (devices(n, {}, driver=CHANNEL_DRIVER, kind="channel") for n in ("a1", "a2", "c2"))
    work = with_launcher(2, {"podset-required-topology": "zone"}, **ON_CPU)
    found = Imported(*nodes, *channels, *work)
    assert found.placed()["launcher"] == "c2" and "c2" not in found.hosts_of("w0")


def test_a_launcher_that_fits_beside_no_worker_goes_to_another_clique():
    work = with_launcher(2, asks={"cpu": 64})[:2]
    busy = (gang(f"w{n}", 3, asks={GPU: 4, "cpu": 1}, **using("link")) for n in range(2))
    assert Imported(*SOUND, *work, *busy).placed()["launcher"] == "b1"


@pytest.mark.parametrize("others", [(), (cpu_node("c"),)])
def test_a_clique_is_bought_for_a_gang_with_a_launcher(others):
    kind = {"id": "k", "cpus": 64, "memory": "256Gi", "gpus": 4, "gpu_type": "gpu", "price": 1}
    found = Imported(*SOUND, *others, *with_launcher(4))
    result = size(found.instance, [kind], work_limit=1, workers=1)
    assert (result.buy, result.unplaced) == ({"k": 4}, []) and check(result.instance, result.plan)


def test_each_group_of_a_leader_worker_set_has_a_clique_of_its_own():
    group = {"size": 2, "workerTemplate": template({GPU: 4}, **using("link"))}
    spec = {"replicas": 2, "leaderWorkerTemplate": group}
    sets = api_object("leaderworkerset.x-k8s.io/v1", "LeaderWorkerSet", "x", spec)
    clique = {name: on[0] for name, on in Imported(*RACKS, LINK, sets).placed().items()}
    assert clique["x-0"] == clique["x-0-1"] != clique["x-1"] == clique["x-1-1"]


def test_topology_slices_let_a_domain_span_cliques():
    sliced = workers(4, 4, podset_slice_required_topology=CLIQUE, podset_slice_size="2")
    assert sorted(name[0] for name in Imported(*RACKS, LINK, *sliced).placed().values()) == [
        *"aabb"
    ]


def test_a_channel_is_withheld_where_nothing_shows_the_driver():
    assert "ResourceSlices" in Imported(gpu_node(), LINK, *users("link", 1))["link0"].withheld
