"""Each idea has one owner. import-linter holds the layers, and these tests hold the rest."""

import ast
import re
from collections import defaultdict
from functools import cache
from pathlib import Path

import numpy as np
import pytest

from fragpack.engine.compiling import compile_instance
from random_instances import fleet_instance

ROOT = Path(__file__).parent.parent
PACKAGES = (ROOT / "solver" / "fragpack", ROOT / "heuristics" / "fragpack_heuristics")


@cache
def modules():
    return {
        path.relative_to(package.parent).as_posix(): ast.parse(path.read_text(encoding="utf-8"))
        for package in PACKAGES
        for path in package.rglob("*.py")
    }


def users_of(attribute):
    return {
        name
        for name, tree in modules().items()
        if any(
            isinstance(node, ast.Attribute) and node.attr == attribute for node in ast.walk(tree)
        )
    }


def test_few_modules_know_what_a_card_holds():
    assert users_of("slot_units") == {
        "fragpack_heuristics/tables.py",
        "fragpack_heuristics/core/rooms.py",
        # The estimate, which reads the workload types' units.
        "fragpack_heuristics/estimate.py",
        "fragpack_heuristics/core/fragmentation.py",
        # The mathematical models state the rule for themselves.
        "fragpack/engine/exact/direct/variables.py",
        "fragpack/engine/exact/direct/fragmentation.py",
        "fragpack/engine/exact/aggregated/pools.py",
        "fragpack/engine/exact/aggregated/rooms.py",
        "fragpack/engine/bounds/plain_units.py",
    }


def test_only_the_core_and_the_models_work_out_what_a_quota_has_left():
    engine = {name for name in users_of("cap") if not name.startswith("fragpack/formats")}
    assert engine == {
        "fragpack_heuristics/rules.py",
        "fragpack_heuristics/core/limits.py",
        "fragpack/engine/exact/cohorts.py",
        "fragpack/engine/exact/quota_rules.py",
        "fragpack/engine/explanations/obstacles.py",  # It only prints the cap.
    }


def test_every_solver_is_made_in_one_place():
    assert users_of("CpSolver") == {"fragpack/engine/solvers/cp_sat.py"}
    assert users_of("CreateSolver") == {"fragpack/engine/solvers/linear_program.py"}


def test_no_array_of_a_problem_can_be_written_to():
    problem = compile_instance(fleet_instance(1, machine_count=6))
    parts = (problem.machines, problem.shapes, problem.jobs, problem.groups, problem.limits)
    arrays = [
        each for part in parts for each in vars(part).values() if isinstance(each, np.ndarray)
    ]
    assert len(arrays) > 30
    for array in arrays:
        with pytest.raises(ValueError, match="read-only"):
            array[...] = 0


def test_no_two_classes_share_a_name():
    places = defaultdict(list)
    for name, tree in modules().items():
        for node in tree.body:
            if isinstance(node, ast.ClassDef):
                places[node.name].append(name)
    assert {name: found for name, found in places.items() if len(found) > 1} == {}


def test_no_test_patches_a_constant():
    """A setting that a test has to change is an argument, or one of a run's parameters."""
    constant = re.compile(r"""(set|del)attr\([^,)]*(,\s*["']|\.)_?[A-Z][A-Z_]+["']""")
    tests = (ROOT / "tests").rglob("*.py")
    assert [path.name for path in tests if constant.search(path.read_text(encoding="utf-8"))] == []
