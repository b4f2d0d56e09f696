"""Ranks, eviction, quotas and topology mixed, in both models, against exhaustive search."""

from functools import cache
from random import Random

import pytest
from ortools.sat.python import cp_model

import fragpack
from exhaustive import assert_no_eviction_can_be_undone, best_levels, legal_plans
from formulations import aggregated_model, direct_model
from fragpack.engine.compiling import compile_instance, expanded
from fragpack.engine.exact.aggregated.rooms import has_whole_gpus
from fragpack.engine.exact.stages import solve_exactly
from fragpack.engine.plans import layout_of
from fragpack.engine.solvers.cp_sat import solve_model
from incumbents import greedy_incumbent, in_plan_units, tuned
from random_instances import (
    fleet_instance,
    plainly_staged_choice_instance,
    plainly_staged_lending_instance,
)

SEEDS = range(20)
AGGREGATED = [
    (seed, moves)
    for seed in SEEDS
    for moves in (False, True)
    if has_whole_gpus(compile_instance(fleet_instance(seed, True, moves)))
]
COUNTABLE = [
    instance
    for instance in (
        *filter(lambda each: each.has_choices, map(plainly_staged_choice_instance, range(80))),
        *map(plainly_staged_lending_instance, range(80)),
    )
    if has_whole_gpus(compile_instance(expanded(instance)))
]
each_kind = pytest.mark.parametrize("whole", [False, True], ids=["shared", "whole"])
with_and_without_moves = pytest.mark.parametrize("moves", [False, True], ids=["still", "moves"])


def levels_of(plan, total):
    return (*(round(stage.value, 9) for stage in plan.stages), total)


@cache
def searched(seed, whole, moves):
    instance = fleet_instance(seed, whole, moves)
    plans = list(legal_plans(instance))
    return instance, plans, min(levels_of(plan, total) for total, plan in plans)


def only(model):
    return tuned(exact={"models": (model,), "tiny_size": 0})


def close_to(levels):
    return pytest.approx(levels, rel=2e-7, abs=1e-9)


@each_kind
@with_and_without_moves
@pytest.mark.parametrize("method", ["cpsat", "auto"])
@pytest.mark.parametrize("seed", SEEDS)
def test_each_stage_and_the_total_are_found_and_proved(seed, method, whole, moves):
    instance, _, best = searched(seed, whole, moves)
    plan = fragpack.solve(instance, method, time_limit=120, workers=1)
    assert (plan.status, plan.warnings) == ("optimal", [])
    assert levels_of(plan, plan.objective.total) == close_to(best)
    assert (*(stage.lower_bound for stage in plan.stages), plan.lower_bound) == close_to(best)
    assert_no_eviction_can_be_undone(instance, plan)


@pytest.mark.parametrize(("seed", "moves"), AGGREGATED)
def test_the_aggregated_model_alone_proves_only_what_is_true(seed, moves):
    instance, _, best = searched(seed, True, moves)
    incumbent = greedy_incumbent(instance, parameters=only("flow"))
    solve_exactly(incumbent, workers=1)
    found = (*incumbent.cost.stages, in_plan_units(incumbent.problem, incumbent.cost.total))
    assert (found, incumbent.run.warnings) == (close_to(best), [])
    assert all(
        b <= v * (1 + 1e-9) for b, v in zip(incumbent.bounds, incumbent.cost.levels, strict=True)
    )
    assert moves or incumbent.stop_reason() == "optimal"


@pytest.mark.parametrize(("seed", "moves"), AGGREGATED)
def test_counting_by_machine_is_exact_but_for_fragmentation(seed, moves):
    drawn = fleet_instance(seed, True, moves)
    instance = drawn.model_copy(update={"workload_types": []})
    incumbent = greedy_incumbent(instance, parameters=only("counted"))
    solve_exactly(incumbent, workers=1)
    found = (*incumbent.cost.stages, in_plan_units(incumbent.problem, incumbent.cost.total))
    assert (found, incumbent.run.warnings) == (close_to(best_levels(instance)), [])
    assert incumbent.bounds == close_to(incumbent.cost.levels)


@pytest.mark.parametrize("model", ["flow", "counted"])
@pytest.mark.parametrize("drawn", COUNTABLE)
def test_the_aggregated_models_keep_the_rules_of_choices_and_of_lending(drawn, model):
    instance = drawn if model == "flow" else drawn.model_copy(update={"workload_types": []})
    incumbent = greedy_incumbent(instance, parameters=only(model))
    solve_exactly(incumbent, workers=1)
    found = (*incumbent.cost.stages, in_plan_units(incumbent.problem, incumbent.cost.total))
    assert (found, incumbent.run.warnings) == (close_to(best_levels(instance)), [])


@each_kind
@with_and_without_moves
@pytest.mark.parametrize("seed", SEEDS)
def test_any_legal_plan_is_a_complete_hint_with_the_checkers_total(seed, whole, moves):
    instance, plans, _ = searched(seed, whole, moves)
    incumbent = greedy_incumbent(instance)
    problem = incumbent.problem
    for total, plan in Random(seed).sample(plans, min(len(plans), 3)):
        start = layout_of(instance, problem, plan)
        aggregated = whole and has_whole_gpus(problem)
        built = (
            aggregated_model(problem, start) if aggregated else direct_model(problem, start, True)
        )
        status, objective, _, _ = solve_model(
            built.model, incumbent.run, 60, 1, fix_variables_to_their_hinted_value=True
        )
        assert status == cp_model.OPTIMAL
        modelled = in_plan_units(problem, built.objective.at_least(objective))
        assert modelled == close_to(total)
