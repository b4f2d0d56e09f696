"""Slurm's short forms for lists: `gpu[01-04,7]` for hosts, and `0,2-8:2` for numbers."""

import math
import re
from functools import lru_cache

from ClusterShell.NodeSet import RESOLVER_NOGROUP, NodeSet, NodeSetException

from fragpack.model import InputError
from fragpack.model.fields import MAX_MACHINES

_HOST = re.compile(r"(?:[\w.-]|\[[\d,-]+\])++", re.ASCII)
_HOSTS = re.compile(rf"{_HOST.pattern}(?:,{_HOST.pattern})*+", re.ASCII)
_RANGE = re.compile(r"(\d{1,18})(?:-(\d{1,18})(?::([1-9]\d{0,17}))?)?")


@lru_cache(maxsize=4096)
def hosts(text: str) -> tuple[str, ...]:
    if not text:
        return ()
    # The library also knows groups, wildcards and set operations, which Slurm does not.
    if not _HOSTS.fullmatch(text):
        raise InputError(f"{text[:60]!r} is not a host list")
    if "[" not in text:
        return tuple(dict.fromkeys(text.split(",")))
    brackets = (re.findall(r"\[(.*?)\]", host) for host in _HOST.findall(text))
    if sum(math.prod(map(count_of, each)) for each in brackets) > MAX_MACHINES:
        raise InputError(f"{text[:60]!r} names more than {MAX_MACHINES:,} hosts, the limit")
    try:
        return tuple(NodeSet(text, resolver=RESOLVER_NOGROUP))
    except NodeSetException:
        raise InputError(f"{text[:60]!r} is not a host list") from None


@lru_cache(maxsize=4096)
def count_of(text: str) -> int:
    return sum(map(len, _ranges(text)))


def numbers(text: str, most: int) -> list[int]:
    if count_of(text) > most:
        raise InputError(f"{text[:60]!r} lists more than {most:,} numbers, the limit")
    return [number for span in _ranges(text) for number in span]


def _ranges(text: str) -> list[range]:
    spans = []
    for part in text.split(",") if text else ():
        if (found := _RANGE.fullmatch(part)) is None or int(found[2] or found[1]) < int(found[1]):
            raise InputError(f"{text[:60]!r} is not a list of numbers and ranges")
        spans.append(range(int(found[1]), int(found[2] or found[1]) + 1, int(found[3] or 1)))
    return spans
