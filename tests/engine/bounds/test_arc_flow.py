"""No arc-flow bound exceeds the exhaustive optimum, however much is merged or rounded."""

import numpy as np
import pytest

from bound_cases import FAMILIES, share_tight
from fragpack import Instance, Job, Machine, Weights, WorkloadType
from fragpack.engine.bounds.arc_flow import arc_flow_bound
from fragpack.engine.bounds.job_side import JobSide
from fragpack.engine.solvers.linear_program import LinearProgram
from fragpack_heuristics.parameters import ArcFlowDetail
from incumbents import greedy_incumbent, in_plan_units
from random_instances import busy_instance, tiny_instance

EXACT = ArcFlowDetail(items=1000, pools=1000, arcs=10**6)
DETAILS = {
    "exact": EXACT,
    "merged jobs": EXACT._replace(items=1),
    "merged classes": EXACT._replace(pools=1),
    "coarse grid": EXACT._replace(arcs=1),
    "all at once": ArcFlowDetail(items=2, pools=2, arcs=7),
}


def bound_at(detail):
    return lambda incumbent, demand: arc_flow_bound(incumbent, demand, detail)[0]


@pytest.mark.parametrize("family", FAMILIES)
@pytest.mark.parametrize("detail", DETAILS)
def test_the_bound_never_exceeds_the_optimum(detail, family):
    assert share_tight(family, bound_at(DETAILS[detail])) > (0.1 if detail == "exact" else 0)


@pytest.mark.parametrize("seed", range(4))
def test_merging_only_loosens_the_bound(seed):
    incumbent = greedy_incumbent(busy_instance(seed))
    demand = JobSide(incumbent.problem, 0, (), incumbent.cost.total)
    exact = bound_at(EXACT)(incumbent, demand)
    for detail in DETAILS.values():
        assert bound_at(detail)(incumbent, demand) <= exact + 1e-6 * abs(exact)


def test_merged_jobs_still_pay_for_their_own_amounts():
    sizes = range(51, 71)
    instance = Instance(
        machines=[Machine(id="m", count=20, cpu_units=8, memory_units=8, gpu_slots=[100])],
        jobs=[Job(id=str(units), gpu_units=units) for units in sizes],
        workload_types=[WorkloadType(gpu_units=100, probability=1)],
        weights=Weights(fragmentation=1, unserved=10, activation=0),
    )
    incumbent = greedy_incumbent(instance)
    demand = JobSide(incumbent.problem, 0, (), incumbent.cost.total)
    bound = bound_at(DETAILS["merged jobs"])(incumbent, demand)
    assert in_plan_units(incumbent.problem, bound) == pytest.approx(sum(100 - n for n in sizes))


@pytest.mark.parametrize("family", FAMILIES)
def test_surcharges_hold_at_any_duals(family, monkeypatch):
    rng, solve = np.random.default_rng(1), LinearProgram.solve

    def solve_roughly(program):
        solve(program)
        program.duals *= rng.choice([1, 1, 1, 0.8, 1.2], len(program.duals))

    monkeypatch.setattr(LinearProgram, "solve", solve_roughly)
    share_tight(family, bound_at(DETAILS["merged jobs"]))


def test_wrong_duals_still_give_a_true_bound():
    # Minimise -x - 2y with x + y <= 4 and both at most 3: the optimum is -7.
    program = LinearProgram(greedy_incumbent(tiny_instance(0)))
    row = program.add_row(4)
    program.add_column(-1, 3, [(row, 1)])
    program.add_column(-2, 3, [(row, 1)])
    program.solve()
    assert 4 * program.duals[row] + program.least_reduced_cost() == pytest.approx(-7)
    for dual in np.linspace(-5, 0, 21):
        program.duals = np.array([dual])
        assert 4 * dual + program.least_reduced_cost() <= -7
