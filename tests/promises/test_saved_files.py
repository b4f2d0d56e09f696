"""Instances and plans that the release saved still open, whole, and mean the same."""

import json
from pathlib import Path

import pytest
import yaml

import fragpack
from fragpack.operating.summary import summarize

SAVED = Path(__file__).parent / "saved"
FIGURES = json.loads((SAVED / "figures.json").read_text())
FILES = sorted(path.name for path in SAVED.iterdir() if path.name != "figures.json")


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


@pytest.mark.parametrize("name", FIGURES)
def test_a_plan_checks_and_sums_up_the_same(name):
    instance, plan = pair(name)
    verdict, expected = fragpack.check(instance, plan), FIGURES[name]
    assert (verdict.violations, verdict.misstatements) == ([], [])
    assert like(verdict.model_dump(), expected["verdict"]) == expected["verdict"]
    summary = summarize(instance, plan).model_dump()
    assert like(summary, expected["summary"]) == expected["summary"]


@pytest.mark.parametrize("name", FIGURES)
def test_a_plan_can_be_carried_out_and_improved_on(name):
    instance, plan = pair(name)
    after = fragpack.apply(instance, plan)
    assert len(after.running) == len(instance.running) + len(plan.placements)
    assert fragpack.check(instance, fragpack.solve(instance, time_limit=0, start=plan))
