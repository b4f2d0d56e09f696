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


@pytest.mark.parametrize(("costs", "change"), [("penalty", "delta"), ("stage_cost", "stage_delta")])
def test_a_cost_that_the_prediction_misses_is_caught(costs, change):
    jobs = [job("placed", 50, rank=1), job("other", 50, rank=1), job("last", 50)]
    problem = compile_instance(Instance(machines=[machine("m")], jobs=jobs))
    state = State(problem)
    state.lift(0)
    assert state.put_at(0, 0, [0]) and getattr(state, change)() < 0
    array = getattr(problem.jobs, costs)
    array.setflags(write=True)
    array[1] += 7
    with pytest.raises(AssertionError, match="a trial was to add"):
        getattr(state, change)()
