"""A job's total of GPUs or of GPU memory, split evenly to suit each kind of machine."""

import math
from collections.abc import Sequence
from fractions import Fraction

from fragpack.formats.notes import Notes
from fragpack.formats.tables.alternatives import Cells
from fragpack.formats.tables.columns import Column
from fragpack.formats.tables.hosts import RULES, Hosts, Size, comparable
from fragpack.formats.tables.scopes import as_in, fewest_parts, sizes_for_row
from fragpack.formats.tables.vocabulary import EACH, PER_CARD
from fragpack.model import InputError
from fragpack.model.fields import MAX_MACHINES, MAX_SHAPES

# A row with one of these says itself how it is laid out.
_LAYOUTS = ("machine_count", "workers", "gpu_share", "gpu_units", "gres", "profile")
# A job over several machines is a group of its own, and so can have none of these.
_OF_A_GROUP = ("gang", "group", "max_per_machine", "min_placed", "spread", "apart_labels")


def splits_of(
    columns: Sequence[Column], hosts: Hosts, notes: Notes, *, by_default: bool
) -> dict[int, list[Cells]]:
    """By row, the cells of each of its shapes, with the fewest cards and machines first."""
    by_name = {column.meaning.name: column for column in columns}
    if not columns or not (by_default or "split" in by_name):
        return {}
    table, splits = columns[0].table, {}
    unsplit, uneven = [], []
    for row in range(len(table.rows)):
        cells = {name: c.values[row] for name, c in by_name.items() if c.values[row] is not None}
        if not cells.get("split", by_default):
            continue
        if obstacle := _obstacle(cells, by_name):
            if "split" in cells:
                raise InputError(
                    f"{table.place(row, by_name['split'].index)}: only a total of GPUs or of GPU "
                    f"memory can be split, but the row has {obstacle.header!r}"
                )
            continue
        gpus = cells.get("gpus")
        if not (cells.get("gpu_memory") if gpus is None else gpus > 1 and gpus.denominator == 1):
            continue
        # A total of memory rules out no card.
        rules = [c for c in columns if c.meaning.name in RULES]
        rules = [c for c in rules if gpus or c is not by_name["gpu_memory"]]
        totals: Size = {
            name: cells[name]
            for name in ("cpus", "memory")
            if name in cells and by_name[name].meaning.scope != EACH
        }
        if layouts := _layouts(cells, totals, sizes_for_row(rules, hosts, row, takes_gpus=True)):
            splits[row] = [_cells_of(*layout, cells, totals) for layout in layouts]
            uneven += [row] * any(gpus and count * cards != gpus for count, cards in layouts)
        else:
            unsplit.append(row)
    for rows, remark in (
        (unsplit, "no kind of machine is known to hold a part of the job, so it is not split"),
        (uneven, "the GPUs do not divide evenly, so each share is rounded up"),
    ):
        if rows:
            notes.warn(f"{table.place(rows[0])}: {remark}{as_in(len(rows) - 1)}")
    return splits


def _obstacle(cells: Cells, by_name: dict[str, Column]) -> Column | None:
    """The column which shows that the row's amounts are no totals."""
    for name in cells:
        scope = by_name[name].meaning.scope
        is_for_each = name in ("gpus", "gpu_memory") and scope == EACH
        is_of_one_card = name == "gpu_memory" and scope == PER_CARD and "gpus" not in cells
        if name in _LAYOUTS or is_for_each or is_of_one_card:
            return by_name[name]
    return None


def _layouts(cells: Cells, totals: Size, sizes: list[Size]) -> list[tuple[int, int]]:
    """Each as a number of machines, and the cards on each."""
    most_machines = 1 if any(map(cells.get, _OF_A_GROUP)) else MAX_MACHINES
    layouts = set()
    for size in sizes:
        cards = int(cells.get("gpus") or _cards_for(cells["gpu_memory"], size.get("gpu_memory")))
        # The CPU and memory that go with the cards may fill a machine before its cards do.
        beside = (cards * size[n] / total for n, total in totals.items() if total and n in size)
        if cards and (most := int(min([size.get("gpus", 0), *beside]))):
            count = fewest_parts(cards, most) if "gpus" in cells else math.ceil(cards / most)
            layouts.add((count, math.ceil(cards / count)))
    usable = (layout for layout in layouts if layout[0] <= most_machines)
    return sorted(usable, key=lambda layout: (math.prod(layout), layout[0]))[:MAX_SHAPES]


def _cards_for(memory: Fraction, card: Fraction | None) -> int:
    if not card:
        return 0
    cards = max(memory // card, 1)
    return cards if comparable(memory / cards) <= card else cards + 1


def _cells_of(machines: int, cards: int, cells: Cells, totals: Size) -> Cells:
    shape: Cells = {name: total / machines for name, total in totals.items()}
    if "gpus" not in cells:
        shape["gpu_memory"] = cells["gpu_memory"] / (machines * cards)
    return shape | {"gpus": Fraction(cards)} | ({"machine_count": machines} if machines > 1 else {})
