"""Turning MiB into units so that the same shares fit a slot as fit the card.

Rounded up, a third of a card is 334 units, and only two fit. Counting the card's memory as a little
less than a slot makes it 333. That is safe only for some sets of shares, so each is checked.
"""

from collections.abc import Collection

from fragpack.formats.kubernetes.gpus.schemes import WHOLE_CARD

_LEAST_SCALE = 900
# With more sizes than this, no scale but the plain one is safe in practice.
_MOST_SIZES = 32


def memory_units(share: int, memory: int, scale: int) -> int:
    """A share that is a whole number of units needs no rounding, and stays as it is."""
    is_plain = share >= memory or share * WHOLE_CARD % memory == 0
    return -(-share * (WHOLE_CARD if is_plain else scale) // memory)


def scale_for(memory: int, shares: Collection[int]) -> int:
    """The units that `memory` should count as, given every share in MiB that is taken from it."""
    sizes = sorted({share for share in shares if 0 < share < memory})
    if len(sizes) > _MOST_SIZES or all(size * WHOLE_CARD % memory == 0 for size in sizes):
        return WHOLE_CARD
    safe, tried = WHOLE_CARD, None
    for scale in range(WHOLE_CARD, _LEAST_SCALE, -1):
        units = [memory_units(size, memory, scale) for size in sizes]
        if units == tried:
            continue
        tried = units
        overfills, wastes = _faults(memory, list(zip(sizes, units, strict=True)))
        if overfills:
            break
        safe = scale
        if not wastes:
            break
    return safe


def _faults(memory: int, shares: list[tuple[int, int]]) -> tuple[bool, bool]:
    """Whether some shares fit the slot and not the card, and whether some do the reverse."""
    # By a total of units: the least and the most memory of shares that add up to it.
    spans = {0: (0, 0)}
    for total in range(1, WHOLE_CARD + max(units for _, units in shares) + 1):
        ways = [(size, spans[total - units]) for size, units in shares if total - units in spans]
        if ways:
            spans[total] = (
                min(s + low for s, (low, _) in ways),
                max(s + high for s, (_, high) in ways),
            )
    overfills = any(high > memory for total, (_, high) in spans.items() if total <= WHOLE_CARD)
    wastes = any(low <= memory for total, (low, _) in spans.items() if total > WHOLE_CARD)
    return overfills, wastes
