"""Annealing and patterns, each by itself: always legal, true to the objective, and effective."""

import math

import numpy as np
import pytest
from boards import checked_total, greedy_board
from fragpack.engine.searches.patterns import dive
from fragpack.engine.searches.steps import anneal_all, pack_all

import fragpack
from exhaustive import optimum
from fragpack.engine.solving.portfolio import PARTS, Portfolio
from fragpack_heuristics import estimate
from fragpack_heuristics.annealing import Annealer
from fragpack_heuristics.patterns import Patterns
from fragpack_heuristics.problem import total
from random_instances import busy_instance, tiny_instance

RULES = [{}, {"groups": True}, {"moves": True}, {"groups": True, "moves": True}]


@pytest.mark.parametrize("rules", RULES, ids=str)
def test_hot_annealing_stays_legal_and_keeps_its_total(rules):
    visited = set()
    for seed in range(60):
        instance = tiny_instance(seed, **rules)
        board = greedy_board(instance)
        annealer = Annealer(board.problem, board.layout, np.random.default_rng(seed))
        for _ in range(6):
            annealer.run(400, 1e4, 1.0)
            value = checked_total(instance, board.problem, annealer.layout())
            assert annealer.total == pytest.approx(value, rel=1e-6, abs=1e-4), seed
            visited.add((seed, round(value, 6)))
    assert len(visited) > 80, "the layouts hardly changed"


@pytest.mark.parametrize("rules", RULES, ids=str)
def test_annealing_nearly_always_finds_the_optimum(rules):
    missed = []
    for seed in range(40):
        instance = tiny_instance(seed, **rules)
        board = greedy_board(instance, work_limit=10)
        anneal_all(board, np.random.default_rng(0), 1, 5000, 3)
        if checked_total(instance, board.problem, board.layout) > optimum(instance) + 1e-6:
            missed.append(seed)
    assert len(missed) <= 2, missed


@pytest.mark.parametrize("seed", range(3))
def test_annealing_keeps_every_rule_on_a_busy_cluster(seed):
    instance = busy_instance(seed)
    board = greedy_board(instance)
    annealer = Annealer(board.problem, board.layout, np.random.default_rng(seed))
    for temperature in (10, 1, 0.1, 0):
        annealer.run(30_000, temperature, 1.0)
        value = checked_total(instance, board.problem, annealer.layout())
        assert annealer.total == pytest.approx(value)


def test_a_coarse_table_still_guides_annealing(monkeypatch):
    monkeypatch.setattr(estimate, "MAX_TABLE_CELLS", 2000)
    instance = fragpack.generate(machines=12, seed=1)
    board = greedy_board(instance, work_limit=10)
    assert board.problem.estimator.table is None
    before = board.total
    anneal_all(board, np.random.default_rng(0), 1, 3000)
    assert checked_total(instance, board.problem, board.layout) < before


def test_patterns_of_a_layout_lay_out_to_the_same_total():
    for seed in range(60):
        instance = tiny_instance(seed)
        board = greedy_board(instance)
        patterns = Patterns(board.problem, np.random.default_rng(0))
        layout = patterns.laid_out(list(patterns.of_layout(board.layout).values()))
        assert checked_total(instance, board.problem, layout) == pytest.approx(board.total)


def test_a_priced_pattern_is_legal_and_costs_what_it_says():
    found = 0
    for seed in range(60):
        instance = tiny_instance(seed)
        problem = greedy_board(instance).problem
        patterns = Patterns(problem, np.random.default_rng(0))
        starts = [patterns.empty(c) for c in np.unique(patterns.class_of).tolist()]
        idle = total(problem, patterns.laid_out([]))
        for pattern in patterns.search(starts, problem.penalty, np.bincount(problem.shape), 50):
            value = checked_total(instance, problem, patterns.laid_out([pattern]))
            assert value == pytest.approx(
                idle + pattern.cost - problem.penalty[pattern.shapes].sum()
            )
            found += 1
    assert found > 50


def test_patterns_fill_every_slot_where_greedy_cannot():
    # 45 + 35 + 20 fills a slot. In file order greedy pairs the 45s and runs out of slots.
    sizes = [{"id": f"j{units}", "gpu_units": units, "count": 60} for units in (45, 35, 20)]
    machines = [{"id": "m", "cpu_units": 1, "memory_units": 1, "gpu_slots": [100] * 2, "count": 30}]
    instance = fragpack.Instance(machines=machines, jobs=sizes)
    board = greedy_board(instance, work_limit=10)
    assert (board.layout.machine < 0).any()
    pack_all(board, np.random.default_rng(0), 5)
    assert (board.layout.machine >= 0).all()
    assert checked_total(instance, board.problem, board.layout) == pytest.approx(board.total)


def test_rounding_again_wins_back_what_a_hasty_rounding_lost(monkeypatch):
    monkeypatch.setattr(dive, "ROUNDS_PER_FIX", 1)
    monkeypatch.setattr(dive, "INTEGER_MASTER_MACHINES", 0)

    def packed(instance, misses):
        monkeypatch.setattr(dive, "MOST_MISSES", misses)
        board = greedy_board(instance, work_limit=20)
        return checked_total(instance, board.problem, pack_all(board, np.random.default_rng(0), 10))

    instances = [fragpack.generate(machines=120, seed=seed) for seed in range(3)]
    gains = [packed(instance, 0) - packed(instance, 10) for instance in instances]
    assert min(gains) >= -1e-6
    assert max(gains) > 1


def test_patterns_finish_without_a_time_limit():
    board = greedy_board(fragpack.generate(machines=6, seed=2), time_limit=math.inf)
    assert pack_all(board, np.random.default_rng(0), math.inf) is not None


@pytest.mark.parametrize("part", sorted(set(PARTS) - {"bound", "cpsat"}))
def test_each_part_alone_improves_on_greedy(part):
    instance = fragpack.generate(machines=20, seed=2)
    board = greedy_board(instance, work_limit=1)
    before = board.total
    Portfolio(board, [part]).run()
    assert not board.warnings
    assert checked_total(instance, board.problem, board.layout) < before


@pytest.mark.parametrize("seed", range(3))
def test_auto_keeps_groups_and_moves_and_proves_a_bound(seed):
    instance = busy_instance(seed, 30)
    plan = fragpack.solve(instance, work_limit=1)
    assert fragpack.check(instance, plan)
    assert not plan.warnings
    assert (
        plan.lower_bound
        <= plan.objective.total
        < fragpack.solve(instance, "greedy").objective.total
    )
