"""Generic resources: Slurm's lists of them, and the cards that such a list gives a node."""

import math
import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

from fragpack.formats.builder import SLOT
from fragpack.formats.slurm.hostlists import numbers
from fragpack.model import InputError
from fragpack.model.fields import MAX_SLOTS

GPU, SHARD, MPS = "gpu", "shard", "mps"
SHARES = (SHARD, MPS)
CARDS = (GPU, *SHARES)

_ENTRY = re.compile(r"(?:gres[:/])?([^,()]+)((?:\([^()]*\))*)(?:,|$)")
_COUNT = re.compile(r"(\d{1,15})([KMGT]?)", re.IGNORECASE)
_MULTIPLES = {"": 1, "K": 2**10, "M": 2**20, "G": 2**30, "T": 2**40}

UNTYPED = "gpu"


class Gres(NamedTuple):
    name: str
    type: str
    amount: int
    is_consumed: bool = True
    indices: tuple[int, ...] = ()
    """The cards in use, where Slurm says which."""
    shares: tuple[tuple[int, int], ...] = ()
    """Per card, the shares that are in use and those that it has. From 23.11."""


@lru_cache(maxsize=4096)
def parse_gres(text: str) -> tuple[Gres, ...]:
    """Read a list such as `gpu:a100:3(IDX:0,2-3),shard:0` or `cpu=4,gres/gpu=2`."""
    entries, position, text = [], 0, text.replace(":(null)", "")
    while position < len(text) and text not in ("(null)", "N/A"):
        if (found := _ENTRY.match(text, position)) is None:
            raise InputError(f"{text[:60]!r} is not a list of generic resources")
        entries.append(_parse_entry(found[1].strip(), found[2]))
        position = found.end()
    return tuple(entries)


def cards_in_tres(text: str | None) -> Gres | None:
    """The GPUs in a list of trackable resources. Only sites that account for GPUs list them."""
    if not (by_type := cards_by_type(text or "")):
        return None
    # The same cards may be listed twice: in all, and by type.
    in_all = by_type.pop("", 0)
    only_type = next(iter(by_type)) if len(by_type) == 1 else ""
    return Gres(GPU, only_type, max(sum(by_type.values()), in_all))


def cards_by_type(tres: str) -> dict[str, int]:
    entries = (_parse_entry(each, "") for each in re.findall(r"gres/(gpu[:=][^,]+)", tres))
    return {entry.type: entry.amount for entry in entries}


def is_mig(gpu_type: str | None) -> bool:
    """Whether it is a slice of a card, such as `1g.10gb` or `nvidia_a100_3g.40gb`."""
    return bool(re.search(r"\dg\.\d+gb", gpu_type or ""))


def _parse_entry(head: str, brackets: str) -> Gres:
    name, *rest = re.split("[:=]", head)
    count = 1
    if rest and (found := _COUNT.fullmatch(rest[-1])):
        count = int(found[1]) * _MULTIPLES[found[2].upper()]
        rest.pop()
    if stated := re.search(r"CNT:(\d{1,15})", brackets):
        count = int(stated[1])
    indices = re.search(r"IDX:([\d,-]+)", brackets)
    return Gres(
        name,
        next((word for word in rest if word != "no_consume"), ""),
        count,
        "no_consume" not in rest,
        tuple(numbers(indices[1], MAX_SLOTS)) if indices and name in CARDS else (),
        tuple((int(a), int(b)) for a, b in re.findall(r"(\d{1,15})/(\d{1,15})", brackets)),
    )


@dataclass(frozen=True)
class GresCards:
    types: tuple[str, ...]
    shares: tuple[int, ...]
    """Per card, its shards or its MPS percentage; 0 if it is only given whole."""

    def of_type(self, name: str) -> tuple[int, ...]:
        """The indices of the cards of a type; all of them for no type, or one that is not here."""
        return _of_type(self.types, name)

    def shares_listed(self, gres: Gres) -> dict[int, tuple[int, int]]:
        return _shares_listed(self.types, gres)


@lru_cache(maxsize=4096)
def cards_of(gres: str, used: str) -> GresCards:
    """From a node's `Gres` and `GresUsed`."""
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
    return GresCards(types, tuple(shares))


def slot_units(all_cards: Iterable[GresCards]) -> int:
    """The units of a whole card: 1,000, or the least multiple in which every share is whole."""
    return math.lcm(SLOT, *{count for cards in all_cards for count in cards.shares if count})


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
