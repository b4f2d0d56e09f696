"""A program that follows the last release's manual keeps working, apart from what is announced."""

import json
import re
import shutil
from pathlib import Path

import pytest

from interface import describe, digest
from manual import examples_in, run_command, run_examples

ROOT = Path(__file__).parents[2]
MANUAL = Path(__file__).parent / "manual-51e5875"
# Each command, or example of that manual, that no longer works. The changelog must name it.
ANNOUNCED = {"fragpack prepare"}
# Arguments whose default is now None, which stands for the old one but in the cases announced.
DEFAULTS_BY_CASE = {
    ("forecast", "method"),
    ("fragpack forecast", "--method"),
    ("fragpack size", "--time-limit"),
    ("fragpack size", "-t"),
    ("fragpack forecast", "-m"),
}
# The changelog's upgrade step for an instance that meets a catalogue in cores and GiB.
UPGRADES = {
    "demand.yaml": "units: {cpu: millicore, memory: MiB, gpu: 0.001 GPU}",
    "backlog.yaml": "units: {cpu: core, memory: GiB, gpu: 0.01 GPU}",
}

RELEASED = json.loads((MANUAL / "interface.json").read_text())
_, *_sections = re.split(r"^# (\S+\.md)$", (MANUAL / "examples.md").read_text(), flags=re.M)
EXAMPLES = {
    page: [example for example in examples_in(text) if example.code not in ANNOUNCED]
    for page, text in zip(_sections[::2], _sections[1::2], strict=True)
}
CHANGED_INPUTS = [name for name in RELEASED["inputs"] if (MANUAL / "instances" / name).exists()]


@pytest.fixture(scope="module")
def instances(tmp_path_factory):
    """The example instances as they were in the release."""
    folder = shutil.copytree(ROOT / "instances", tmp_path_factory.mktemp("release") / "instances")
    if CHANGED_INPUTS:
        shutil.copytree(MANUAL / "instances", folder, dirs_exist_ok=True)
    return folder


@pytest.fixture(scope="module")
def upgraded(instances, tmp_path_factory):
    folder = shutil.copytree(instances, tmp_path_factory.mktemp("upgraded") / "instances")
    for name, line in UPGRADES.items():
        (folder / name).write_text(f"{(folder / name).read_text()}{line}\n")
    return folder


@pytest.fixture(scope="module")
def current(upgraded):
    return describe(upgraded)


@pytest.mark.parametrize("name", UPGRADES)
def test_each_upgrade_is_needed(name, instances):
    with pytest.raises(AssertionError, match='"units": '):
        run_command(f"fragpack size {instances / name} {instances / 'catalogue.csv'}")


@pytest.mark.parametrize("command", sorted(ANNOUNCED))
def test_each_exception_is_real_and_in_the_changelog(command, instances, tmp_path, monkeypatch):
    assert f"`{command}`" in (ROOT / "CHANGELOG.md").read_text(encoding="utf-8")
    monkeypatch.chdir(shutil.copytree(instances, tmp_path / "instances").parent)
    with pytest.raises(AssertionError, match=re.escape(command)):
        run_command(command)


def test_the_examples_have_the_releases_inputs(instances):
    now = {name: digest(instances / name) for name in RELEASED["inputs"]}
    assert now == RELEASED["inputs"], "keep the release's copy: see tests/promises/README.md"


def not_run_elsewhere(page):
    """A page's examples up to the last that changed. Those before it make its files and names.

    test_docs.py runs the others, since today's page still has them, in the same order.
    """
    today = (ROOT / page).read_text(encoding="utf-8") if (ROOT / page).exists() else ""
    remaining = [example.code for example in examples_in(today)]
    needed = 0
    for count, example in enumerate(EXAMPLES[page], 1):
        if example.code in remaining and not any(name in example.code for name in CHANGED_INPUTS):
            remaining = remaining[remaining.index(example.code) + 1 :]
        else:
            needed = count
    return EXAMPLES[page][:needed]


@pytest.mark.parametrize("page", EXAMPLES)
@pytest.mark.filterwarnings("ignore::fragpack.InputWarning")
def test_the_examples_still_run(page, upgraded, tmp_path, monkeypatch):
    assert EXAMPLES[page]
    monkeypatch.chdir(shutil.copytree(upgraded, tmp_path / "instances").parent)
    run_examples(not_run_elsewhere(page), f"{page} of the release")


def test_public_names_stay(current):
    assert set(RELEASED["names"]) - set(current["names"]) == set()


@pytest.mark.parametrize("name", RELEASED["functions"])
def test_arguments_keep_their_names_places_and_defaults(current, name):
    old, new = RELEASED["functions"][name], current["functions"][name]

    def by_position(arguments):
        return [key for key, facts in arguments.items() if "POSITIONAL" in facts["kind"]]

    assert by_position(new)[: len(by_position(old))] == by_position(old)
    for key, facts in old.items():
        assert key in new
        if "default" in facts and (name, key) not in DEFAULTS_BY_CASE:
            assert new[key].get("default") == facts["default"], key
    required = [
        k for k, facts in new.items() if "default" not in facts and "VAR" not in facts["kind"]
    ]
    assert set(required) - set(old) == set()


@pytest.mark.parametrize("name", RELEASED["attributes"])
def test_records_and_results_keep_their_attributes(current, name):
    assert set(RELEASED["attributes"][name]) - set(current["attributes"][name]) == set()


def test_fields_keep_their_defaults(current):
    old = RELEASED["defaults"]
    assert {name: current["defaults"].get(name) for name in old} == old


@pytest.mark.parametrize("name", RELEASED["json"])
def test_commands_keep_the_keys_of_their_json(current, name):
    assert set(RELEASED["json"][name]) - set(current["json"][name]) == set()


@pytest.mark.parametrize("name", sorted(RELEASED["commands"].keys() - ANNOUNCED))
def test_commands_keep_their_arguments_and_flags(current, name):
    old, new = RELEASED["commands"][name], current["commands"][name]
    for flag, facts in old.items():
        kept = ("many", "takes_value", *["default"] * ((name, flag) not in DEFAULTS_BY_CASE))
        for fact in kept:
            assert new[flag].get(fact) == facts.get(fact), flag
        assert set(facts["choices"]) <= set(new[flag]["choices"] or facts["choices"]), flag
    required = [{flag for flag, facts in each.items() if facts["required"]} for each in (old, new)]
    assert required[1] - required[0] == set()
