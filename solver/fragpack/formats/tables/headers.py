"""Which column of a table means what, and whether its amounts are for each machine or in all."""

import difflib
import math
import re
import shlex
import warnings
from collections.abc import Mapping, Sequence
from dataclasses import replace
from fractions import Fraction

from fragpack.formats.tables.columns import NUMERIC, Column
from fragpack.formats.tables.numbers import Notation, price_figure
from fragpack.formats.tables.table import Table, column_key
from fragpack.formats.tables.vocabulary import (
    EACH,
    IGNORE,
    IN_ALL,
    PLAIN_AMOUNTS,
    Meaning,
    Vocabulary,
)
from fragpack.model import InputError, InputWarning

# Likeness enough for a slip of the keys. Less would take `gpu_time` for `gpu_type`.
_TYPO = 0.8
_AMOUNT_WORDS = {"gpu": "gpus", "cpu": "cpus", "mem": "memory"}

# What stands in for the largest machine where there are none yet.
_USUAL_MACHINE = {"gpus": Fraction(8)}


def column_option(header: str, meaning: str) -> str:
    """The option that gives a header a meaning, ready to paste."""
    quoted = shlex.quote(text := f"{header}={meaning}")
    return f"--column {quoted}" if quoted != text else f"--column '{text}'"


def columns_of(
    table: Table, vocabulary: Vocabulary, decimal_mark: str | None, ranks: Sequence[str] = ()
) -> list[Column]:
    """The columns that have a meaning and can be read. The others get a warning."""
    found = {index: _meaning(table, index, vocabulary) for index in range(len(table.header))}
    meanings = _one_for_each(table, found)
    notation = _notation(table, meanings, decimal_mark)
    # Without another amount, there is no table unless these can be read.
    has_amount = any(
        m.name.startswith(("cpu", "mem", "gpu")) and not m.tentative for m in meanings.values()
    )
    columns = []
    for index, meaning in meanings.items():
        if (
            vocabulary.kind in ("quotas", "catalogue")
            or (meaning.name in PLAIN_AMOUNTS and not has_amount)
            or (meaning.name == "rank" and ranks)
        ):
            meaning = replace(meaning, tentative=False)
        column = Column(table, index, meaning, notation, tuple(ranks))
        if not meaning.tentative or _is_readable(column):
            columns.append(column)
    unused = vocabulary.meanings - {meaning.name for meaning in meanings.values()}
    for index, unread in found.items():
        if index not in meanings and (unread is None or unread.name != IGNORE):
            _warn_of_unread(table, index, unused)
    return columns


def _meaning(table: Table, index: int, vocabulary: Vocabulary) -> Meaning | None:
    meaning = vocabulary.meaning(table.header[index])
    if meaning and meaning.rank >= 0 and column_key(table.header[index]) == "gpu":
        # A column "GPU" holds either a number of cards or their type.
        with_digits = [str(cell) for cell in table.cells(index) if re.search(r"\d", str(cell))]
        if with_digits and all(cell[0].isalpha() for cell in with_digits):
            return Meaning("gpu_type", rank=1)
    return meaning


def _one_for_each(table: Table, found: dict[int, Meaning | None]) -> dict[int, Meaning]:
    known = [(at, meaning) for at, meaning in found.items() if meaning and meaning.name != IGNORE]
    if all(meaning.name != "max_per_machine" for _, meaning in known):
        known = [pair for pair in known if pair[1].name != "app"]  # It only says whose cap it is.
    chosen: dict[tuple[str, str], tuple[int, Meaning]] = {}
    for index, meaning in sorted(known, key=lambda pair: pair[1].rank):
        first, better = chosen.setdefault((meaning.name, meaning.entry), (index, meaning))
        if first == index or meaning.tentative:
            continue
        if better.rank == meaning.rank or (meaning.name in NUMERIC and better.rank >= 0):
            raise InputError(
                f"{table.source}: columns {table.header[first]!r} and {table.header[index]!r} both "
                f"mean {meaning.name}; remove one, or drop it with "
                f"{column_option(table.header[index], IGNORE)}"
            )
    return dict(sorted(chosen.values(), key=lambda pair: pair[0]))


def _notation(table: Table, meanings: dict[int, Meaning], decimal_mark: str | None) -> Notation:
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


def _is_readable(column: Column) -> bool:
    try:
        values = [value for value in column.values if value is not None]
    except InputError as error:
        warnings.warn(f"{error}; the column is not read", InputWarning, stacklevel=2)
        return False
    is_queue = column.meaning.entry == "queue" and values
    if is_queue and all(re.fullmatch(r"[\d.,: ]+", name) for names in values for name in names):
        message = (
            f"{column.table.source}: column {column.header!r} holds numbers, such as seconds "
            f"waited, and is not read; if they name queues, give "
            f"{column_option(column.header, 'team')}"
        )
        warnings.warn(message, InputWarning, stacklevel=2)
        return False
    return True


def _warn_of_unread(table: Table, index: int, unused: set[str]) -> None:
    header = table.header[index]
    if not header or all(cell is None for cell in table.cells(index)):
        return
    key, hint = column_key(header), ""
    amount = next((name for word, name in _AMOUNT_WORDS.items() if word in key), None)
    if close := difflib.get_close_matches(key, sorted(unused - {"app"}), n=1, cutoff=_TYPO):
        hint = f"; did you mean {close[0]!r}? To read it, give {column_option(header, close[0])}"
    elif amount in unused:
        hint = f"; if it holds the {amount}, give {column_option(header, str(amount))}"
    warnings.warn(
        f"{table.source}: column {header!r} is not read{hint}", InputWarning, stacklevel=2
    )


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
