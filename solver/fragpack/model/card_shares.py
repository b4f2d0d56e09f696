"""A part of a card as whole units of its slot."""

import math
from fractions import Fraction
from functools import lru_cache

from fragpack.model.machine import Card


def share_in_units(share: Fraction, slot: int) -> int:
    """Rounded down, so that three thirds fit; unless more would then fit a slot than really do."""
    units = max(math.floor(share * slot), 1)
    # A tenth in single precision is a hair more than a tenth.
    return units + (slot // units > 1.000001 // share)


@lru_cache(4096)
def memory_in_units(memory: int, card: Card) -> int:
    """Rounded up, so that sizes which overfill the card always overfill its slot too."""
    units = memory * card.slot // card.memory
    if card.slot % card.memory == 0:
        return max(units, 1)  # A slot of 0 has failed, and holds nothing.
    # Sizes are whole, so any that overfill the card also overfill one that is under a unit larger.
    # That makes up for 80 GB having been rounded down to whole MiB.
    share = memory / (card.memory + min(Fraction(card.memory, 10_000), Fraction(9_999, 10_000)))
    return max(units, _rounded_up(share, card.slot))


def _rounded_up(share: Fraction, slot: int) -> int:
    """Shares that sum to more than 1 get more than `slot` units, and yet three thirds fit.

    The card counts as the 999 of 1,000 units that thirds divide. A share then pays for the spare
    unit, or else rises to a whole number of steps. One step too many is worth more than that unit.
    """
    spare = slot % 3
    usable = slot - spare
    # A multiple of 60, so that halves, thirds, quarters, fifths and tenths are whole steps.
    steps = spare and (usable - 1) // spare // 60 * 60
    if steps <= 0:
        return math.ceil(share * slot)
    stepped = Fraction(math.ceil(share * steps), steps)
    return min(math.ceil(share * usable) + spare, math.ceil(stepped * usable))
