"""Only sums of prices can be paid, so a bound can be rounded up to the next one."""

import math

import numpy as np

from fragpack_heuristics.arrays import Floats

# Over all kinds; beyond it, sums lie so close together that rounding gains nothing.
MOST_STEPS = 20_000_000


def least_sum_from(bound: float, prices: Floats, most: Floats) -> float:
    """The least cost of any purchase that is not below the bound; failing that, the bound."""
    on_sale = (prices > 0) & (most > 0)
    prices, most = prices[on_sale], most[on_sale]
    for scale in (1, 1e2, 1e4, 1e6) if bound > 0 and len(prices) else ():
        whole = np.rint(prices * scale)
        if (np.abs(prices * scale - whole) <= 1e-14 * whole).all() and whole.max() < 2**53:
            step = int(np.gcd.reduce(whole.astype(np.int64)))
            first = math.ceil(bound * scale / step * (1 - 1e-9))
            if (first + whole.max() / step) * len(prices) <= MOST_STEPS:
                sizes = [int(price) // step for price in whole]
                if later := _sums(sizes, most.tolist(), first + max(sizes)) >> first:
                    return (first + (later & -later).bit_length() - 1) * step / scale
            break
    return bound


def _sums(sizes: list[int], most: list[float], end: int) -> int:
    """A bit for each sum below `end` that these sizes can make."""
    sums, mask = 1, (1 << end) - 1
    for size, limit in zip(sizes, most, strict=True):
        left, batch = int(min(limit, end // size)), 1
        while left:
            sums = (sums | sums << size * min(batch, left)) & mask
            left, batch = left - min(batch, left), 2 * batch
    return sums
