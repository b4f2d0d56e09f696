"""Cells that name MIG instances: a profile, and the layouts of a machine's cards."""

import re
from typing import Any

from fragpack.formats.tables.cells import as_literal, as_text
from fragpack.model.fields import MAX_SLICES

Layout = list[tuple[str, int | None]] | None
"""A card's instances, each a profile and perhaps its start; None if it is cut freely."""

_NVIDIA = r"(?P<compute>[1-9]) ?g[._ -]?(?P<memory>[0-9]{1,3}) ?gb"
_PROFILE = re.compile(rf"(?i)(nvidia\.com/)?(mig[-_ ]?)?{_NVIDIA}")
_OF_A_MODEL = re.compile(rf"(?i)(?P<model>.*?)[-_ :/]+{_PROFILE.pattern.removeprefix('(?i)')}")
_ANYWHERE = re.compile(rf"(?i){_NVIDIA}")
_INSTANCES = re.compile(r"((?P<copies>[0-9]{1,3})[x×*])?(?P<name>[^@]+)(@(?P<start>[0-9]{1,3}))?")


def mentions_a_profile(cell: Any) -> bool:
    return bool(_ANYWHERE.search(str(cell)))


def profile_named(text: str) -> str:
    """`nvidia.com/mig-1g.10gb` and `1G.10GB` are `1g.10gb`. Other names stay as they are."""
    found = _PROFILE.fullmatch(text)
    return f"{found['compute']}g.{found['memory']}gb" if found else text


def model_and_profile(gpu_type: str) -> tuple[str, str] | None:
    """Of a type that names an instance, such as Slurm's `a100_1g.10gb`. The model may be empty."""
    if not (found := _PROFILE.fullmatch(gpu_type) or _OF_A_MODEL.fullmatch(gpu_type)):
        return None
    return found.groupdict().get("model", ""), f"{found['compute']}g.{found['memory']}gb"


def layouts_in(cell: Any) -> list[Layout]:
    """Such as `3g.40gb@4 2x1g.10gb | any`, or a list as the instance format has it."""
    cell = as_literal(cell.replace("null", "None") if isinstance(cell, str) else cell)
    if not isinstance(cell, list | tuple):
        return [_layout(card) for card in re.split(r"[|;\n]", as_text(cell))]
    try:
        return [card and [(profile_named(name), int(at)) for name, at in card] for card in cell]
    except (TypeError, ValueError):
        raise ValueError("expected for each card None, or pairs of a profile and a start") from None


def _layout(text: str) -> Layout:
    if (word := text.strip().lower()) in ("any", "empty"):
        return None if word == "any" else []
    tight = re.sub(r"(?<=[0-9])\s*([x×*])\s*", r"\1", re.sub(r"\s*@\s*", "@", text))
    instances: list[tuple[str, int | None]] = []
    for item in re.split(r"[\s,]+", tight.strip()):
        found = _INSTANCES.fullmatch(item)
        if not found or not (found["start"] or mentions_a_profile(item)):
            raise ValueError(
                f"expected a card's instances, such as 3g.40gb@4 2x1g.10gb, or any, not {text!r}"
            )
        if (copies := int(found["copies"] or 1)) > (1 if found["start"] else MAX_SLICES):
            raise ValueError(f"{item!r} does not fit on one card")
        start = int(found["start"]) if found["start"] else None
        instances += [(profile_named(found["name"]), start)] * copies
    return instances
