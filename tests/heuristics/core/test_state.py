"""The state agrees with the checker on every rule and cost, whatever is done to it."""

from dataclasses import replace
from random import Random

import numpy as np
import pytest

from exhaustive import plan_of
from fragpack import Instance, Placement, check
from fragpack.engine.compiling import changeable_jobs, compile_instance, expanded
from fragpack.engine.plans import layout_of, names_of
from fragpack_heuristics.core import State
from fragpack_heuristics.estimate import Estimator
from incumbents import in_plan_units
from random_instances import (
    busy_instance,
    fleet_instance,
    plainly_staged_choice_instance,
    plainly_staged_cut_instance,
    plainly_staged_lending_instance,
)
from rule_cases import mover, plan_from
from small_cases import machine


def verdict_on(instance, problem, layout):
    jobs, names = (
        [*expanded(instance).jobs, *changeable_jobs(instance)],
        names_of(expanded(instance)),
    )

    def spot(job):
        slots = layout.slots[job, : jobs[job].gpu_count].tolist()
        return Placement(**names.row(job, instance.machines[layout.machine[job]].id, slots))

    placed = [spot(job) for job in problem.batch if layout.machine[job] >= 0]
    evicted = [jobs[job].id for job in layout.evicted(problem)]
    return check(instance, plan_of(instance, placed, map(spot, layout.moved(problem)), evicted))


def change_at_random(rng, state):
    problem = state.problem
    jobs = rng.sample(range(len(problem.jobs)), min(rng.randint(1, 3), len(problem.jobs)))
    for job in jobs:
        state.lift(job)
    for job in jobs:
        machine, shape = rng.randrange(problem.machine_count), problem.jobs.shape[job]
        choices = state.rooms.slot_choices(shape, machine)
        if choices and state.rooms.eligible(shape, machine) and rng.random() < 0.85:
            assert state.put_at(job, machine, rng.choice(choices))
            state.take_last_turn(job)


def with_fleet_rules(seed):
    return fleet_instance(seed, whole=seed % 3 == 0, moves=seed % 2 == 0)


@pytest.mark.parametrize(
    "draw",
    [
        with_fleet_rules,
        plainly_staged_choice_instance,
        plainly_staged_lending_instance,
        plainly_staged_cut_instance,
    ],
)
def test_a_trial_is_legal_and_costs_just_what_the_checker_says(draw):
    outcomes = []
    for seed in range(80):
        rng, instance = Random(seed), draw(seed)
        problem = compile_instance(expanded(instance))
        state = State(problem)
        for _ in range(25):
            before, layout = state.cost(), state.layout()
            change_at_random(rng, state)
            verdict = verdict_on(instance, problem, state.layout())
            assert state.legal() == verdict.feasible, (seed, verdict.violations)
            outcomes.append(verdict.feasible)
            if not verdict.feasible:
                state.undo()
                assert state.cost() == before and (state.layout().slots == layout.slots).all()
                continue
            total = in_plan_units(problem, before.total + state.delta())
            assert total == pytest.approx(verdict.objective.total, abs=1e-6), seed
            changes = np.subtract([stage.value for stage in verdict.stages], before.stages)
            assert state.stage_delta() == pytest.approx(next(filter(None, changes.round(9)), 0))
            state.commit()
            assert state.fault() is None
    assert 0.2 < np.mean(outcomes) < 0.8


@pytest.mark.parametrize("cells", [0, 300, 1500])
def test_the_estimate_is_exact_however_few_steps_its_table_keeps(cells):
    problem = compile_instance(busy_instance(1, 30))
    coarse = Estimator(
        problem.estimator.workload, strands=problem.estimator.strands, most_cells=cells
    )
    assert coarse.table.size < problem.estimator.table.size
    rng, state = Random(0), State(problem)
    for _ in range(100):
        change_at_random(rng, state)
        state.commit()
    expected = state.rooms.fragmentation_by_machine()
    found = State(
        replace(problem, estimator=coarse), state.layout()
    ).rooms.fragmentation_by_machine()
    assert expected.any() and found == pytest.approx(expected)


@pytest.mark.parametrize(("machine", "slot"), [(99, 0), (0, 99), (0, -1)])
def test_a_spot_that_does_not_exist_is_refused(machine, slot):
    problem = compile_instance(busy_instance(0))
    layout = State(problem).layout()
    layout.set(np.flatnonzero(problem.slot_count == 1)[0], machine, [slot])
    with pytest.raises(ValueError, match="do not exist"):
        State(problem, layout)


def test_a_job_may_not_leave_home_later_than_another_needs_its_room():
    instance = Instance(
        machines=[machine(name, [100]) for name in "wxyz"],
        running=[mover("early", "w", 0), mover("follower", "x", 0)],
        jobs=[],
    )
    problem = compile_instance(instance)
    state = State(
        problem, layout_of(instance, problem, plan_from(instance, "early y 0, follower w 0"))
    )
    state.lift(0)
    assert state.put_at(0, 3, [0]) and state.legal()
    state.take_last_turn(0)
    assert not state.legal()
