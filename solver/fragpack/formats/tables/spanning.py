"""Jobs over several machines or workers: whether a table's amounts are for each, or in all."""

import math
import warnings
from collections.abc import Mapping, Sequence
from dataclasses import replace
from fractions import Fraction

from fragpack.formats.tables.columns import Column
from fragpack.formats.tables.headers import column_option
from fragpack.formats.tables.vocabulary import EACH, IN_ALL, PLAIN_AMOUNTS
from fragpack.model import InputWarning

# What stands in for the largest machine where there are none yet.
_USUAL_MACHINE = {"gpus": Fraction(8)}


def largest_amounts(machines: Sequence[Column]) -> dict[str, Fraction]:
    return {
        column.meaning.name: max(filter(None, column.values))
        for column in machines
        if column.meaning.name in PLAIN_AMOUNTS and any(column.values)
    }


def divide_among_parts(columns: Sequence[Column], largest: Mapping[str, Fraction]) -> None:
    """Leave in each column of amounts what one machine or worker takes."""
    by_name = {column.meaning.name: column for column in columns}
    if (counter := by_name.get("machine_count") or by_name.get("workers")) is None:
        return
    parts = {row: count for row, count in enumerate(counter.values) if count and count > 1}
    amounts = [by_name[name] for name in PLAIN_AMOUNTS if name in by_name] if parts else []
    unstated = [column for column in amounts if not column.meaning.scope]
    scope = EACH
    if unstated and counter.meaning.name == "machine_count":
        scope = _likely_scope(unstated, parts, largest or _USUAL_MACHINE)
    for column in amounts:
        column.meaning = replace(column.meaning, scope=column.meaning.scope or scope)
        if column.meaning.scope == IN_ALL:
            _divide(column, parts)


def _likely_scope(
    columns: list[Column], parts: dict[int, int], largest: Mapping[str, Fraction]
) -> str:
    """More than any machine has must be a total, and three GPUs on two machines cannot be one."""
    too_large, uneven = set(), set()
    for column in columns:
        name = column.meaning.name
        for row, count in parts.items():
            amount = column.values[row] or 0
            if amount / count <= largest.get(name, math.inf) < amount:
                too_large.add(row)
            if name == "gpus" and amount % count:
                uneven.add(row)
    scope = IN_ALL if len(too_large) > len(uneven) else EACH
    if bool(too_large) == bool(uneven):
        options = " ".join(column_option(c.header, _spelt(c, "total")) for c in columns)
        each = " ".join(column_option(c.header, _spelt(c, "per_node")) for c in columns)
        message = (
            f"{columns[0].table.source}: the amounts may be for each of a job's machines, or for "
            f"all of them, and are read as {scope}; say which with {each} or with {options}"
        )
        warnings.warn(message, InputWarning, stacklevel=2)
    return scope


def _spelt(column: Column, scope: str) -> str:
    return "_".join(filter(None, (column.meaning.name, column.meaning.unit, scope)))


def _divide(column: Column, parts: dict[int, int]) -> None:
    uneven = []
    for row, count in parts.items():
        if total := column.values[row]:
            each = total / count
            if column.meaning.name == "gpus" and each > 1 and each.denominator != 1:
                each = Fraction(math.ceil(each))
                uneven.append(row)
            elif column.meaning.name == "memory" and (each * 1000).denominator != 1:
                # A third of 100 GiB would otherwise turn the whole instance to bytes.
                step = 2**20 if each > 2**30 else Fraction(1, 1000)
                each = Fraction(math.ceil(each / step) * step)
            column.values[row] = each
    if uneven:
        others = f" (as in {len(uneven) - 1:,} more rows)" if uneven[1:] else ""
        place = column.table.place(uneven[0], column.index)
        message = f"{place}: the GPUs do not divide evenly, so each share is rounded up{others}"
        warnings.warn(message, InputWarning, stacklevel=2)
