"""Solving before the kernels are compiled, and where they cannot be."""

import os
import subprocess
import sys

import pytest

import fragpack
from fragpack_heuristics import cache


@pytest.fixture
def fresh_cache():
    cache.cache_folder.cache_clear()
    yield
    cache.cache_folder.cache_clear()


def test_a_solve_goes_on_while_the_kernels_compile_and_says_so(monkeypatch):
    monkeypatch.setattr(cache.Compiler, "ready", lambda self, kernel: False)
    instance = fragpack.generate(machines=30, seed=1)
    plan = fragpack.solve(instance, time_limit=2)
    assert fragpack.check(instance, plan)
    assert plan.found_by in ("greedy", "cpsat-neighbourhood")
    assert ["still compiling" in warning for warning in plan.warnings] == [True]


def test_neighbourhoods_stand_in_where_nothing_can_be_compiled(monkeypatch):
    def refuse(self, kernel):
        raise cache.KernelsUnavailableError("no writable folder")

    monkeypatch.setattr(cache.Compiler, "ready", refuse)
    plan = fragpack.solve(fragpack.generate(machines=20, seed=2), work_limit=1)
    assert plan.found_by == "cpsat-neighbourhood"
    assert plan.lower_bound is not None
    assert all("no writable folder" in warning for warning in plan.warnings)
    assert plan.warnings


def test_an_unusable_cache_folder_gives_way_to_the_next(tmp_path, monkeypatch, fresh_cache):
    (tmp_path / "file").touch()
    monkeypatch.setenv("FRAGPACK_CACHE_DIR", str(tmp_path / "file" / "below"))
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "caches"))
    assert cache.cache_folder().parent == tmp_path / "caches" / "fragpack"


def test_a_damaged_cache_counts_as_not_compiled(tmp_path, monkeypatch, fresh_cache):
    monkeypatch.setenv("FRAGPACK_CACHE_DIR", str(tmp_path))
    code = cache.cache_folder() / "kernels" / "pricing.improve-1.py311.1.nbc"
    code.parent.mkdir()
    cache.compile_afresh("pricing", lambda: code.write_text("machine code"))
    assert cache.is_compiled("pricing")
    code.write_text("machine")
    assert not cache.is_compiled("pricing")
    cache.compile_afresh("pricing", lambda: None)
    assert not cache.is_compiled("pricing")


def test_a_small_solve_neither_loads_numba_nor_starts_compiling(tmp_path):
    script = (
        "import sys, fragpack\n"
        "plan = fragpack.solve(fragpack.load('instances/greedy-trap.json'), time_limit=60)\n"
        "print(plan.status, plan.found_by, 'numba' in sys.modules)"
    )
    environment = os.environ | {"FRAGPACK_CACHE_DIR": str(tmp_path)}
    output = subprocess.check_output([sys.executable, "-c", script], env=environment, text=True)
    assert output.split() == ["optimal", "cpsat", "False"]
    assert not list(tmp_path.iterdir())


def test_a_path_or_swapped_arguments_are_named():
    instance = fragpack.generate(machines=2, seed=1)
    with pytest.raises(TypeError, match=r"instance must be a fragpack\.Instance, not str"):
        fragpack.solve("instance.json")
    with pytest.raises(TypeError, match="not Plan"):
        fragpack.check(fragpack.solve(instance, "greedy"), instance)
