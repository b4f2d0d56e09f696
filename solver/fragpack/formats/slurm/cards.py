"""A node's GPUs: the type of each, and into how many shares Slurm cuts it."""

import math
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from functools import lru_cache

from fragpack.formats.slurm.gres import GPU, SHARES, Gres, parse_gres
from fragpack.model import InputError
from fragpack.model.fields import MAX_SLOTS

UNTYPED = "gpu"


@dataclass(frozen=True)
class Cards:
    types: tuple[str, ...]
    shares: tuple[int, ...]
    """Per card, its shards or its MPS percentage; 0 if it is only given whole."""

    def of_type(self, name: str) -> tuple[int, ...]:
        """The indices of the cards of a type; all of them for no type, or one that is not here."""
        return _of_type(self.types, name)

    def shares_listed(self, gres: Gres) -> dict[int, tuple[int, int]]:
        return _shares_listed(self.types, gres)


@lru_cache(maxsize=4096)
def cards_of(gres: str, used: str) -> Cards:
    has, uses = parse_gres(gres), parse_gres(used)
    types = _types([each for each in has if each.name == GPU], uses)
    shares = [0] * len(types)
    for each in has:
        if each.name in SHARES:
            cards = _of_type(types, each.type)
            for card in cards:
                shares[card] = each.amount // len(cards)
    for each in uses:
        for card, (_, total) in _shares_listed(types, each).items():
            shares[card] = total
    return Cards(types, tuple(shares))


def slot_units(all_cards: Iterable[Cards]) -> int:
    """The units of a whole card: 1,000, or the least multiple in which every share is whole."""
    return math.lcm(1000, *{count for cards in all_cards for count in cards.shares if count})


def _types(has: list[Gres], uses: Iterable[Gres]) -> tuple[str, ...]:
    if (count := sum(gres.amount for gres in has)) > MAX_SLOTS:
        raise InputError(f"has {count:,} GPUs; the limit is {MAX_SLOTS}")
    left: Counter[str] = Counter()
    for gres in has:
        left[gres.type or UNTYPED] += gres.amount
    # The types need not be listed in the order of the cards. Those in use show where they are.
    known: dict[int, str] = {}
    for gres in uses:
        for card in gres.indices:
            if card < count and card not in known and left[gres.type] > 0:
                known[card] = gres.type
                left[gres.type] -= 1
    rest = left.elements()
    return tuple(known.get(card) or next(rest) for card in range(count))


@lru_cache(maxsize=4096)
def _of_type(types: tuple[str, ...], name: str) -> tuple[int, ...]:
    return tuple(card for card, own in enumerate(types) if own == name or name not in types)


def _shares_listed(types: tuple[str, ...], gres: Gres) -> dict[int, tuple[int, int]]:
    """By card, from a list such as `(3/8,0/8)`, which covers the node or one type of its cards."""
    if gres.name not in SHARES:
        return {}
    cards = _of_type(types, "" if len(gres.shares) == len(types) else gres.type)
    return dict(zip(cards, gres.shares, strict=False))
