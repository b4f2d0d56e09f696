"""The names that `_compiled.pyx` gives to C's types and functions, for the interpreter and mypy."""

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
BoolTable: TypeAlias = NDArray[Any]
IntArray: TypeAlias = NDArray[Any]
IntTable: TypeAlias = NDArray[Any]
FloatArray: TypeAlias = NDArray[Any]
FloatTable: TypeAlias = NDArray[Any]
SlotArray: TypeAlias = NDArray[Any]
SlotTable: TypeAlias = NDArray[Any]

__all__ = [
    "INFINITY", "NONE", "Bool", "BoolArray", "BoolTable", "Float", "FloatArray", "FloatTable",
    "Int", "IntArray", "IntTable", "SlotArray", "SlotTable", "Void", "Word",
    "fabs", "floor", "log", "sqrt",
]  # fmt: skip
