"""Patterns cost what they say, and the master's simplex method agrees with GLOP."""

import numpy as np
import pytest
from ortools.linear_solver import pywraplp

import fragpack
from fragpack.engine.compiling import compile_instance
from fragpack_heuristics.coarsening import coarsened
from fragpack_heuristics.core import State
from fragpack_heuristics.greedy import greedy_layout
from fragpack_heuristics.parameters import PatternParameters
from fragpack_heuristics.patterns import PatternMaster, PatternSpace
from incumbents import checked_total, in_plan_units
from random_instances import tiny_instance


def priced_master(problem, rounds, **parameters):
    master = PatternMaster(
        PatternSpace(problem), PatternParameters(**parameters), np.random.default_rng(0)
    )
    for _ in range(rounds):
        master.solve()
        master.price()
    master.solve()
    return master


def test_patterns_of_a_layout_lay_out_to_no_more_than_its_total():
    for seed in range(60):
        problem = compile_instance(tiny_instance(seed))
        layout, space = greedy_layout(problem), PatternSpace(problem)
        again = State(problem, space.laid_out(space.of_layout(layout)))
        assert again.fault() is None
        assert again.machine_costs().sum() == pytest.approx(
            State(problem, layout).machine_costs().sum()
        )


def test_a_priced_pattern_is_legal_and_costs_what_it_says():
    found = 0
    for seed in range(40):
        instance = tiny_instance(seed, groups=seed % 2 == 0)
        instance = instance.replace(
            groups=[{"id": g.id, "max_per_machine": 1} for g in instance.groups]
        )
        problem = compile_instance(instance)
        master, idle = priced_master(problem, 3), State(problem).machine_costs().sum()
        for at in range(len(master.patterns)):
            pattern = master.patterns.take(np.array([at]))
            value = checked_total(instance, problem, master.space.laid_out(pattern))
            assert value == pytest.approx(
                in_plan_units(problem, idle + master.space.net_cost(pattern))
            )
            found += 1
    assert found > 50


def glop_value(master):
    solver, patterns, space = pywraplp.Solver.CreateSolver("GLOP"), master.patterns, master.space
    rows = [solver.RowConstraint(count, count, "") for count in master.supply.tolist()]
    classes = [solver.RowConstraint(0, count, "") for count in master.machines.tolist()]
    for item, worth in zip(space.item_of.tolist(), space.worth.tolist(), strict=True):
        rows[item].SetCoefficient(left_out := solver.NumVar(0, 1, ""), 1)
        solver.Objective().SetCoefficient(left_out, worth)
    for at in range(len(patterns)):
        counts = np.bincount(patterns.item[patterns.owner == at], minlength=len(rows))
        if (counts <= master.supply).all():
            classes[patterns.machine_class[at]].SetCoefficient(
                copies := solver.NumVar(0, 1e9, ""), 1
            )
            solver.Objective().SetCoefficient(copies, patterns.cost[at])
            for item in np.flatnonzero(counts):
                rows[item].SetCoefficient(copies, int(counts[item]))
    assert solver.Solve() == solver.OPTIMAL
    return solver.Objective().Value()


def own_value(master):
    space, left_out = master.space, master.simplex.usage[: len(master.supply)]
    value = master.columns.costs @ master.usage
    for item, count in enumerate(left_out):
        worth = np.sort(space.worth[space.item_of == item])
        value += worth @ (count - np.arange(len(worth))).clip(0, 1)
    return value


@pytest.mark.parametrize("seed", range(4))
def test_the_simplex_finds_glops_optimum_also_after_machines_are_fixed(seed):
    instance, rng = (
        fragpack.generate(25, load=0.9, running=0.1 * seed, seed=seed),
        np.random.default_rng(seed),
    )
    jobs = [job.model_copy(update={"priority": rng.choice([1, 2, 30])}) for job in instance.jobs]
    master = priced_master(compile_instance(instance.replace(jobs=jobs)), 6)
    for _ in range(4):
        assert own_value(master) == pytest.approx(glop_value(master), rel=1e-4)
        master.fix(np.argsort(-master.usage)[:3], np.ones(3, np.int64))
        master.solve()


def test_a_layout_of_merged_shapes_is_legal_for_the_real_ones():
    machines = [{"id": "m", "cpu_units": 100, "memory_units": 100, "count": 10}]
    jobs = [{"id": f"j{n}", "cpu_units": 10 + n, "memory_units": 40 - n} for n in range(30)]
    problem = compile_instance(fragpack.Instance(machines=machines, jobs=jobs))
    coarse = coarsened(problem, 5, 1.0)
    assert len(np.unique(coarse.jobs.shape)) == 5
    assert State(problem, greedy_layout(coarse)).fault() is None
    assert len(np.unique(coarsened(problem, 5, 0.0).jobs.shape)) == 30


def test_a_solve_that_is_stopped_after_dropping_columns_keeps_the_last_solution():
    problem = compile_instance(fragpack.generate(25, load=0.9, seed=1))
    master = priced_master(problem, 3, simplex_cells_per_call=0)
    before = master.columns.patterns(np.flatnonzero(master.usage))
    for _ in range(60):
        master.price()
    count = master.columns.count
    assert not master.solve(lambda: True) and master.columns.count < count
    after = master.columns.patterns(np.flatnonzero(master.usage))
    assert after.item.tolist() == before.item.tolist()
