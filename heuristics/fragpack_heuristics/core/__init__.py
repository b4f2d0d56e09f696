"""The incremental state of a layout, and the inner loops that stand on it.

These modules are plain Python. Installing compiles them together, through `_compiled.pyx`, and
where that failed they run interpreted.
"""

import warnings
from typing import TYPE_CHECKING

NOT_COMPILED = (
    "fragpack's core is not compiled, so solves are far slower and plans are worse. For the fast "
    "build, install a C compiler and Python's headers, and then install fragpack again with "
    "pip's --force-reinstall and --no-cache-dir."
)

try:
    if not TYPE_CHECKING:
        from fragpack_heuristics.core._compiled import *  # noqa: F403
    COMPILED = True
except ModuleNotFoundError:
    COMPILED = False
    warnings.warn(NOT_COMPILED, RuntimeWarning, stacklevel=2)

if TYPE_CHECKING or not COMPILED:
    from fragpack_heuristics.core.calendars import Calendar
    from fragpack_heuristics.core.columns import Columns
    from fragpack_heuristics.core.draws import Draws
    from fragpack_heuristics.core.frontiers import Frontiers
    from fragpack_heuristics.core.idleness import IDLE_CAUSES, Idleness
    from fragpack_heuristics.core.insertion import Insertion
    from fragpack_heuristics.core.load_knapsack import LoadKnapsack
    from fragpack_heuristics.core.metropolis import Metropolis
    from fragpack_heuristics.core.obstacles import Barrier, RuleWalk, Shortage
    from fragpack_heuristics.core.operators import (
        EjectionChain,
        EmptyMachine,
        Exchange,
        MergeMachines,
        MoveOperator,
        PlaceGang,
        Reshape,
        ReturnHome,
    )
    from fragpack_heuristics.core.parcels import Mobility
    from fragpack_heuristics.core.preemption import Preemption
    from fragpack_heuristics.core.pricing import Pricing
    from fragpack_heuristics.core.randomness import Random
    from fragpack_heuristics.core.ranking import Ranking
    from fragpack_heuristics.core.rooms import Rooms
    from fragpack_heuristics.core.simplex import Simplex
    from fragpack_heuristics.core.squeeze import Squeeze
    from fragpack_heuristics.core.state import State
    from fragpack_heuristics.core.vacancies import Vacancies
    from fragpack_heuristics.core.victims import Victims

OPERATORS = (Exchange, EjectionChain, PlaceGang, Reshape, ReturnHome, EmptyMachine, MergeMachines)
SLOWDOWN = 1 if COMPILED else 200
"""About how many times longer the core takes than when it is compiled."""

__all__ = [
    "COMPILED",
    "IDLE_CAUSES",
    "OPERATORS",
    "SLOWDOWN",
    "Barrier",
    "Calendar",
    "Columns",
    "Draws",
    "EjectionChain",
    "EmptyMachine",
    "Exchange",
    "Frontiers",
    "Idleness",
    "Insertion",
    "LoadKnapsack",
    "MergeMachines",
    "Metropolis",
    "Mobility",
    "MoveOperator",
    "PlaceGang",
    "Preemption",
    "Pricing",
    "Random",
    "Ranking",
    "Reshape",
    "ReturnHome",
    "Rooms",
    "RuleWalk",
    "Shortage",
    "Simplex",
    "Squeeze",
    "State",
    "Vacancies",
    "Victims",
]
