"""Instances and plans that releases saved still open, whole, and mean the same."""

import json
from pathlib import Path

import pytest
import yaml

import fragpack
from fragpack.operating.summary import summarize

SAVED = Path(__file__).parent / "saved"
FILES = sorted(path.relative_to(SAVED).as_posix() for path in SAVED.glob("*/*.*.*"))
PLANS = [name for name in FILES if ".plan." in name]


def like(new, old):
    """`new` without the keys that `old` lacks."""
    if isinstance(old, dict):
        return {key: like(new[key], value) for key, value in old.items()}
    if isinstance(old, list) and len(old) == len(new):
        return list(map(like, new, old))
    return pytest.approx(new, rel=1e-9) if isinstance(new, float) else new


def pair(name):
    instance = fragpack.load(SAVED / name.replace(".plan.", ".instance."))
    return instance, fragpack.load_plan(SAVED / name)


@pytest.mark.parametrize("name", FILES)
def test_nothing_is_lost_in_opening_and_saving(name, tmp_path):
    record = (fragpack.load_plan if ".plan." in name else fragpack.load)(SAVED / name)
    fragpack.save(record, tmp_path / name)
    old, new = (yaml.safe_load((folder / name).read_text()) for folder in (SAVED, tmp_path))
    assert like(new, old) == old


@pytest.mark.parametrize("name", PLANS)
def test_a_plan_checks_and_sums_up_the_same(name):
    instance, plan = pair(name)
    release, file = name.split("/")
    expected = json.loads((SAVED / release / "figures.json").read_text())[file]
    verdict = fragpack.check(instance, plan)
    assert (verdict.violations, verdict.misstatements) == ([], [])
    assert like(verdict.model_dump(), expected["verdict"]) == expected["verdict"]
    summary = summarize(instance, plan).model_dump()
    assert like(summary, expected["summary"]) == expected["summary"]


@pytest.mark.parametrize("name", PLANS)
def test_a_plan_can_be_carried_out_and_improved_on(name):
    instance, plan = pair(name)
    after = fragpack.apply(instance, plan)
    assert len(after.running) == len(instance.running) + len(plan.placements) - len(plan.evictions)
    assert fragpack.check(instance, fragpack.solve(instance, time_limit=0, start=plan))


@pytest.mark.filterwarnings("ignore::fragpack.InputWarning")
def test_a_script_for_kubernetes_still_checks_what_the_import_saw():
    instance, plan = pair("51e5875/kubernetes.plan.json")
    script = fragpack.export_kubernetes(instance, plan, script=True)
    assert instance.machines[1].origin["state"] in script
    assert "evict serving chat-7j8k9q68k-gbgxs 9c9011ef-256b-4df9-a7e6-529bce76e9f4" in script
    assert "place research pretrain-vwjvt 1b35411b-7272-4b9c-af44-c0d53ee4da5a a100-3" in script


def test_a_script_for_slurm_still_names_its_jobs_and_nodes():
    script = fragpack.export_slurm(*pair("51e5875/slurm.plan.json"))
    assert "scontrol update JobId=4121 ReqNodeList=h04,h05 " in script
    assert "scontrol update JobId=4124 ReqNodeList=old01 " in script
