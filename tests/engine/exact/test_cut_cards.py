"""The model that counts cut cards by their state, against exhaustive search."""

import pytest

from exhaustive import best_levels
from fragpack.engine.compiling import compile_instance, expanded
from fragpack.engine.exact.aggregated.pools import needs_own_pool
from fragpack.engine.exact.aggregated.rooms import has_whole_gpus
from fragpack.engine.exact.stages import solve_exactly
from incumbents import greedy_incumbent, in_plan_units, tuned
from random_instances import plainly_staged_cut_instance


def countable():
    for seed in range(140):
        instance = plainly_staged_cut_instance(seed)
        problem = compile_instance(expanded(instance))
        if problem.machines.cut.size and has_whole_gpus(problem):
            yield seed, instance, problem


def test_its_bounds_hold_and_it_is_exact_where_it_relaxes_nothing():
    exact = binding = 0
    for seed, instance, problem in countable():
        incumbent = greedy_incumbent(
            instance, parameters=tuned(exact={"models": ("flow",), "tiny_size": 0})
        )
        solve_exactly(incumbent, workers=1)
        cost, best = incumbent.cost, best_levels(instance)
        found = (*cost.stages, in_plan_units(incumbent.problem, cost.total))
        assert not incumbent.run.warnings, seed
        for level, bound in enumerate(incumbent.bounds_for(cost)):
            if bound is not None and found[:level] == pytest.approx(best[:level]):
                assert incumbent.in_plan_units(level, bound) <= best[level] + 1e-6, seed
        types = problem.estimator.workload
        has_own_needs = types.cpu.any() or types.memory.any() or (types.slot_count > 1).any()
        if not (has_own_needs or len(problem.movable) or (problem.slot_count > 1).any()):
            assert found == pytest.approx(best, rel=2e-7, abs=1e-9), seed
            exact, binding = exact + 1, binding + needs_own_pool(problem).any()
    assert exact > 10 and binding > 2
