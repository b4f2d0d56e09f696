"""The checked build refutes a trial whose predicted cost is not its real one."""

import os

import pytest

from fragpack import Instance
from fragpack.engine.compiling import compile_instance
from fragpack_heuristics.core import State
from small_cases import job, machine

pytestmark = pytest.mark.skipif(
    not os.environ.get("FRAGPACK_BOUNDS_CHECKS"), reason="this is for the checked build"
)


def trial_that_places_one():
    jobs = [job("placed", 50, rank=1), job("other", 50, rank=1), job("last", 50)]
    problem = compile_instance(Instance(machines=[machine("m")], jobs=jobs))
    state = State(problem)
    state.lift(0)
    assert state.put_at(0, 0, [0]) and state.delta() < 0 and state.stage_delta() < 0
    return problem.jobs, state


def test_a_cost_that_the_prediction_misses_is_caught():
    jobs, state = trial_that_places_one()
    jobs.penalty.setflags(write=True)
    jobs.penalty[1] += 7
    with pytest.raises(AssertionError, match="a trial was to add"):
        state.delta()


def test_a_stage_cost_that_the_prediction_misses_is_caught():
    jobs, state = trial_that_places_one()
    state.restage(1, jobs.stage[1], jobs.stage_cost[1] + 7, 0)
    with pytest.raises(AssertionError, match="a trial was to add"):
        state.stage_delta()
