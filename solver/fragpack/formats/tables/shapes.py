"""Joining the rows of a job or a service into one record with shapes."""

from collections.abc import Sequence
from typing import Any

from fragpack.formats.tables.reading import Reading, RowEntry
from fragpack.formats.tables.records import TableJob
from fragpack.model import Shape

_KEYS = [name for name in Shape.model_fields if name != "cost"]
# A service cannot have these itself, even where its shapes agree.
_NEVER_SHARED = ("machine_count", "throughput")


def join_shapes(reading: Reading[TableJob]) -> str | None:
    """Once the amounts are settled. Return a line for the account."""
    is_service = reading.kind == "services"
    sizes = []
    for entries in reading.keep_first_rows():
        if is_service or len(entries) > 1 or entries[0].shape_cost:
            _give_shapes(entries, is_ranked=not is_service)
            sizes.append(len(entries))
    if not sizes:
        return None
    return f"shapes: {sum(sizes):,}, of {len(sizes):,} of the {reading.kind}"


def _give_shapes(entries: Sequence[RowEntry[TableJob]], *, is_ranked: bool) -> None:
    """What all shapes agree on stays with the first row's record."""
    owner, costs = entries[0].record, [entry.shape_cost for entry in entries]
    if is_ranked and all(cost is None for cost in costs):
        costs = list(range(len(entries)))
    shapes: list[dict[str, Any]] = [{"cost": cost} if cost else {} for cost in costs]
    for key in _KEYS:
        values = [getattr(entry.record, key) for entry in entries]
        if key in _NEVER_SHARED or any(value != values[0] for value in values):
            setattr(owner, key, 0 if key == "cpu_units" else None)
            for shape, value in zip(shapes, values, strict=True):
                shape |= {} if value is None else {key: value}
    owner.joined_shapes = shapes
    owner.origin = next(filter(None, (entry.record.origin for entry in entries)), None)
