"""Kubernetes quantities, read exactly and then rounded to whole units on the safe side."""

import math
import re
import reprlib
from fractions import Fraction
from functools import lru_cache

from fragpack.formats.builder import CORE, divide_up
from fragpack.formats.files import MIB
from fragpack.model.fields import MAX_AMOUNT

# Kubernetes keeps nine decimals, so a count of billionths is exact, and quicker than a fraction.
NANO = 10**9

_SUFFIXES: dict[str, int | Fraction] = {
    **{prefix: Fraction(1, 1000**power) for power, prefix in enumerate("mun", 1)},
    **{prefix: 1000**power for power, prefix in enumerate("kMGTPE", 1)},
    **{f"{prefix}i": 1024**power for power, prefix in enumerate("KMGTPE", 1)},
    "K": 1000,  # The API refuses it, but the official Python client does not.
    "": 1,
}
_QUANTITY = re.compile(
    r"([+-]?(?:\d{1,40}\.?\d{0,40}|\.\d{1,40})(?:[eE][+-]?\d{1,2}$)?)([A-Za-z]{0,2})", re.ASCII
)


def parse_quantity(text: str) -> Fraction:
    """The exact value of a quantity such as `250m`, `1.5Gi` or `1e3`."""
    match = _QUANTITY.fullmatch(text.strip())
    if match is None or match[2] not in _SUFFIXES:
        raise ValueError(f"{reprlib.repr(text)} is not a quantity such as 2, 500m or 64Gi")
    return Fraction(match[1]) * _SUFFIXES[match[2]]


@lru_cache(maxsize=4096)
def billionths(text: str) -> int:
    if (value := parse_quantity(text)) < 0:
        raise ValueError(f"{text} is negative")
    return math.ceil(value * NANO)


def capacity_units(resource: str, amount: int) -> int:
    """Billionths as whole units, rounded down."""
    return min(amount // unit_of(resource), MAX_AMOUNT)


@lru_cache(maxsize=4096)
def request_units(resource: str, amount: int) -> int:
    """Billionths as whole units, rounded up."""
    return min(divide_up(amount, unit_of(resource)), MAX_AMOUNT)


def unit_of(resource: str) -> int:
    """In billionths: a thousandth of a core for CPU, a MiB for what is in bytes, else one."""
    if resource == "cpu":
        return NANO // CORE
    if resource in ("memory", "ephemeral-storage") or resource.startswith("hugepages-"):
        return NANO * MIB
    return NANO


def integer(text: str | None) -> int | None:
    """The whole number in a label or an annotation, if that is what it holds."""
    return int(text) if text and re.fullmatch(r"[+-]?[0-9]{1,19}", text) else None
