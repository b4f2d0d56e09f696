"""On random tiny instances the model is exact: same optimum, same totals, a complete hint."""

from functools import cache
from random import Random

import pytest
from ortools.sat.python import cp_model

from exhaustive import legal_plans
from formulations import direct_model
from fragpack.engine.plans import layout_of
from fragpack.engine.solvers.cp_sat import solve_model
from fragpack.engine.solving.solve import solve_in
from fragpack.model import Instance
from incumbents import greedy_incumbent, in_plan_units, run_of, tuned
from random_instances import tiny_instance

FEATURES = {
    "plain": (False, False),
    "groups": (True, False),
    "moves": (False, True),
    "both": (True, True),
}
each_feature = pytest.mark.parametrize("features", FEATURES)


@cache
def searched(seed, features):
    instance = tiny_instance(seed, *FEATURES[features])
    return instance, list(legal_plans(instance))


def assert_solved_exactly(instance, plans, parameters=None):
    optimum = min(total for total, _ in plans)
    plan = solve_in(run_of(parameters, method="cpsat", time_limit=120, workers=1), instance).plan
    assert (plan.status, plan.warnings) == ("optimal", [])
    assert plan.objective.total == pytest.approx(optimum, rel=2e-7, abs=1e-9)
    assert len(plan.moves) <= min(len(p.moves) for total, p in plans if total <= optimum + 1e-9)


@each_feature
@pytest.mark.parametrize("seed", range(20))
def test_the_optimum_is_found_and_proved_with_the_fewest_moves(seed, features):
    assert_solved_exactly(*searched(seed, features))


@pytest.mark.parametrize("seed", range(12))
def test_slot_by_slot_is_as_exact_as_the_flow(seed):
    no_flows = {"most_arcs_per_slot": -1, "most_listed_leftovers": seed % 2 * 1000}
    assert_solved_exactly(*searched(seed, "plain"), tuned(exact=no_flows))


@pytest.mark.parametrize("seed", range(12))
def test_odd_bytes_and_extreme_weights_stay_exact(seed):
    rng, fields = Random(seed), tiny_instance(seed, moves=seed % 2).model_dump(exclude_unset=True)
    for record in fields["machines"]:
        record["memory_units"] = record["memory_units"] * 2**34 + rng.randint(5, 7)
    for record in fields["jobs"] + fields["running"] + (fields["workload_types"] or []):
        record["memory_units"] = record["memory_units"] * 2**34 + rng.randint(0, 1)
    fields["weights"]["unserved"] = rng.choice([1e-6, 1e9, 1e15])
    instance = Instance(**fields)
    assert_solved_exactly(instance, list(legal_plans(instance)))


@each_feature
@pytest.mark.parametrize("seed", range(12))
def test_any_legal_plan_is_a_complete_hint_with_the_checkers_total(seed, features):
    instance, plans = searched(seed, features)
    incumbent = greedy_incumbent(instance)
    problem = incumbent.problem
    for total, plan in Random(seed).sample(plans, min(len(plans), 4)):
        formulation = direct_model(problem, layout_of(instance, problem, plan), bool(seed % 2))
        proto = formulation.model.proto
        assert sorted(proto.solution_hint.vars) == list(range(len(proto.variables)))
        status, objective, _, _ = solve_model(
            formulation.model, incumbent.run, 60, 1, fix_variables_to_their_hinted_value=True
        )
        assert status == cp_model.OPTIMAL
        modelled = in_plan_units(problem, formulation.objective.at_least(objective))
        assert total * (1 - 1e-7) - 1e-9 <= modelled <= total * (1 + 1e-11) + 1e-9
