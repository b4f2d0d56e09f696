"""Built models, for tests that look inside one."""

from functools import partial

from fragpack.engine.exact.aggregated.packing import AggregatedPacking
from fragpack.engine.exact.cohorts import Cohorts
from fragpack.engine.exact.direct.packing import DirectPacking
from fragpack.engine.exact.formulation import Formulation
from fragpack_heuristics.core import State


def direct_model(problem, start, ordered=False):
    """The model of the total."""
    cohorts = Cohorts(problem, merge_running=False, ordered=ordered)
    formulation = Formulation(cohorts, start, DirectPacking)
    list(formulation.build(State(problem, start).cost().levels, fewest_moves=True))
    return formulation


def aggregated_model(problem, start, most_arcs=10**6):
    packing = partial(AggregatedPacking, most_arcs=most_arcs)
    formulation = Formulation(Cohorts(problem, merge_running=True), start, packing)
    list(formulation.build(State(problem, start).cost().levels, fewest_moves=False))
    return formulation
