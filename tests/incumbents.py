"""Incumbents for tests that drive one search by itself."""

from fragpack.engine.compiling import compile_instance
from fragpack.engine.solving.clock import Clock
from fragpack.engine.solving.incumbent import Incumbent
from fragpack.engine.solving.methods import construct
from fragpack.engine.solving.plans import checked_plan
from fragpack.model import costs
from fragpack.model.options import Options


def greedy_incumbent(instance, cancel=None, parameters=None, **options):
    """It has the greedy layout, and by default more time than any test needs."""
    clock = Clock(
        Options(**{"time_limit": 600} | options),
        cancelled=lambda: cancel is not None and cancel.is_set(),
    )
    incumbent = Incumbent(compile_instance(instance), clock, parameters)
    construct(incumbent)
    return incumbent


def checked_total(instance, problem, layout):
    """The checker's total for a layout. An illegal one raises."""
    return checked_plan(instance, problem, layout, costs.resolve_weights(instance)).objective.total


def in_plan_units(problem, total):
    return problem.offset.total + problem.unit * total
