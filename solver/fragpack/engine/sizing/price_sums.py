"""Prices as whole numbers. Only their sums can be paid, so a bound can be rounded up to one."""

import math
from fractions import Fraction

import numpy as np

from fragpack.engine.bounds.whole_costs import common_step
from fragpack_heuristics.arrays import Floats, Ints

# Over all kinds; beyond it, sums lie so close together that rounding gains nothing.
MOST_STEPS = 20_000_000
MOST_STEPS_OF_A_PRICE = 2**30


def whole_prices(prices: Floats) -> tuple[Ints, Fraction] | None:
    """Each price as a multiple of one step, and that step; None if there is no such step."""
    step = common_step(prices) if prices.any() else Fraction(1)
    if not step or prices.max() > step * MOST_STEPS_OF_A_PRICE:
        return None
    return np.rint(prices / float(step)).astype(np.int64), step


def least_sum_from(bound: float, prices: Floats, most: Floats) -> float:
    """The least cost of any purchase that is not below the bound; failing that, the bound."""
    on_sale = (prices > 0) & (most > 0)
    whole = whole_prices(prices[on_sale]) if bound > 0 and on_sale.any() else None
    if whole is None:
        return bound
    sizes, step = whole[0].tolist(), whole[1]
    first = math.ceil(bound / step * (1 - 1e-9))
    end = first + max(sizes)
    if end * len(sizes) > MOST_STEPS:
        return bound
    later = _sums(sizes, most[on_sale].tolist(), end) >> first
    lowest_bit = (later & -later).bit_length() - 1
    return float((first + lowest_bit) * step) if later else bound


def _sums(sizes: list[int], most: list[float], end: int) -> int:
    """A bit for each sum below `end` that these sizes can make."""
    sums, mask = 1, (1 << end) - 1
    for size, limit in zip(sizes, most, strict=True):
        left, batch = int(min(limit, end // size)), 1
        while left:
            sums = (sums | sums << size * min(batch, left)) & mask
            left, batch = left - min(batch, left), 2 * batch
    return sums
