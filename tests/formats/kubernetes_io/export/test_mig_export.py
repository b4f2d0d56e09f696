"""Layouts for mig-parted, and pods that must get the instance that is planned."""

import json
import re
import warnings

import pytest
import yaml
from typer.testing import CliRunner

import fragpack
from fragpack.cli.app import app
from kubernetes_mig import EVERY, claiming, hami_mig_node, mig, mig_slice, mixed_node, profile_claim
from kubernetes_objects import DRIVER, GPU, SAMPLES, Imported, gpu_node, hami_pod, node, pod

pytestmark = pytest.mark.filterwarnings("ignore::fragpack.InputWarning")


def parsed(text):
    """The layouts by node, from a file that meets mig-parted's specification, v1."""
    spec = yaml.safe_load(text)
    assert spec.pop("version") == "v1"
    assert spec.keys() <= {"mig-configs"}
    assert all(spec.values())
    configs = spec.get("mig-configs", {})
    for entries in configs.values():
        cards = [card for entry in entries for card in entry["devices"]]
        assert cards
        assert sorted(cards) == sorted(set(map(int, cards)))
        for entry in entries:
            assert entry.keys() <= {"devices", "mig-enabled", "mig-devices"}
            counts = entry.get("mig-devices", {})
            assert entry["mig-enabled"] is bool(counts)
            assert all(re.fullmatch(r"\d+g\.\d+gb", name) and n > 0 for name, n in counts.items())
    labels = re.findall(r"node/(\S+) nvidia.com/mig.config=([a-z0-9-]{1,63})$", text, re.MULTILINE)
    return {node: configs[name] for node, name in labels}


def plan_of(instance, **chosen):
    """Each job's machine, slot and start."""
    ids = {job.id.removeprefix("default/"): job.id for job in instance.jobs}
    placements = [
        {"job": ids.pop(name), "machine": machine, "slots": [slot], "starts": [start]}
        for name, (machine, slot, start) in chosen.items()
    ]
    return fragpack.Plan(placements=placements, unplaced=[{"job": id} for id in ids.values()])


def by_hand(profile="3g.20gb", geometries=(), **fields):
    """Three cards, of which the first runs a 3g."""
    machine = {"id": "m", "cpu_units": 0, "memory_units": 0, "gpu_slots": [1000] * 3}
    running = {"id": "r", "machine": "m", "profile": "3g.20gb", "slots": [0], "starts": [4]}
    return fragpack.Instance(
        machines=[machine | {"geometry": "A100-40GB"} | fields],
        running=[running],
        jobs=[{"id": id, "profile": profile} for id in "ab"],
        geometries=dict(geometries),
    )


def layouts(instance, **chosen):
    return parsed(fragpack.export_mig_parted(instance, plan_of(instance, **chosen)))


def exported(instance, plan, **form):
    with warnings.catch_warnings(record=True) as said:
        warnings.simplefilter("always")
        text = fragpack.export_kubernetes(instance, plan, **form)
    return text, " ".join(str(warning.message) for warning in said)


def test_only_idle_cards_that_gain_instances_are_listed():
    instance = by_hand()
    text = fragpack.export_mig_parted(instance, plan_of(instance, a=("m", 1, 0), b=("m", 2, 4)))
    entry = {"devices": [1, 2], "mig-enabled": True, "mig-devices": {"3g.20gb": 1}}
    assert parsed(text) == {"m": [entry]}
    assert "m: clears 2 cards (1 and 2)" in text
    assert "assert --mode-only" in text


def test_a_card_in_use_is_refused_unless_it_has_the_instance():
    with pytest.raises(fragpack.InputError, match=r"card 0: .* destroy that of 'r'"):
        layouts(by_hand(), a=("m", 0, 0))
    offers = [[("3g.20gb", 0), ("3g.20gb", 4)], None, None]
    assert layouts(by_hand(offers=offers), a=("m", 0, 0)) == {}


@pytest.mark.parametrize(("profile", "cause"), [("half", "knows only"), ("whole", "may reset")])
def test_what_mig_parted_cannot_safely_make_is_refused(profile, cause):
    own = {"3g.20gb": {"size": 4, "starts": [4]}, profile: {"size": 8, "starts": [0]}}
    instance = by_hand(profile, {"own": {"slices": 8, "profiles": own}}, geometry="own")
    with pytest.raises(fragpack.InputError, match=cause):
        layouts(instance, a=("m", 1, 0))


def test_a_machines_name_cannot_leave_its_comment():
    instance = fragpack.Instance(
        machines=[by_hand().machines[0].model_copy(update={"id": "m\nx: 1"})], jobs=by_hand().jobs
    )
    with pytest.raises(fragpack.InputError, match="not the name of a node"):
        layouts(instance, a=("m\nx: 1", 1, 0))


def test_an_instance_without_cut_cards_is_refused():
    found = Imported(gpu_node())
    with pytest.raises(fragpack.InputError, match="--recut"):
        layouts(found.instance)


def test_pods_wait_for_their_node_to_be_cut_and_then_find_their_instances():
    pods = [pod("a", mig("4g.20gb")), pod("b", mig("3g.20gb")), pod("c", {GPU: 1})]
    instance = Imported(mixed_node(room=mig("1g.5gb", 14), cards=2), *pods, recut=True).instance
    chosen = {"a": ("n", 0, 0), "b": ("n", 0, 4), "c": ("n", 1, 0)}
    assert layouts(instance, **chosen)["n"] == [
        {"devices": [0], "mig-enabled": True, "mig-devices": {"3g.20gb": 1, "4g.20gb": 1}},
        {"devices": [1], "mig-enabled": False},
    ]
    text, said = exported(instance, plan_of(instance, **chosen))
    assert ("Pod" not in text.partition("---")[2], "3 jobs left out" in said) == (True, True)
    after = mixed_node(room=mig("4g.20gb") | mig("3g.20gb") | {GPU: 1}, cards=2)
    assert len(Imported(after, *pods).placed()) == 3
    again = Imported(after, *pods, recut=True).instance
    assert layouts(again, **chosen) == {}
    assert exported(again, plan_of(again, **chosen))[0].count("kind: Pod") == 3


def test_the_command_on_the_example(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for command in (
        ["import", "kubernetes", str(SAMPLES / "mig.yaml"), "--recut", "-o", "c.json"],
        ["solve", "c.json", "--work-limit", "0.3", "-o", "p.json"],
        ["export", "c.json", "p.json", "--format", "mig-parted"],
    ):
        result = CliRunner().invoke(app, command)
        assert result.exit_code == 0, result.output
    assert list(parsed(result.stdout)) == ["idle"]


def dynamic(claim):
    supply = mig_slice("n", EVERY, dynamic=True)
    return Imported(node(), supply, claim, pod(**claiming("2g.10gb"))).instance


def test_only_the_script_places_a_pod_on_a_dra_instance():
    instance = dynamic(profile_claim("2g.10gb"))
    plan = plan_of(instance, p=("n", 0, 4))
    [line] = re.findall(r"^  allocate default p .*", exported(instance, plan, script=True)[0], re.M)
    status = json.loads(line.split("'")[-2])["status"]["allocation"]
    assert [each["device"] for each in status["devices"]["results"]] == ["gpu-0-mig-2g10gb-9-4"]
    assert ("n/gpu-0 " in line or "n/gpu-0'" in line, "3g20gb-9-4" in line) == (True, True)
    assert "3g20gb-9-0" not in line
    for form in ({}, {"bindings": True}):
        text, said = exported(instance, plan, **form)
        assert ("name: p" in text, "left out" in said) == (False, True)
    assert layouts(instance, p=("n", 0, 4)) == {}


def test_a_claim_with_a_config_is_left_out():
    claim = profile_claim("2g.10gb")
    claim["spec"]["spec"]["devices"]["config"] = [{"opaque": {"driver": DRIVER}}]
    text, said = exported(instance := dynamic(claim), plan_of(instance, p=("n", 0, 4)), script=True)
    assert ("place default p" in text, "has a config" in said) == (False, True)


def test_hami_is_given_only_pods_that_fit_in_whatever_order_it_takes_them():
    pods = [hami_pod("a", 20000), hami_pod("b", 10000), hami_pod("c", 10000)]
    instance = Imported(hami_mig_node(), *pods).instance
    text, said = exported(instance, plan_of(instance, a=("n", 0, 0), b=("n", 0, 4)))
    assert (text.count("nvidia.com/use-gpuuuid: GPU-n0"), said) == (2, "")
    # A 1g that came first would start at 6, and the 2g at 0: no half would be left for the 3g.
    instance = Imported(hami_mig_node(), *pods[:2], hami_pod("c", 5000)).instance
    text, said = exported(instance, plan_of(instance, a=("n", 0, 4), b=("n", 0, 0), c=("n", 0, 2)))
    assert (text.count("kind: Pod"), "block another (default/c)" in said) == (2, True)
