"""A plan as a table: one row for each job that it evicts, moves, places or leaves out."""

from typing import TYPE_CHECKING, Any

from fragpack.formats.csv_output import csv_text
from fragpack.formats.given_ids import given_id
from fragpack.formats.job_table import HumanAmounts
from fragpack.formats.legal_plan import Destination, LegalPlan
from fragpack.model import Instance, Job, Plan, RunningJob
from fragpack.model.units import UNKNOWN

if TYPE_CHECKING:
    import pandas

COLUMNS = (
    "job",
    "action",
    "machine",
    "slots",
    "gpu_type",
    "gpu_units",
    "gpu_count",
    "cpu_units",
    "memory_units",
    "from_machine",
    "from_slots",
    "reason",
    "detail",
    "rank",
    "group",
    "quotas",
    "makes_room_for",
)


def plan_records(instance: Instance, plan: Plan) -> list[dict[str, Any]]:
    """One dictionary a job: evictions, moves in their order, placements, then unplaced jobs.

    `action` is "evict", "move", "place" or "unplaced". A key that does not apply is None.
    Where the instance has `units`, amounts are also in cores, GiB and GPUs.
    Raises `InputError` if the plan is not legal.
    """
    legal, rows = LegalPlan(instance, plan), list[dict[str, Any]]()
    for job, eviction in zip(legal.evictions, plan.evictions, strict=True):
        held = {"gpu_units": job.units_on_card(legal.machines[job.machine].card)}
        gainers = {"makes_room_for": list(eviction.makes_room_for)}
        rows.append(_row(job, "evict") | _origin(job) | held | gainers)
    for move in legal.moves:
        rows.append(_row(move.job, "move") | _spot(move) | _origin(legal.running[move.job.id]))
    rows += [_row(placement.job, "place") | _spot(placement) for placement in legal.placements]
    for unplaced in plan.unplaced:
        why = {"reason": unplaced.reason, "detail": unplaced.detail}
        rows.append(_row(legal.jobs[unplaced.job], "unplaced") | why)
    amounts = HumanAmounts(instance)
    for row in rows if instance.units != UNKNOWN else ():
        row |= _in_human_units(amounts, legal.jobs[row["job"]], row["gpu_units"])
    return rows


def _in_human_units(amounts: HumanAmounts, job: Job, gpu_units: int) -> dict[str, Any]:
    cells = {"submission": given_id(job)} | amounts.of(job, gpu_units)
    return cells | ({"gpu_share": cells.get("gpu_share")} if "gpus" in cells else {})


def _columns(instance: Instance) -> list[str]:
    if instance.units == UNKNOWN:
        return list(COLUMNS)
    return [*COLUMNS, *_in_human_units(HumanAmounts(instance), Job(id="example"), 0)]


def plan_frame(instance: Instance, plan: Plan) -> "pandas.DataFrame":
    """`plan_records` as a data frame. Needs pandas, which is installed separately."""
    import pandas  # Late: it is optional.

    return pandas.DataFrame(plan_records(instance, plan), columns=_columns(instance))


def plan_csv(instance: Instance, plan: Plan) -> str:
    """`plan_records` as CSV."""
    rows = [list(map(_cell, row.values())) for row in plan_records(instance, plan)]
    return csv_text([_columns(instance), *rows])


def _cell(value: Any) -> Any:
    """Slots are joined by spaces, which no spreadsheet misreads, and names by bars."""
    if not isinstance(value, list):
        return int(value) if isinstance(value, float) and value.is_integer() else value
    return ("|" if value and isinstance(value[0], str) else " ").join(map(str, value))


def _row(job: Job, action: str) -> dict[str, Any]:
    return dict.fromkeys(COLUMNS) | {
        "job": job.id,
        "action": action,
        "gpu_units": job.gpu_size // (job.gpu_count or 1),
        "gpu_count": job.gpu_count,
        "cpu_units": job.cpu_units,
        "memory_units": job.memory_units,
        "rank": job.rank,
        "group": job.group,
        "quotas": list(job.quotas),
    }


def _origin(job: RunningJob) -> dict[str, Any]:
    return {"from_machine": job.machine, "from_slots": list(job.slots)}


def _spot(destination: Destination) -> dict[str, Any]:
    job, machine, slots = destination
    return {
        "machine": machine.id,
        "slots": list(slots),
        "gpu_type": machine.gpu_type,
        "gpu_units": job.units_on_card(machine.card),
    }
