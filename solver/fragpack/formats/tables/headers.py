"""Which column of a table means what, and whether its amounts are for each machine or in all."""

import difflib
import math
import re
import shlex
from collections.abc import Mapping, Sequence
from dataclasses import replace
from fractions import Fraction

from fragpack.formats.notes import Notes
from fragpack.formats.tables.columns import NUMERIC, Column
from fragpack.formats.tables.numbers import Notation, price_figure
from fragpack.formats.tables.table import InputTable, column_key
from fragpack.formats.tables.vocabulary import (
    BYTES,
    EACH,
    IGNORE,
    IN_ALL,
    NAMED_BY_USER,
    PLAIN_AMOUNTS,
    Meaning,
    Vocabulary,
)
from fragpack.model import InputError

# How alike a header must be to pass for a typo. Any lower would take `gpu_time` for `gpu_type`.
_TYPO = 0.8
_AMOUNT_WORDS = {"gpu": "gpus", "cpu": "cpus", "mem": "memory"}

# What stands in for the largest machine where there are none yet.
_USUAL_MACHINE = {"gpus": Fraction(8)}


def column_option(header: str, meaning: str) -> str:
    """The option that gives a header a meaning, ready to paste."""
    quoted = shlex.quote(text := f"{header}={meaning}")
    return f"--column {quoted}" if quoted != text else f"--column '{text}'"


def columns_of(
    table: InputTable,
    vocabulary: Vocabulary,
    decimal_mark: str | None,
    ranks: Sequence[str],
    notes: Notes,
) -> list[Column]:
    """The columns that have a meaning and can be read. The others get a note."""
    found = {index: _meaning(table, index, vocabulary) for index in range(len(table.header))}
    meanings = _one_for_each(table, found)
    notation = _notation(table, meanings, decimal_mark)
    has_amount = any(
        m.name.startswith(("cpu", "mem", "gpu")) and not m.tentative for m in meanings.values()
    )
    columns = []
    for index, meaning in meanings.items():
        # The table would be useless without this column, so a fault in it is an error.
        is_needed = (
            vocabulary.kind in ("quotas", "catalogue")
            or (meaning.name in PLAIN_AMOUNTS and not has_amount)
            or (meaning.name == "rank" and ranks)
        )
        if is_needed:
            meaning = replace(meaning, tentative=False)
        column = Column(table, index, meaning, notation, tuple(ranks))
        if not meaning.tentative or _is_readable(column, notes):
            columns.append(column)
    unused = vocabulary.meanings - {meaning.name for meaning in meanings.values()}
    for index, unread in found.items():
        if index not in meanings and (unread is None or unread.name != IGNORE):
            _warn_of_unread(table, index, unused, notes)
    return columns


def _meaning(table: InputTable, index: int, vocabulary: Vocabulary) -> Meaning | None:
    meaning = vocabulary.meaning(table.header[index])
    if meaning and meaning.precedence != NAMED_BY_USER and column_key(table.header[index]) == "gpu":
        # A column "GPU" holds either a number of cards or their type.
        with_digits = [str(cell) for cell in table.cells(index) if re.search(r"\d", str(cell))]
        if with_digits and all(cell[0].isalpha() for cell in with_digits):
            return Meaning("gpu_type", precedence=1)
    return meaning


def _one_for_each(table: InputTable, found: dict[int, Meaning | None]) -> dict[int, Meaning]:
    known = [(at, meaning) for at, meaning in found.items() if meaning and meaning.name != IGNORE]
    if all(meaning.name != "max_per_machine" for _, meaning in known):
        known = [pair for pair in known if pair[1].name != "app"]  # It only says whose cap it is.
    chosen: dict[tuple[str, str], tuple[int, Meaning]] = {}
    for index, meaning in sorted(known, key=lambda pair: pair[1].precedence):
        first, better = chosen.setdefault((meaning.name, meaning.entry), (index, meaning))
        if first == index or meaning.tentative:
            continue
        # Of two names the usual one can be taken, but two amounts leave a doubt.
        is_doubtful = meaning.name in NUMERIC and better.precedence != NAMED_BY_USER
        if is_doubtful or better.precedence == meaning.precedence:
            raise InputError(
                f"{table.source}: columns {table.header[first]!r} and {table.header[index]!r} both "
                f"mean {meaning.name}; remove one, or drop it with "
                f"{column_option(table.header[index], IGNORE)}"
            )
    return dict(sorted(chosen.values(), key=lambda pair: pair[0]))


def _notation(
    table: InputTable, meanings: dict[int, Meaning], decimal_mark: str | None
) -> Notation:
    """Tentative columns have a say in the decimal mark only where the others prove none."""
    numeric = [index for index, meaning in meanings.items() if meaning.name in NUMERIC]
    firm = Notation.of(table, [i for i in numeric if not meanings[i].tentative], decimal_mark)
    prices = [
        price_figure(cell)
        for index, meaning in meanings.items()
        if meaning.name == "price"
        for cell in table.cells(index)
        if isinstance(cell, str)
    ]
    return firm if firm.decimal_mark else Notation.of(table, numeric, figures=prices)


def _is_readable(column: Column, notes: Notes) -> bool:
    try:
        values = [value for value in column.values if value is not None]
    except InputError as error:
        notes.warn(f"{error}; the column is not read")
        return False
    is_queue = column.meaning.entry == "queue" and values
    if is_queue and all(re.fullmatch(r"[\d.,: ]+", name) for names in values for name in names):
        message = (
            f"{column.table.source}: column {column.header!r} holds numbers, such as seconds "
            f"waited, and is not read; if they name queues, give "
            f"{column_option(column.header, 'team')}"
        )
        notes.warn(message)
        return False
    return True


def _warn_of_unread(table: InputTable, index: int, unused: set[str], notes: Notes) -> None:
    header = table.header[index]
    if not header or all(cell is None for cell in table.cells(index)):
        return
    key, hint = column_key(header), ""
    amount = next((name for word, name in _AMOUNT_WORDS.items() if word in key), None)
    if close := difflib.get_close_matches(key, sorted(unused - {"app"}), n=1, cutoff=_TYPO):
        hint = f"; did you mean {close[0]!r}? To read it, give {column_option(header, close[0])}"
    elif amount in unused:
        hint = f"; if it holds the {amount}, give {column_option(header, str(amount))}"
    notes.warn(f"{table.source}: column {header!r} is not read{hint}")


def largest_amounts(machines: Sequence[Column]) -> dict[str, Fraction]:
    return {
        column.meaning.name: max(filter(None, column.values))
        for column in machines
        if column.meaning.name in PLAIN_AMOUNTS and any(column.values)
    }


def divide_among_parts(
    columns: Sequence[Column], largest: Mapping[str, Fraction], notes: Notes
) -> None:
    """Leave in each column of amounts what one machine or worker takes."""
    by_name = {column.meaning.name: column for column in columns}
    if (counter := by_name.get("machine_count") or by_name.get("workers")) is None:
        return
    parts = {row: count for row, count in enumerate(counter.values) if count and count > 1}
    amounts = [by_name[name] for name in PLAIN_AMOUNTS if name in by_name] if parts else []
    unstated = [column for column in amounts if not column.meaning.scope]
    scope = EACH
    if unstated and counter.meaning.name == "machine_count":
        scope = _likely_scope(unstated, parts, largest or _USUAL_MACHINE, notes)
    for column in amounts:
        column.meaning = replace(column.meaning, scope=column.meaning.scope or scope)
        if column.meaning.scope == IN_ALL:
            _divide(column, parts, notes)


def _likely_scope(
    columns: list[Column], parts: dict[int, int], largest: Mapping[str, Fraction], notes: Notes
) -> str:
    """An amount above any machine's must be a total. Three GPUs on two machines cannot be one."""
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
    if bool(too_large) == bool(uneven):  # There is evidence for both, or for neither.
        options = " ".join(column_option(c.header, _meaning_text(c, "total")) for c in columns)
        each = " ".join(column_option(c.header, _meaning_text(c, "per_node")) for c in columns)
        message = (
            f"{columns[0].table.source}: the amounts may be for each of a job's machines, or for "
            f"all of them, and are read as {scope}; say which with {each} or with {options}"
        )
        notes.warn(message)
    return scope


def _meaning_text(column: Column, scope: str) -> str:
    return "_".join(filter(None, (column.meaning.name, column.meaning.unit, scope)))


def _divide(column: Column, parts: dict[int, int], notes: Notes) -> None:
    uneven = []
    for row, count in parts.items():
        if total := column.values[row]:
            each = total / count
            if column.meaning.name == "gpus" and each > 1 and each.denominator != 1:
                each = Fraction(math.ceil(each))
                uneven.append(row)
            elif column.meaning.name == "memory" and (each * 1000).denominator != 1:
                # A third of 100 GiB would otherwise turn the whole instance to bytes.
                step = BYTES["mib"] if each > BYTES["gib"] else Fraction(1, 1000)
                each = Fraction(math.ceil(each / step) * step)
            column.values[row] = each
    if uneven:
        others = f" (as in {len(uneven) - 1:,} more rows)" if uneven[1:] else ""
        place = column.table.place(uneven[0], column.index)
        message = f"{place}: the GPUs do not divide evenly, so each share is rounded up{others}"
        notes.warn(message)
