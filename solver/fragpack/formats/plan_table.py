"""A plan as a table: one row for each job that it evicts, moves, places or leaves out."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from fragpack.checker.choices import ChoicesMade
from fragpack.formats.catalogue_match import demands_of
from fragpack.formats.csv_output import csv_text
from fragpack.formats.given_ids import given_id, typed_id
from fragpack.formats.job_table import HumanAmounts
from fragpack.formats.legal_plan import Destination, LegalPlan
from fragpack.model import Instance, Job, Plan, RunningJob
from fragpack.model.errors import require_type
from fragpack.model.moving import as_submitted
from fragpack.model.plan import Fallback
from fragpack.model.units import UNKNOWN
from fragpack.model.variants import Variant, service_of, throughput_of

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
_OF_CHOICES = ("shape", "members", "service", "throughput")
_OF_PROFILES = ("profile", "starts", "from_starts")


def plan_records(instance: Instance, plan: Plan) -> list[dict[str, Any]]:
    """One dictionary a job: evictions, moves in their order, placements, then unplaced jobs.

    `action` is "evict", "move", "place" or "unplaced". A key that does not apply is None.
    With shapes or services there are keys for them, and last a row "short" for each service whose
    demand is not met. With profiles there are keys for them and their starts.
    Where the instance has `units`, amounts are also in cores, GiB and GPUs.
    Raises `InputError` if the plan is not legal.
    """
    require_type("instance", instance, Instance)
    require_type("plan", plan, Plan)
    legal = LegalPlan(ChoicesMade(instance, plan.placements).instance, plan)
    rows = list[dict[str, Any]]()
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
    amounts, columns = HumanAmounts(instance), _columns(instance)
    fallbacks = {fallback.job: fallback for fallback in plan.fallbacks}
    for row in rows if instance.has_choices else ():
        row |= _of_choices(legal.jobs[row["job"]], row["action"], fallbacks)
    for row in rows if instance.units != UNKNOWN else ():
        row |= _in_human_units(amounts, as_submitted(legal.jobs[row["job"]]), row)
    for short in plan.shortfalls:
        why = {"reason": short.reason, "detail": short.detail}
        rows.append({"job": short.service, "action": "short", "service": short.service} | why)
    return [{name: row.get(name) for name in columns} for row in rows]


def _of_choices(job: Job, action: str, fallbacks: Mapping[str, Fallback]) -> dict[str, Any]:
    """A job that is left out has the amounts and the members of its first shape."""
    cells: dict[str, Any] = {"service": service_of(job), "throughput": throughput_of(job) or None}
    if isinstance(job, Variant):
        cells["members"] = job.members * job.machine_count
        cells["shape"] = job.shape if action == "place" else None
        if action == "place" and (fallback := fallbacks.get(job.of.id)):
            cells |= {"reason": fallback.reason, "detail": fallback.detail}
    return cells


def _in_human_units(amounts: HumanAmounts, job: Job, row: Mapping[str, Any]) -> dict[str, Any]:
    """As a table gives them: beside card memory or a profile, `gpus` counts its cards."""
    units = job.units_on(row["gpu_type"]) if job.gpu_memory or job.profile else row["gpu_units"]
    return {"submission": given_id(job)} | amounts.of(job, units) | amounts.of_cards(job)


def _columns(instance: Instance) -> list[str]:
    demands = [*demands_of(instance), *instance.running]
    has_profiles = any(job.profile for job in demands)
    names = [*COLUMNS, *_OF_PROFILES * has_profiles, *_OF_CHOICES * instance.has_choices]
    if instance.units == UNKNOWN:
        return names
    amounts = HumanAmounts(instance)
    jobs = map(as_submitted, demands)
    names += ["submission", *amounts.of(Job(id="example"), 0)]
    cards = {name for job in jobs if job.card_memory_needed for name in amounts.of_cards(job)}
    return [*names, *["gpu_share"] * ("gpus" in names), *sorted(cards)]


def plan_frame(instance: Instance, plan: Plan) -> "pandas.DataFrame":
    """`plan_records` as a data frame. Needs pandas, which is installed separately.

    As in `running_frame`, the ids of jobs and machines are numbers if they were given as numbers.
    """
    import pandas  # Late: it is optional.

    rows = plan_records(instance, plan)
    jobs = {job.id: typed_id(job) for job in (*instance.jobs, *instance.running)}
    machines = {machine.id: typed_id(machine) for machine in instance.machines}
    for row in rows:
        gainers = row["makes_room_for"] and [jobs.get(id, id) for id in row["makes_room_for"]]
        row |= {"job": jobs.get(row["job"], row["job"]), "makes_room_for": gainers}
    frame = pandas.DataFrame(rows, columns=_columns(instance))
    has_numbers = any(isinstance(id, int) for id in machines.values())
    for name in ("machine", "from_machine") if has_numbers else ():
        # Beside blanks, pandas would make floats of them.
        frame[name] = pandas.Series([machines.get(row[name]) for row in rows], dtype=object)
    if instance.has_choices:
        frame = frame.astype({"shape": "Int64", "members": "Int64"})
    return frame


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
        "gpu_units": None if job.profile else job.gpu_size // (job.gpu_count or 1),
        "profile": job.profile,
        "gpu_count": job.gpu_count,
        "cpu_units": job.cpu_units,
        "memory_units": job.memory_units,
        "rank": job.rank,
        "group": job.group,
        "quotas": list(job.quotas),
    }


def _listed(starts: list[int] | None) -> list[int] | None:
    return list(starts) if starts else None


def _origin(job: RunningJob) -> dict[str, Any]:
    return {
        "from_machine": job.machine,
        "from_slots": list(job.slots),
        "from_starts": _listed(job.starts),
    }


def _spot(destination: Destination) -> dict[str, Any]:
    job, machine, slots, starts = destination
    return {
        "machine": machine.id,
        "slots": list(slots),
        "starts": _listed(starts),
        "gpu_type": machine.gpu_type,
        "gpu_units": job.units_on_card(machine.card),
    }
