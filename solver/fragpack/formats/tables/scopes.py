"""Whether an amount is for each of a job's machines or a machine's cards, or for all of them."""

import math
from collections import defaultdict
from collections.abc import Callable, Sequence, Set
from dataclasses import replace
from fractions import Fraction
from itertools import groupby
from typing import Any

from fragpack.formats.notes import Notes
from fragpack.formats.tables.columns import BARE, Column
from fragpack.formats.tables.hosts import RULES, Hosts, Size
from fragpack.formats.tables.table import column_key
from fragpack.formats.tables.unread import column_option
from fragpack.formats.tables.vocabulary import (
    ASKING_FOR_GPUS,
    EACH,
    IN_ALL,
    MACHINE_KINDS,
    PER_CARD,
    PLAIN_AMOUNTS,
)
from fragpack.model import InputError
from fragpack.model.conversion import CARD_MEMORY
from fragpack.model.units import GIB

_SizesFor = Callable[[int], list[Size]]
"""By row, of the machines that its job may use."""

_BEYOND_A_CARD = 500 * GIB


def divide_among_parts(
    columns: Sequence[Column], hosts: Hosts, notes: Notes, laid_out: Set[int]
) -> dict[int, int]:
    """Leave in each column of amounts what one machine or worker takes.

    Return, by row, the number of machines of each job that is spread although it states none.
    The rows that are `laid_out` already are for each machine, unless a header says otherwise.
    """
    by_name = {column.meaning.name: column for column in columns}
    amounts = [by_name[name] for name in PLAIN_AMOUNTS if name in by_name]
    counters = [by_name[name] for name in ("machine_count", "workers") if name in by_name]
    rules = [column for column in columns if column.meaning.name in RULES]
    of_gpus = [column for column in columns if column.meaning.name in ASKING_FOR_GPUS]

    def sizes_for(row: int) -> list[Size]:
        return sizes_for_row(rules, hosts, row, takes_gpus=any(c.values[row] for c in of_gpus))

    spread = _spread(by_name, counters, sizes_for, notes, laid_out)
    for counter in counters:
        parts = _parts(counter)
        unstated = [column for column in amounts if not column.meaning.scope]
        scope = EACH
        doubtful = {row: count for row, count in parts.items() if row not in laid_out}
        if doubtful and unstated and counter.meaning.name == "machine_count":
            scope = _scope_beside_nodes(unstated, doubtful, sizes_for, notes)
        for column in amounts if parts else ():
            if (column.meaning.scope or scope) == IN_ALL:
                _divide(column, parts if column.meaning.scope else doubtful, notes)
            if counter is counters[-1]:
                column.meaning = replace(column.meaning, scope=column.meaning.scope or scope)
    for column in amounts:
        _divide(column, spread, notes)
    for column in (by_name[name] for name in CARD_MEMORY if name in by_name):
        for parts in (spread, *map(_parts, counters)) if column.meaning.scope == IN_ALL else ():
            _divide(column, parts, notes)
    return spread


def _parts(counter: Column) -> dict[int, int]:
    return {row: count for row, count in enumerate(counter.values) if count and count > 1}


def sizes_for_row(
    columns: Sequence[Column], hosts: Hosts, row: int, *, takes_gpus: bool
) -> list[Size]:
    """Memory that is for several cards rules nothing out, since their number is still open."""
    rules: dict[str, Any] = {}
    for column in columns:
        name, cell = column.meaning.name, column.values[row]
        if cell and column.meaning.scope in ("", PER_CARD):
            rules[name] = rules[name] | cell if name in rules else cell
    return hosts.sizes_for(rules, takes_gpus=takes_gpus)


def _spread(
    by_name: dict[str, Column],
    counters: list[Column],
    sizes_for: _SizesFor,
    notes: Notes,
    laid_out: Set[int],
) -> dict[int, int]:
    """The jobs with more whole GPUs than any of their machines, and no sign that they need one."""
    gpus = by_name.get("gpus")
    if not gpus or gpus.meaning.scope == EACH or "gpu_units" in by_name:
        return {}
    others = [*counters, *(by_name[n] for n in ("gpu_share", "gang", "group") if n in by_name)]
    largest = {
        row: max(size.get("gpus", 0) for size in sizes_for(row))
        for row, count in enumerate(gpus.values)
        if count and count > 1 and count.denominator == 1 and row not in laid_out
        if all(column.values[row] is None for column in others)
    }
    parts = {
        row: fewest_parts(int(gpus.values[row]), int(most))
        for row, most in largest.items()
        if 0 < most < gpus.values[row]
    }
    if parts:
        first = min(parts)
        notes.warn(
            f"{gpus.table.place(first, gpus.index)}: more than the {largest[first]} GPUs of a "
            f"machine, so the job is spread over several{as_in(len(parts) - 1)}; to keep each job "
            f"on one, give {column_option(gpus.header, 'gpus_per_node')}"
        )
    return parts


def fewest_parts(gpus: int, most: int) -> int:
    """That share the GPUs evenly, unless that takes over twice as many."""
    least = math.ceil(gpus / most)
    tried = range(least, min(2 * least, least + 100) + 1)
    return next((parts for parts in tried if gpus % parts == 0), least)


def _scope_beside_nodes(
    columns: list[Column], parts: dict[int, int], sizes_for: _SizesFor, notes: Notes
) -> str:
    """Totals only if all rows and machines show it, so that none changes how another is read."""
    too_large, too_large_for_some, is_uneven = set(), set(), False
    # A row with several numbers of nodes has been repeated for each, and is judged as one.
    lines = [list(rows) for _, rows in groupby(parts, lambda row: columns[0].table.rows[row][0])]
    for line in lines:
        row, counts = line[0], [parts[row] for row in line]
        amounts = {column.meaning.name: column.values[row] or Fraction() for column in columns}
        is_uneven |= all(amounts.get("gpus", 0) % count for count in counts)
        # Of each machine that holds a part: whether it also holds the amounts as they stand.
        holds = {
            _holds(size, amounts, 1)
            for size in sizes_for(row)
            if _holds(size, amounts, max(counts))
        }
        if holds == {False}:
            too_large.add(row)
        elif False in holds:
            too_large_for_some.add(row)
    if len(too_large) == len(lines):
        return IN_ALL
    doubt = "the amounts may be for each of a job's machines, or for all of them"
    remedy = f"say which with {_options(columns, 'per_node')} or with {_options(columns, 'total')}"
    if rows := too_large or (not is_uneven and too_large_for_some):
        place = columns[0].table.place(min(rows))
        machines = "a machine has" if too_large else "some of its machines have"
        raise InputError(f"{place}: asks for more than {machines}, so {doubt}; {remedy}")
    if not is_uneven:
        notes.warn(f"{columns[0].table.source}: {doubt}, and are read as {EACH}; {remedy}")
    return EACH


def _holds(size: Size, amounts: Size, parts: int) -> bool:
    return all(amount <= parts * size[name] for name, amount in amounts.items() if name in size)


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
        lines = {column.table.rows[row][0] for row in uneven}
        notes.warn(f"{place}: {rounding}{as_in(len(lines) - 1)}")


def as_in(others: int) -> str:
    return f" (as in {others:,} more rows)" if others else ""


def divide_among_cards(columns: Sequence[Column], kind: str) -> None:
    """Leave in each column of GPU memory that of one card."""
    by_name = {column.meaning.name: column for column in columns}
    for memory in (by_name[name] for name in CARD_MEMORY if name in by_name):
        cards = [_cards(by_name, row) for row in range(len(memory.values))]
        rows = [row for row, size in enumerate(memory.values) if size and cards[row] > 1]
        if memory.meaning.scope in (EACH, IN_ALL):
            for row in rows:
                memory.values[row] /= cards[row]
        elif rows and not memory.meaning.scope and _may_be_totals(by_name, cards, kind):
            raise InputError(
                f"{memory.table.source}: {memory.header!r} may be the memory of one card, or of "
                f"all a machine's; say which with {_options([memory], 'per_gpu')} or with "
                f"{_options([memory], 'total')}"
            )


def _cards(by_name: dict[str, Column], row: int) -> Fraction:
    """On one machine."""
    gpus, gres, slots = (
        by_name[name].values[row] if name in by_name else None
        for name in ("gpus", "gres", "gpu_slots")
    )
    return Fraction(gpus or (gres and gres["gpus"]) or len(slots or ()))


def _may_be_totals(by_name: dict[str, Column], cards: list[Fraction], kind: str) -> bool:
    """Price lists mostly give totals under `GPU RAM`. Rows of one type can show which it is."""
    if kind not in MACHINE_KINDS:
        return False
    memory = by_name["gpu_memory"]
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
    return kind == "catalogue" and not is_per_card and "ram" in column_key(memory.header).split("_")
