"""Array types, and small array helpers."""

from collections.abc import Hashable, Iterable, Sequence
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

Ints = NDArray[np.int64]
Floats = NDArray[np.float64]
Bools = NDArray[np.bool_]
SlotIndices = NDArray[np.int16]

NONE = -1
"""Stands for "no machine", "no slot" or "no group" in an array of indices."""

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


def looked_up(values: NDArray[Any], indices: NDArray[Any] | int, default: Any) -> NDArray[Any]:
    """The values at these indices, and the default where an index is NONE."""
    return np.append(values, default)[indices]


def group_rows(*columns: NDArray[np.generic]) -> tuple[Ints, Ints]:
    """Number the distinct rows. Return each row's number, and each number's first row."""
    count = len(columns[0])
    if not count:
        return np.zeros(0, np.int64), np.zeros(0, np.int64)
    parts = [np.ascontiguousarray(c).reshape(count, -1).view(np.uint8) for c in columns if c.size]
    raw = np.hstack(parts or [np.zeros((count, 1), np.uint8)])
    rows = raw.view(np.dtype((np.void, raw.shape[1]))).ravel()
    _, first, number = np.unique(rows, return_index=True, return_inverse=True)
    return number, first


def listed_by(owner: Ints, count: int) -> tuple[Ints, Ints]:
    """The indices that have an owner, owner by owner, and where each owner starts among them."""
    indices = np.flatnonzero(owner != NONE)
    indices = indices[np.argsort(owner[indices], kind="stable")]
    return indices, owner[indices].searchsorted(np.arange(count + 1))


def first_places(numbers: Ints | Floats) -> Ints:
    """Where each distinct number first stands, from the lowest number up."""
    return np.unique(numbers, return_index=True)[1]


def owners(lengths: Ints | Sequence[int]) -> Ints:
    """For lists of these lengths, laid end to end: the list that each entry is of."""
    return np.repeat(np.arange(len(lengths)), lengths)


def joined_ranges(starts: Ints, lengths: Ints) -> Ints:
    """The indices of these ranges, laid end to end."""
    return np.arange(lengths.sum()) + np.repeat(starts - lengths.cumsum() + lengths, lengths)


def part_of(parts: Sequence[Ints]) -> Ints:
    """Per index, which of these parts has it. Together they have each index once."""
    return owners(list(map(len, parts)))[np.concatenate(parts).argsort()]


def rank_among_equals(values: Ints) -> Ints:
    """For each value, how many equal ones come before it."""
    order = np.argsort(values, kind="stable")
    ordered = values[order]
    rank = np.empty(len(values), np.int64)
    rank[order] = np.arange(len(values)) - np.searchsorted(ordered, ordered)
    return rank


def draw(rng: "np.random.Generator", items: Ints, weights: Floats, count: int) -> Ints:
    """Up to `count` distinct items, by weight; one without weight still has a chance."""
    if not len(items):
        return items
    weights = weights + (0.1 * weights.mean() or 1.0)
    return items[np.argsort(rng.exponential(size=len(items)) / weights)[:count]]


def log_uniform(rng: "np.random.Generator", low: int, high: int) -> int:
    return int(np.exp(rng.uniform(np.log(low), np.log(high))))
