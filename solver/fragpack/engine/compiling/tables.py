"""Small helpers that turn records into arrays."""

from collections.abc import Hashable, Iterable, Sequence
from typing import TypeVar

import numpy as np

from fragpack_heuristics.arrays import Floats, Ints

_Key = TypeVar("_Key", bound=Hashable)


def ints(values: Iterable[int]) -> Ints:
    return np.fromiter(values, np.int64)


def floats(values: Iterable[float]) -> Floats:
    return np.fromiter(values, float)


def matrix(rows: Sequence[Sequence[int]], width: int, padding: int = 0) -> Ints:
    padded = [row if len(row) == width else [*row, *[padding] * (width - len(row))] for row in rows]
    return np.array(padded, np.int64).reshape(len(rows), width)


def starts(lists: Iterable[Sequence[object]]) -> Ints:
    """Where each list starts once they are joined, and then their whole length."""
    return np.append(0, ints(map(len, lists)).cumsum())


def numbered(keys: Iterable[_Key]) -> tuple[Ints, list[_Key]]:
    """Number the distinct keys as they come. Return each one's number, and the distinct ones."""
    seen: dict[_Key, int] = {}
    return np.array([seen.setdefault(key, len(seen)) for key in keys], np.int64), list(seen)
