"""Plans side by side."""

from collections.abc import Sequence

from fragpack.operating.compare import Standing
from fragpack.report.content.blocks import Listing
from fragpack.report.content.plans import stage_name
from fragpack.report.formatting import amount, number, percent

_MAX_STAGES = 4


def standings_listing(rows: Sequence[Standing], title: str, winners: Sequence[str]) -> Listing:
    """`title` heads the column of the plans' names."""
    columns = {
        title: [row.method for row in rows],
        "Placed": [number(row.placed) for row in rows],
    }
    if rows[0].gpu_allocation is not None:
        columns["GPUs served"] = [amount(row.gpus_served) for row in rows]
        columns["Stranded"] = [amount(row.gpus_stranded) for row in rows]
    columns["Machines"] = [number(row.machines_used) for row in rows]
    if rows[0].price is not None:
        columns["Price"] = [amount(row.price or 0) for row in rows]
    if any(row.evictions for row in rows):
        columns["Evicted"] = [number(row.evictions) for row in rows]
    if any(row.moves for row in rows):
        columns["Moves"] = [number(row.moves) for row in rows]
    stages = list(zip(*(row.stages for row in rows), strict=True))
    note = ""
    if len(stages) > _MAX_STAGES:
        note = f"Of {len(stages):,} stages, only the first in which the plans differ are shown."
        stages = [each for each in stages if len({stage.value for stage in each}) > 1]
    for each in stages[:_MAX_STAGES]:
        columns[stage_name(each[0]).capitalize()] = [number(stage.value) for stage in each]
    columns["Total"] = [number(row.total) for row in rows]
    columns["Gap"] = [percent(row.gap, 2) for row in rows]
    columns["Time"] = [f"{row.seconds:,.1f} s" for row in rows]
    best = [at for at, row in enumerate(rows) if row.method in winners]
    return Listing.of_columns(columns, best=best, note=note)
