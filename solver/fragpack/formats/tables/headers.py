"""Which column of a table means what, and what to say of those that are not read."""

import difflib
import re
import shlex
import warnings
from collections.abc import Sequence
from dataclasses import replace

from fragpack.formats.tables.columns import NUMERIC, Column
from fragpack.formats.tables.numbers import Notation
from fragpack.formats.tables.prices import price_figure
from fragpack.formats.tables.table import Table, column_key
from fragpack.formats.tables.vocabulary import IGNORE, PLAIN_AMOUNTS, Meaning, Vocabulary
from fragpack.model import InputError, InputWarning

# Likeness enough for a slip of the keys. Less would take `gpu_time` for `gpu_type`.
_TYPO = 0.8
_AMOUNT_WORDS = {"gpu": "gpus", "cpu": "cpus", "mem": "memory"}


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
