"""Which column of a table means what."""

import re
from collections.abc import Sequence
from dataclasses import replace

from fragpack.formats.notes import Notes
from fragpack.formats.tables.cells import folded
from fragpack.formats.tables.columns import NO, NUMERIC, YES, Column
from fragpack.formats.tables.node_counts import ranges_in
from fragpack.formats.tables.numbers import Notation
from fragpack.formats.tables.prices import price_figure
from fragpack.formats.tables.profile_cells import mentions_a_profile
from fragpack.formats.tables.services import refuse_rule_of_replicas, require_one_rate
from fragpack.formats.tables.table import InputTable, column_key
from fragpack.formats.tables.unread import column_option, report_unread
from fragpack.formats.tables.vocabulary import (
    DISPENSABLE,
    IGNORE,
    NAMED_BY_USER,
    UPPER_LEVELS,
    Meaning,
    Vocabulary,
)
from fragpack.model import InputError

_ASKED = {"cpus", "memory", "gpus", "cpu_units", "memory_units", "gpu_units", "machine_count"}
_CAPS = {*_ASKED, "resources", "disruptions"}
# Under a header that may mean something else, these are read only beside those of a past job.
_ONLY_BESIDE = {"estimate": {"duration"}, "reported_start": {"arrival", "duration"}}
_OF_CHOICES = ("alternative", "shape_cost")
# By kind of table, where `n/a` must not pass for none.
_MUST_BE_KNOWN = {"machines": {"price"}} | dict.fromkeys(("jobs", "running", "services"), _ASKED)


def columns_of(
    table: InputTable,
    vocabulary: Vocabulary,
    decimal_mark: str | None,
    ranks: Sequence[str],
    notes: Notes,
    odd_rows: dict[int, str] | None = None,
    *,
    is_joining: bool = False,
) -> list[Column]:
    """The columns that have a meaning and can be read. Any other gets a note, or is an error."""
    found = {index: _meaning(table, index, vocabulary) for index in range(len(table.header))}
    if vocabulary.kind == "quotas":
        found |= _department_as_parent(table, found)
    meanings = _one_for_each(table, found)
    notation = _notation(table, meanings, decimal_mark)
    columns = []
    for index, meaning in meanings.items():
        if vocabulary.kind == "quotas" or (meaning.name == "rank" and ranks):
            meaning = replace(meaning, tentative=False)
        must_be_known = meaning.name in _MUST_BE_KNOWN.get(vocabulary.kind, ())
        column = Column(table, index, meaning, notation, tuple(ranks), must_be_known, is_joining)
        column.odd_rows = odd_rows
        column.is_cap = vocabulary.kind == "quotas" and meaning.name in _CAPS
        if not meaning.tentative or _is_readable(column, vocabulary.kind, notes):
            columns.append(column)
    unused = vocabulary.meanings - {meaning.name for meaning in meanings.values()}
    for index, unread in found.items():
        if index not in meanings and (unread is None or unread.name != IGNORE):
            if vocabulary.kind == "services":
                refuse_rule_of_replicas(table, index)
            report_unread(Column(table, index, Meaning(IGNORE), notation), unused, notes)
    require_one_rate(columns)
    return columns


def _meaning(table: InputTable, index: int, vocabulary: Vocabulary) -> Meaning | None:
    meaning = vocabulary.meaning(table.header[index])
    if meaning and meaning.precedence != NAMED_BY_USER and column_key(table.header[index]) == "gpu":
        # A column "GPU" holds either a number of cards or their type.
        with_digits = [str(cell) for cell in table.cells(index) if re.search(r"\d", str(cell))]
        if with_digits and all(cell[0].isalpha() for cell in with_digits):
            return Meaning("gpu_type", precedence=1)
    return meaning


def _department_as_parent(
    table: InputTable, found: dict[int, Meaning | None]
) -> dict[int, Meaning | None]:
    known = [(meaning, at) for at, meaning in found.items() if meaning]
    ids = sorted((meaning.precedence, at) for meaning, at in known if meaning.name == "id")
    levels = [(UPPER_LEVELS.get(column_key(table.header[at]), 0), at) for _, at in ids]
    uppers = [(level, at) for level, at in levels if level > levels[0][0]]
    if not uppers or any(meaning.name == "parent" for meaning, _ in known):
        return {}
    return {min(uppers)[1]: Meaning("parent")}


def _one_for_each(table: InputTable, found: dict[int, Meaning | None]) -> dict[int, Meaning]:
    known = [(at, meaning) for at, meaning in found.items() if meaning and meaning.name != IGNORE]
    if all(meaning.name != "max_per_machine" for _, meaning in known):
        known = [pair for pair in known if pair[1].name != "app"]  # It only says whose cap it is.
    known = _without_lone_times(table, _without_idle_choices(table, known))
    chosen: dict[tuple[str, str], tuple[int, Meaning]] = {}
    for index, meaning in sorted(known, key=lambda pair: pair[1].precedence):
        first, better = chosen.setdefault((meaning.name, meaning.entry), (index, meaning))
        if first == index:
            continue
        if meaning.tentative and not (meaning.name in _ASKED and _fills_gaps(table, index, first)):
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


def _fills_gaps(table: InputTable, index: int, of_column: int) -> bool:
    """Then some row would ask for nothing without it."""
    pairs = zip(table.cells(index), table.cells(of_column), strict=True)
    return any(re.search("[1-9]", str(own)) and other in (None, "") for own, other in pairs)


def _without_idle_choices(
    table: InputTable, known: list[tuple[int, Meaning]]
) -> list[tuple[int, Meaning]]:
    """A `shape` marks alternatives only where names repeat, and a `cost` is only theirs."""
    marks = [meaning for _, meaning in known if meaning.name == "alternative"]
    ids = [(meaning.precedence, at) for at, meaning in known if meaning.name == "id"]
    names = (
        [folded(str(cell)) for cell in table.cells(min(ids)[1]) if cell] if marks and ids else []
    )
    if len(set(names)) < len(names) or not all(meaning.tentative for meaning in marks):
        return known
    return [(at, m) for at, m in known if not (m.tentative and m.name in _OF_CHOICES)]


def _without_lone_times(
    table: InputTable, known: list[tuple[int, Meaning]]
) -> list[tuple[int, Meaning]]:
    """A header such as `estimate_hours` leaves no doubt."""
    names = {meaning.name for _, meaning in known}
    return [
        (at, meaning)
        for at, meaning in known
        if not meaning.tentative
        or names >= _ONLY_BESIDE.get(meaning.name, set())
        or (meaning.unit and column_key(table.header[at]).startswith(meaning.name))
    ]


def _notation(
    table: InputTable, meanings: dict[int, Meaning], decimal_mark: str | None
) -> Notation:
    """Tentative columns have a say in the decimal mark only where the others prove none."""
    numeric = [index for index, meaning in meanings.items() if meaning.name in NUMERIC]
    # The comma of a list of nodes is no decimal mark.
    lists = (index for index in numeric if meanings[index].name == "machine_count")
    numeric = sorted(set(numeric) - {i for i in lists if any(map(ranges_in, table.cells(i)))})
    firm = Notation.of(table, [i for i in numeric if not meanings[i].tentative], decimal_mark)
    prices = [
        price_figure(cell)
        for index, meaning in meanings.items()
        if meaning.name == "price"
        for cell in table.cells(index)
        if isinstance(cell, str)
    ]
    return firm if firm.decimal_mark else Notation.of(table, numeric, figures=prices)


def _is_readable(column: Column, kind: str, notes: Notes) -> bool:
    """For a header that may be meant for something else."""
    try:
        values = [value for value in column.values if value is not None]
    except InputError as error:
        if _decides_what_fits(column, kind):
            remedy = (
                f"if the column means something else, give {column_option(column.header, IGNORE)}"
            )
            raise InputError(f"{error}; {remedy}") from None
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


def _decides_what_fits(column: Column, kind: str) -> bool:
    """Without numbers, a `segment` may be a market's, and the machines' `nodes` their names."""
    name, cells = column.meaning.name, column.table.cells(column.index)
    if name in ("price", "segment"):
        return any(re.search(r"\d", str(cell)) for cell in cells if cell is not None)
    if name == "offers":  # They may be a seller's.
        return any(mentions_a_profile(cell) or "@" in str(cell) for cell in cells)
    if name == "split":  # It may be a data set's.
        return any(str(cell).lower() in YES | NO for cell in cells)
    if name == "count" and kind == "machines":
        return any(str(cell)[0].isdigit() for cell in cells)
    # Beside an instance's ranked jobs, one that lost its rank would come last.
    return name not in DISPENSABLE or (name == "rank" and column.is_joining)
