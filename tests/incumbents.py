"""Incumbents for tests that drive one search by itself."""

from dataclasses import replace

from fragpack.engine.compiling import compile_instance, expanded
from fragpack.engine.incumbent import Incumbent
from fragpack.engine.plans import checked_plan
from fragpack.engine.run import Run
from fragpack.engine.solving.methods import construct
from fragpack.model.default_weights import resolve_weights
from fragpack.model.options import Options
from fragpack_heuristics.parameters import SearchParameters


def greedy_incumbent(instance, cancel=None, parameters=None, **options):
    """It has the greedy layout, and by default more time than any test needs."""
    run = Run(Options(**{"time_limit": 600} | options), cancel, parameters=parameters)
    incumbent = Incumbent(compile_instance(expanded(instance)), run)
    construct(incumbent)
    return incumbent


def checked_total(instance, problem, layout):
    """The checker's total for a layout. An illegal one raises."""
    weights = resolve_weights(instance)
    return checked_plan(expanded(instance), problem, layout, weights).plan.objective.total


def in_plan_units(problem, total):
    return problem.offset.total + problem.unit * total


def tuned(**groups):
    """The default parameters with some changed, as in `tuned(exact={"tiny_size": 0})`."""
    defaults = SearchParameters()
    changed = {name: replace(getattr(defaults, name), **group) for name, group in groups.items()}
    return replace(defaults, **changed)


def run_of(parameters=None, **options):
    return Run(Options(**options), parameters=parameters)
