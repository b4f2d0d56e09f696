"""Generic resources, as nodes have them, as jobs ask for them, and as either reports their use."""

import re
from functools import lru_cache
from typing import NamedTuple

from fragpack.formats.slurm.hostlists import numbers
from fragpack.model import InputError
from fragpack.model.fields import MAX_SLOTS

GPU, SHARD, MPS = "gpu", "shard", "mps"
SHARES = (SHARD, MPS)
CARDS = (GPU, *SHARES)

_ENTRY = re.compile(r"(?:gres[:/])?([^,()]+)((?:\([^()]*\))*)(?:,|$)")
_COUNT = re.compile(r"(\d{1,15})([KMGT]?)", re.IGNORECASE)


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
        entries.append(_entry(found[1].strip(), found[2]))
        position = found.end()
    return tuple(entries)


def cards_in_tres(text: str | None) -> Gres | None:
    """The GPUs in a list of trackable resources. Only sites that account for GPUs list them."""
    entries = [_entry(entry, "") for entry in re.findall(r"gres/(gpu[:=][^,]+)", text or "")]
    if not entries:
        return None
    types = [entry.type for entry in entries if entry.type]
    total = max(sum(e.amount for e in entries if bool(e.type) == typed) for typed in (True, False))
    return Gres(GPU, types[0] if len(types) == 1 else "", total)


def _entry(head: str, brackets: str) -> Gres:
    name, *rest = re.split("[:=]", head)
    count = 1
    if rest and (found := _COUNT.fullmatch(rest[-1])):
        count = int(found[1]) * 1024 ** " KMGT".index(found[2].upper() or " ")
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
