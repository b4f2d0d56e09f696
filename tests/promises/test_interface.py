"""A program written against the release keeps working: the interface may only grow."""

import json
from pathlib import Path

import pytest

from interface import describe

RELEASED = json.loads((Path(__file__).parent / "interface-0.1.0.json").read_text())


@pytest.fixture(scope="module")
def current():
    return describe()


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
        if "default" in facts:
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


@pytest.mark.parametrize("name", RELEASED["commands"])
def test_commands_keep_their_arguments_and_flags(current, name):
    old, new = RELEASED["commands"][name], current["commands"][name]
    for flag, facts in old.items():
        for fact in ("default", "many", "takes_value"):
            assert new[flag].get(fact) == facts.get(fact), flag
        assert set(facts["choices"]) <= set(new[flag]["choices"] or facts["choices"]), flag
    required = [{flag for flag, facts in each.items() if facts["required"]} for each in (old, new)]
    assert required[1] - required[0] == set()
