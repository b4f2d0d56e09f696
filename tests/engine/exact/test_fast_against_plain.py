"""The array code that CP-SAT starts from, against plain restatements on the checker's terms."""

import math
from dataclasses import replace
from itertools import combinations
from random import Random

import pytest

import fragpack
from exhaustive import legal_plans, plan_of
from fragpack.checker import Cluster
from fragpack.engine.compiling import compile_instance
from fragpack.engine.plans import layout_of
from fragpack.model import Placement
from fragpack_heuristics import estimate
from fragpack_heuristics.core import State
from incumbents import in_plan_units
from random_instances import tiny_instance


@pytest.mark.parametrize("cells", [estimate.MOST_TABLE_CELLS, 0])
@pytest.mark.parametrize("seed", range(40))
def test_the_fast_total_equals_the_plain_one(seed, cells):
    instance = tiny_instance(seed, moves=bool(seed % 2))
    problem, plans = compile_instance(instance), list(legal_plans(instance))
    problem = replace(
        problem,
        estimator=estimate.Estimator(
            problem.estimator.workload, strands=problem.estimator.strands, most_cells=cells
        ),
    )
    for plain_total, plan in Random(seed).sample(plans, min(len(plans), 8)):
        total = State(problem, layout_of(instance, problem, plan)).cost().total
        assert in_plan_units(problem, total) == pytest.approx(plain_total, abs=1e-9)


def plain_greedy(instance):
    """Each job in turn takes the legal spot with the lowest total, unless staying out is lower."""

    def urgency(job):
        return math.inf if job.deadline is None else job.deadline - job.duration, -job.priority

    placements = []
    for job in sorted(instance.jobs, key=urgency):
        left_out = fragpack.check(instance, plan_of(instance, placements)).objective.total
        spots = list(scored_spots(instance, placements, job))
        lowest = min((spot[0] for spot in spots), default=math.inf)
        if lowest <= left_out + 1e-8:
            ties = [spot for spot in spots if spot[0] <= lowest + 1e-8]
            placements.append(min(ties, key=lambda spot: spot[1])[2])
    return placements


def scored_spots(instance, placements, job):
    """Each legal spot's total, its tie-break (less left on the machine, then in the slots)."""
    for at, machine in enumerate(instance.machines):
        for slots in combinations(range(len(machine.gpu_slots)), job.gpu_count):
            spot = Placement(job=job.id, machine=machine.id, slots=list(slots))
            plan = plan_of(instance, [*placements, spot])
            if verdict := fragpack.check(instance, plan):
                free = Cluster(instance, plan).rooms[machine.id].gpu_slots
                yield verdict.objective.total, (sum(free), at, sum(free[s] for s in slots)), spot


@pytest.mark.parametrize("seed", range(100))
def test_greedy_follows_its_rule(seed):
    instance = tiny_instance(seed).replace(patience=False)
    expected = sorted(plain_greedy(instance), key=lambda row: row.job)
    assert fragpack.solve(instance, "greedy").placements == expected
