"""Whether an amount is for each of a job's machines or a machine's cards, or for all of them."""

import math
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from fractions import Fraction

from fragpack.formats.notes import Notes
from fragpack.formats.tables.columns import BARE, Column
from fragpack.formats.tables.table import column_key
from fragpack.formats.tables.unread import column_option
from fragpack.formats.tables.vocabulary import EACH, IN_ALL, PLAIN_AMOUNTS
from fragpack.model import InputError
from fragpack.model.units import GIB

Largest = Mapping[str, Fraction]
"""The most that one machine has of each plain amount, where that is known."""

# What stands in for the largest machine where there are none yet.
USUAL_MACHINE = {"gpus": Fraction(8)}
_BEYOND_A_CARD = 500 * GIB


def divide_among_parts(columns: Sequence[Column], largest: Largest, notes: Notes) -> dict[int, int]:
    """Leave in each column of amounts what one machine or worker takes.

    Return, by row, the number of machines of each job that is spread although it states none.
    """
    by_name = {column.meaning.name: column for column in columns}
    amounts = [by_name[name] for name in PLAIN_AMOUNTS if name in by_name]
    counters = [by_name[name] for name in ("machine_count", "workers") if name in by_name]
    spread = _spread(by_name, counters, largest, notes)
    for counter in counters:
        parts = {row: count for row, count in enumerate(counter.values) if count and count > 1}
        unstated = [column for column in amounts if not column.meaning.scope]
        scope = EACH
        if parts and unstated and counter.meaning.name == "machine_count":
            scope = _scope_beside_nodes(unstated, parts, largest, notes)
        for column in amounts if parts else ():
            if (column.meaning.scope or scope) == IN_ALL:
                _divide(column, parts, notes)
            if counter is counters[-1]:
                column.meaning = replace(column.meaning, scope=column.meaning.scope or scope)
    for column in amounts:
        _divide(column, spread, notes)
    return spread


def _spread(
    by_name: dict[str, Column], counters: list[Column], largest: Largest, notes: Notes
) -> dict[int, int]:
    """The jobs with more whole GPUs than any machine, and nothing to say that they need one."""
    gpus, most = by_name.get("gpus"), largest.get("gpus")
    if not (gpus and most) or gpus.meaning.scope == EACH or "gpu_units" in by_name:
        return {}
    others = [*counters, *(by_name[n] for n in ("gpu_share", "gang", "group") if n in by_name)]
    parts = {
        row: _fewest_parts(int(count), int(most))
        for row, count in enumerate(gpus.values)
        if count and count > most and count.denominator == 1
        if all(column.values[row] is None for column in others)
    }
    if parts:
        notes.warn(
            f"{gpus.table.place(min(parts), gpus.index)}: more than the {most} GPUs of a machine, "
            f"so the job is spread over several{_as_in(len(parts) - 1)}; to keep each job on one, "
            f"give {column_option(gpus.header, 'gpus_per_node')}"
        )
    return parts


def _fewest_parts(gpus: int, most: int) -> int:
    """That share the GPUs evenly, unless that takes over twice as many."""
    least = math.ceil(gpus / most)
    tried = range(least, min(2 * least, least + 100) + 1)
    return next((parts for parts in tried if gpus % parts == 0), least)


def _scope_beside_nodes(
    columns: list[Column], parts: dict[int, int], largest: Largest, notes: Notes
) -> str:
    """Totals only if every row shows it, so that no row changes how another is read."""
    too_large, uneven = set(), set()
    for column in columns:
        name = column.meaning.name
        for row, count in parts.items():
            amount = column.values[row] or 0
            if amount / count <= largest.get(name, math.inf) < amount:
                too_large.add(row)
            if name == "gpus" and amount % count:
                uneven.add(row)
    if too_large == parts.keys():
        return IN_ALL
    doubt = "the amounts may be for each of a job's machines, or for all of them"
    remedy = f"say which with {_options(columns, 'per_node')} or with {_options(columns, 'total')}"
    if too_large:
        place = columns[0].table.place(min(too_large))
        raise InputError(f"{place}: asks for more than a machine has, so {doubt}; {remedy}")
    if not uneven:
        notes.warn(f"{columns[0].table.source}: {doubt}, and are read as {EACH}; {remedy}")
    return EACH


def _options(columns: Sequence[Column], scope: str) -> str:
    meanings = ((c.header, filter(None, (c.meaning.name, c.meaning.unit, scope))) for c in columns)
    return " ".join(column_option(header, "_".join(words)) for header, words in meanings)


def _divide(column: Column, parts: dict[int, int], notes: Notes) -> None:
    uneven = []
    for row, count in parts.items():
        if total := column.values[row]:
            each = total / count
            if column.meaning.name == "gpus" and each > 1 and each.denominator != 1:
                each = Fraction(math.ceil(each))
                uneven.append(row)
            column.values[row] = each
    if uneven:
        place = column.table.place(uneven[0], column.index)
        rounding = "the GPUs do not divide evenly, so each share is rounded up"
        notes.warn(f"{place}: {rounding}{_as_in(len(uneven) - 1)}")


def _as_in(others: int) -> str:
    return f" (as in {others:,} more rows)" if others else ""


def divide_among_cards(columns: Sequence[Column], *, is_price_list: bool) -> None:
    """Leave in a column of the machines' GPU memory that of one card."""
    by_name = {column.meaning.name: column for column in columns}
    if "gpu_memory" not in by_name or "gpus" not in by_name:
        return
    memory, cards = by_name["gpu_memory"], by_name["gpus"].values
    rows = [row for row, size in enumerate(memory.values) if size and (cards[row] or 0) > 1]
    if memory.meaning.scope == IN_ALL:
        for row in rows:
            memory.values[row] /= cards[row]
    elif rows and not memory.meaning.scope and _may_be_totals(by_name, is_price_list):
        raise InputError(
            f"{memory.table.source}: {memory.header!r} may be the memory of one card, or of all a "
            f"machine's; say which with {_options([memory], 'per_gpu')} or with "
            f"{_options([memory], 'total')}"
        )


def _may_be_totals(by_name: dict[str, Column], is_price_list: bool) -> bool:
    """Price lists mostly give totals under `GPU RAM`. Rows of one type can show which it is."""
    memory, cards = by_name["gpu_memory"], by_name["gpus"].values
    types = by_name["gpu_type"].values if "gpu_type" in by_name else [None] * len(cards)
    sizes_of_type = defaultdict(set)
    for name, count, size in zip(types, cards, memory.values, strict=True):
        if count and size:
            sizes_of_type[str(name)].add((count, size))
    several = [sizes for sizes in sizes_of_type.values() if len({n for n, _ in sizes}) > 1]
    is_huge = BARE not in memory.units and max(filter(None, memory.values)) > _BEYOND_A_CARD
    if is_huge or any(len({size / n for n, size in sizes}) == 1 for sizes in several):
        return True
    is_per_card = any(len({size for _, size in sizes}) == 1 for sizes in several)
    return is_price_list and not is_per_card and "ram" in column_key(memory.header).split("_")
