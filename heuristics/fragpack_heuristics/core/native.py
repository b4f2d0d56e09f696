"""The names that `_compiled.pyx` gives to C's types and functions, for the interpreter and mypy."""

import os
from math import fabs, floor, log, sqrt
from math import inf as INFINITY
from typing import Any, TypeAlias

from numpy.typing import NDArray

from fragpack_heuristics.arrays import NONE

Void: TypeAlias = None
Bool: TypeAlias = bool
Int: TypeAlias = int
Word: TypeAlias = int
Float: TypeAlias = float
BoolArray: TypeAlias = NDArray[Any]
IntArray: TypeAlias = NDArray[Any]
IntTable: TypeAlias = NDArray[Any]
FloatArray: TypeAlias = NDArray[Any]
FloatTable: TypeAlias = NDArray[Any]
SlotArray: TypeAlias = NDArray[Any]
SlotTable: TypeAlias = NDArray[Any]
# A problem's own arrays, which the core only reads.
FrozenBoolArray: TypeAlias = NDArray[Any]
FrozenBoolTable: TypeAlias = NDArray[Any]
FrozenIntArray: TypeAlias = NDArray[Any]
FrozenIntTable: TypeAlias = NDArray[Any]
FrozenFloatArray: TypeAlias = NDArray[Any]

CHECKED = bool(os.environ.get("FRAGPACK_BOUNDS_CHECKS"))

__all__ = [
    "CHECKED", "INFINITY", "NONE", "Bool", "BoolArray", "Float", "FloatArray", "FloatTable",
    "FrozenBoolArray", "FrozenBoolTable", "FrozenFloatArray", "FrozenIntArray", "FrozenIntTable",
    "Int", "IntArray", "IntTable", "SlotArray", "SlotTable", "Void", "Word",
    "fabs", "floor", "log", "sqrt",
]  # fmt: skip
