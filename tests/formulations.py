"""Built models, for tests that look inside one."""

from functools import partial

from fragpack.engine.exact.aggregated.flow import FlowPacking
from fragpack.engine.exact.cohorts import Cohorts
from fragpack.engine.exact.direct.packing import DirectPacking
from fragpack.engine.exact.formulation import Formulation
from fragpack_heuristics.core import State
from fragpack_heuristics.parameters import ExactParameters


def direct_model(problem, start, ordered=False, **parameters):
    """The model of the total."""
    cohorts = Cohorts(problem, merge_running=False, ordered=ordered)
    list(cohorts.build())
    formulation = Formulation(
        cohorts, start, partial(DirectPacking, parameters=ExactParameters(**parameters))
    )
    list(formulation.build(State(problem, start).cost().levels, fewest_moves=True))
    return formulation


def aggregated_model(problem, start):
    packing = partial(FlowPacking, most_size=10**6)
    cohorts = Cohorts(problem, merge_running=True)
    list(cohorts.build())
    formulation = Formulation(cohorts, start, packing)
    list(formulation.build(State(problem, start).cost().levels, fewest_moves=False))
    return formulation
