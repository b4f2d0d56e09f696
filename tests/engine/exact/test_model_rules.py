"""Each rule of the model, by forcing a legal and an illegal plan on it."""

from collections import Counter

import pytest
from ortools.sat.python import cp_model

from formulations import direct_model
from fragpack.engine.compiling import changeable_jobs
from fragpack.engine.exact.direct import constraints
from fragpack.engine.exact.terms import summed
from fragpack.engine.solvers.cp_sat import LIGHT_PRESOLVE, solve_model
from fragpack_heuristics.arrays import NONE
from fragpack_heuristics.cuts import positions_of
from fragpack_heuristics.problem import Layout
from incumbents import greedy_incumbent
from rule_cases import RULES


@pytest.fixture(autouse=True)
def slots_and_machines_keep_their_names(monkeypatch):
    monkeypatch.setattr(constraints, "twin_slots", lambda *_: [])
    monkeypatch.setattr(constraints, "twin_machines", lambda *_: [])


def admits(instance, plan, ordered=True):
    incumbent = greedy_incumbent(instance)
    # The model admits no worse stages than its start has, so that start loses all it can.
    start = Layout.untouched(incumbent.problem)
    start.machine[incumbent.problem.jobs.optional] = NONE
    formulation = direct_model(incumbent.problem, start, ordered, most_arcs_per_slot=-1)
    model, decisions = formulation.model, formulation.packing.variables
    ids = [job.id for job in (*instance.jobs, *changeable_jobs(instance))]
    item_of = {name: decisions.cohorts.of(job).item for job, name in enumerate(ids)}
    out = {row.job for row in (*plan.unplaced, *plan.evictions)}
    for cohort, counts in zip(decisions.cohorts.all, formulation.rules.counts, strict=True):
        model.add(counts.out == sum(ids[jobs[0]] in out for jobs in cohort.submissions))
    for machine, named in zip(decisions.machines, instance.machines, strict=True):
        rows = [row for row in (*plan.moves, *plan.placements) if row.machine == named.id]
        items = [item_of[row.job] for row in rows]
        force(model, machine.arrivals, items)
        for share, shares in machine.shares.items():
            of_share = [row for row in rows if item_of[row.job] in machine.items_by_share[share]]
            force(
                model,
                shares,
                [at for row in of_share for at in positions_of(row.slots, row.starts)],
            )
    for turn, move in enumerate(plan.moves if ordered else ()):
        model.add(decisions.turns[ids.index(move.job)] == turn)
    status, *_ = solve_model(model, incumbent.run, 60, 1, **LIGHT_PRESOLVE)
    assert status in (cp_model.OPTIMAL, cp_model.INFEASIBLE)
    return status == cp_model.OPTIMAL


def force(model, counts, keys):
    """A key that has no variable cannot be counted, which makes the model infeasible."""
    for key, count in counts.items():
        model.add(count == Counter(keys)[key])
    model.add(summed(counts.values()) == len(keys))


@pytest.mark.parametrize("name", RULES)
def test_the_model_admits_the_legal_plan_only(name):
    case = RULES[name]
    assert admits(case.instance, case.legal)
    assert not admits(case.instance, case.illegal)


@pytest.mark.parametrize("name", ["swap of slots", "swap of CPU"])
def test_without_an_order_the_model_is_a_relaxation(name):
    assert admits(RULES[name].instance, RULES[name].illegal, ordered=False)
