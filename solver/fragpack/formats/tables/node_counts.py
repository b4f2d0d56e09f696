"""A job's number of nodes, or the range or list of those that it can run on."""

import re
from datetime import date
from typing import Any

from fragpack.formats.tables.numbers import Notation
from fragpack.model.fields import MAX_SHAPES

_OR = re.compile(r"\s*(?:,? or |[,;|])\s*")
_RANGE = re.compile(r"([1-9][0-9]{0,8})(?:\s*(?:[-–—]|\.\.| to )\s*([1-9][0-9]{0,8}))?")
_GROUPED = re.compile(r"[0-9]{1,3}(,[0-9]{3})+")
# These end a list of counts more often than they end a number of thousands.
_USUAL_COUNTS = (",128", ",256", ",512")
# What spreadsheets make of 2-4: 4-Feb, Feb-04, 04. Feb, 2/4/2026, 2026-02-04.
_LIKE_A_DATE = re.compile(r"\d+[-. ]+[^\W\d]{3,}\.?|[^\W\d]{3,}[-. ]+\d+|\d+[-/.]\d+[-/.]\d+.*")
_SAFE_FORMS = "write such as '2 to 4' or '2 or 4', which no spreadsheet changes"


def node_counts(cell: Any, notation: Notation) -> int | list[int]:
    """Several are in the order written. Raises `ValueError`."""
    if isinstance(cell, str) and cell.endswith(_USUAL_COUNTS) and _GROUPED.fullmatch(cell):
        raise ValueError(f"{cell!r} may be one number or a list; {_SAFE_FORMS}")
    if (ranges := ranges_in(cell)) is None:
        return _one_count(cell, notation)
    if notation.decimal_mark == "," and re.fullmatch(r"\d+,\d+", str(cell)):
        raise ValueError(f"{cell!r} may be a list, or have a decimal comma; {_SAFE_FORMS}")
    if (total := sum(map(len, ranges))) > MAX_SHAPES:
        raise ValueError(f"{total:,} numbers of nodes; the limit is {MAX_SHAPES} shapes")
    counts = list(dict.fromkeys(count for each in ranges for count in each))
    return counts if len(counts) > 1 else counts[0]


def ranges_in(cell: Any) -> list[range] | None:
    """None unless the cell is a range or a list."""
    if isinstance(cell, list | tuple | range):
        cell = " or ".join(map(str, cell[: MAX_SHAPES + 1])).join("[]")
    if not isinstance(cell, str) or cell.isdigit() or _GROUPED.fullmatch(cell):
        return None
    ranges = []
    for item in _OR.split(cell.lower().strip("[]() ")):
        if not (found := _RANGE.fullmatch(item)):
            return None
        first, last = int(found[1]), int(found[2] or found[1])
        step = 1 if first <= last else -1
        ranges.append(range(first, last + step, step))
    return ranges


def _one_count(cell: Any, notation: Notation) -> int:
    if isinstance(cell, date) or _LIKE_A_DATE.fullmatch(str(cell)):
        raise ValueError(f"{str(cell)!r} is a date, perhaps made from a range; {_SAFE_FORMS}")
    try:
        return notation.whole(cell)
    except ValueError:
        raise ValueError(
            "expected a number of nodes, a range such as '2 to 4' or a list such as '2 or 4', "
            f"not {cell!r}"
        ) from None
