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
        from fragpack_heuristics.core._compiled import Preemption, Ranking, Rooms, Shortage, State
    COMPILED = True
except ModuleNotFoundError:
    COMPILED = False
    warnings.warn(NOT_COMPILED, RuntimeWarning, stacklevel=2)

if TYPE_CHECKING or not COMPILED:
    from fragpack_heuristics.core.preemption import Preemption
    from fragpack_heuristics.core.ranking import Ranking
    from fragpack_heuristics.core.rooms import Rooms
    from fragpack_heuristics.core.shortage import Shortage
    from fragpack_heuristics.core.state import State

__all__ = ["COMPILED", "Preemption", "Ranking", "Rooms", "Shortage", "State"]
