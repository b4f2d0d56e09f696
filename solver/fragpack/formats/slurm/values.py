"""Durations, times, sizes and states, as `scontrol show` prints them."""

import re
from collections.abc import Callable
from contextlib import suppress
from datetime import datetime

_DURATION = re.compile(r"(?:(\d+)-)?(\d+):(\d+)(?::(\d+))?")
_SIZE = re.compile(r"(\d{1,15}(?:\.\d+)?)([MGTP]?)")


def seconds(text: str) -> int:
    if (found := _DURATION.fullmatch(text)) is None:
        raise ValueError("expected a duration such as 1-12:00:00")
    days, *clock = found.groups()
    hour, minute, second = map(int, clock if clock[2] else ("0", *clock[:2]))
    return ((int(days or 0) * 24 + hour) * 60 + minute) * 60 + second


def minutes(text: str) -> int:
    return -(-seconds(text) // 60)


def moment(text: str) -> int:
    with suppress(ValueError, OverflowError):
        return int(text if text.isdecimal() else datetime.fromisoformat(text).timestamp())
    raise ValueError("expected a time such as 2026-01-31T09:00:00; unset SLURM_TIME_FORMAT")


def mebibytes(text: str) -> int:
    if (found := _SIZE.fullmatch(text)) is None:
        raise ValueError("expected a size such as 512M or 4G")
    return round(float(found[1]) * 1024 ** "MGTP".index(found[2] or "M"))


def number(text: str) -> int:
    if not text.isdecimal():
        raise ValueError("expected a whole number")
    return int(text)


def part(separator: str, index: int) -> Callable[[str], int]:
    """The reader of one number among several, as in `2-4` or `0:0:*:1`."""
    return lambda text: number([*text.replace("*", "0").split(separator), *"000"][index])


def node_states(text: str) -> list[str]:
    return re.findall(r"\w+", text) + ["NOT_RESPONDING"] * ("*" in text) + ["MAINT"] * ("$" in text)
