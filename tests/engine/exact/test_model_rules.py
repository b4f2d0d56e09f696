"""Each rule of the model, by forcing a legal and an illegal plan on it."""

from collections import Counter

import pytest
from boards import greedy_board
from ortools.sat.python import cp_model

from fragpack.engine.compiling import changeable_jobs
from fragpack.engine.exact.cp_sat import run
from fragpack.engine.exact.direct import constraints, variables
from fragpack.engine.exact.direct.formulation import LIGHT_PRESOLVE, Formulation
from fragpack.engine.exact.direct.variables import summed
from rule_cases import RULES


@pytest.fixture(autouse=True)
def slots_and_machines_keep_their_names(monkeypatch):
    monkeypatch.setattr(variables, "MAX_ARCS_PER_SLOT", -1)
    monkeypatch.setattr(constraints, "twin_slots", lambda *_: [])
    monkeypatch.setattr(constraints, "twin_machines", lambda *_: [])


def admits(instance, plan, ordered=True):
    board = greedy_board(instance)
    formulation = Formulation(board.problem, ordered=ordered)
    formulation.build(board.layout)
    model, decisions = formulation.model, formulation.variables
    ids = [job.id for job in (*instance.jobs, *changeable_jobs(instance))]
    lot_of = {ids[job]: at for at, lot in enumerate(decisions.lots) for job in lot.jobs}
    for machine, named in zip(decisions.machines, instance.machines, strict=True):
        rows = [row for row in (*plan.moves, *plan.placements) if row.machine == named.id]
        lots = [lot_of[row.job] for row in rows]
        force(model, machine.arrivals, lots)
        for cut, shares in machine.shares.items():
            of_cut = [row for row in rows if lot_of[row.job] in machine.lots_by_cut[cut]]
            force(model, shares, [slot for row in of_cut for slot in row.slots])
    for turn, move in enumerate(plan.moves if ordered else ()):
        model.add(decisions.turns[lot_of[move.job]] == turn)
    _, status = run(model, board, 60, 1, **LIGHT_PRESOLVE)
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
