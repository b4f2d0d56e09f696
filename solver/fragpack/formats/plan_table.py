"""A plan as a table: one row for each job that it evicts, moves, places or leaves out."""

from typing import TYPE_CHECKING, Any

from fragpack.formats.csv_output import csv_text
from fragpack.model import InputError, Instance, Job, Machine, Placement, Plan, RunningJob
from fragpack.model.errors import require_type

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
    """
    require_type("instance", instance, Instance)
    require_type("plan", plan, Plan)
    machines = {machine.id: machine for machine in instance.machines}
    jobs = {job.id: job for job in instance.jobs}
    running = {job.id: job for job in instance.running}
    rows = []
    for eviction in plan.evictions:
        job = _known(running, eviction.job, "running job")
        held = {"gpu_units": job.units_on(machines[job.machine].gpu_type)}
        gainers = {"makes_room_for": list(eviction.makes_room_for)}
        rows.append(_row(job, "evict") | _origin(job) | held | gainers)
    for move in plan.moves:
        job = _known(running, move.job, "running job")
        rows.append(_row(job, "move") | _spot(job, move, machines) | _origin(job))
    for placement in plan.placements:
        job = _known(jobs, placement.job, "job")
        rows.append(_row(job, "place") | _spot(job, placement, machines))
    for unplaced in plan.unplaced:
        why = {"reason": unplaced.reason, "detail": unplaced.detail}
        rows.append(_row(_known(jobs, unplaced.job, "job"), "unplaced") | why)
    return rows


def plan_frame(instance: Instance, plan: Plan) -> "pandas.DataFrame":
    """`plan_records` as a data frame. Needs pandas, which is installed separately."""
    import pandas  # Late: it is optional.

    return pandas.DataFrame(plan_records(instance, plan), columns=list(COLUMNS))


def plan_csv(instance: Instance, plan: Plan) -> str:
    """`plan_records` as CSV."""
    rows = [list(map(_cell, row.values())) for row in plan_records(instance, plan)]
    return csv_text([COLUMNS, *rows])


def _cell(value: Any) -> Any:
    """Spaces part slots, which no spreadsheet reinterprets. Names may hold spaces, so bars do."""
    if not isinstance(value, list):
        return value
    return ("|" if value and isinstance(value[0], str) else " ").join(map(str, value))


def _known(records: dict[str, Any], name: str, what: str) -> Any:
    if name not in records:
        raise InputError(f"the plan has the {what} {name!r}, which the instance does not")
    return records[name]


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


def _spot(job: Job, spot: Placement, machines: dict[str, Machine]) -> dict[str, Any]:
    gpu_type = _known(machines, spot.machine, "machine").gpu_type
    return {
        "machine": spot.machine,
        "slots": list(spot.slots),
        "gpu_type": gpu_type,
        "gpu_units": job.units_on(gpu_type),
    }
