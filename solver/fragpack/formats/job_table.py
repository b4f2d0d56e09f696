"""An instance's jobs as rows in cores, GiB, GPUs and hours, which an import reads back."""

from collections.abc import Iterable, Sequence
from datetime import UTC, datetime
from functools import cache
from typing import TYPE_CHECKING, Any

from fragpack.formats.given_ids import given_id, typed_id
from fragpack.formats.tables.vocabulary import LENGTHS, MOMENTS
from fragpack.model import Instance, Job, Machine, RunningJob
from fragpack.model.conversion import CARD_MEMORY, Ruler
from fragpack.model.moving import as_submitted
from fragpack.model.units import GIB, HOUR, Dimension, is_date
from fragpack.model.variants import in_each_shape

if TYPE_CHECKING:
    import pandas

# A job's keys that a table takes as they are.
_PLAIN = (
    *("gpu_type", "priority", "rank", "quotas", "resources", "selector", "tolerations"),
    *("unserved_cost", "preemptible", "evict_cost", "movable", "move_cost", "withheld", "group"),
    *("same_label", "near_labels", "segment", "service", "throughput", "reclaims"),
    *("queue_place", "withheld_until"),
)
_OF_A_SHAPE = ("gpu_type", "resources", "selector")


class HumanAmounts:
    """A job's amounts under the headers of a table. One with no known unit keeps its own key."""

    def __init__(self, instance: Instance) -> None:
        self._units, self._now = instance.units, instance.now
        self._written = cache(Ruler(instance.units, "", rounds_cards=True).written)

    def of(self, job: Job, units_on_a_slot: int) -> dict[str, Any]:
        """`gpus` counts whole cards or a share of one, and `gpu_share` a share of several."""
        known = self._units
        row = {"cpus": self._written("cpu", job.cpu_units)} if known.cpu else {}
        row |= self.memory("memory", "memory", job.memory_units) if known.memory else {}
        if known.gpu:
            share = self._written("gpu", units_on_a_slot) if units_on_a_slot else 1
            row["gpus"] = share if job.gpu_count == 1 else job.gpu_count
            row |= {"gpu_share": share} if job.gpu_count > 1 and share != 1 else {}
        return row

    def of_cards(self, job: Job) -> dict[str, Any]:
        """The card memory that it takes and needs, if any."""
        row: dict[str, Any] = {}
        for name in CARD_MEMORY:
            row |= self.memory(name, "gpu_memory", size) if (size := getattr(job, name)) else {}
        return row

    def memory(self, name: str, dimension: Dimension, count: int) -> dict[str, Any]:
        if self._units.of(dimension) is None:
            return {name: count}
        if self._units.is_unnamed(dimension):
            return {name: self._written(dimension, count)}
        return {f"{name}_gib": self._written(dimension, count, GIB)}

    def time(self, name: str, time: float) -> dict[str, Any]:
        if (seconds := self._units.size("time")) is None:
            return {name: time}
        if name in MOMENTS and is_date(self._now * seconds):
            return {name: datetime.fromtimestamp(time * seconds, UTC)}
        return {f"{name}_hours": time * seconds / HOUR}


def job_frame(instance: Instance, jobs: Sequence[Job], *, running: bool) -> "pandas.DataFrame":
    """A column is left out where no job has anything in it."""
    import pandas  # Late: it is optional.

    amounts, machines = HumanAmounts(instance), {each.id: each for each in instance.machines}
    rules = {group.id: group.model_dump(exclude_defaults=True) for group in instance.groups}
    rows = []
    for job in map(as_submitted, jobs):
        host = machines[job.machine] if isinstance(job, RunningJob) else None
        row = _row(job, host, amounts, instance) | rules.get(job.group or "", {})
        rows.append({name: cell for name, cell in row.items() if name != "id"})
    leading = ["job", "submission", *(("machine", "slots") if running else ())]
    leading += ["starts"] * any("starts" in row for row in rows)
    leading += _demand(Job(id="example"), None, amounts, instance)
    columns = dict.fromkeys([*leading, *(name for row in rows for name in row)])
    return pandas.DataFrame(rows, columns=list(columns))


def _row(
    job: Job, host: Machine | None, amounts: HumanAmounts, instance: Instance
) -> dict[str, Any]:
    row: dict[str, Any] = {"job": typed_id(job), "submission": given_id(job)}
    if isinstance(job, RunningJob) and host:
        row |= {"machine": typed_id(host), "slots": list(job.slots)}
        row |= {"starts": list(job.starts)} if job.starts else {}
    if job.shapes:
        row |= _with_shapes(job, amounts, instance)
    else:
        row |= _stated(job, _PLAIN) | _demand(job, host, amounts, instance)
    for name in ("arrival", "started", "reported_start", *LENGTHS, "deadline"):
        if (time := getattr(job, name, None)) or (time == 0 and name != "duration"):
            row |= amounts.time(name, time)
    return row


def _stated(job: Job, keys: Iterable[str]) -> dict[str, Any]:
    stated = job.model_dump(include=set(keys), exclude_defaults=True, exclude_none=True)
    return stated | ({"gpu_type": "any"} if job.gpu_type == [] and "gpu_type" in stated else {})


def _with_shapes(job: Job, amounts: HumanAmounts, instance: Instance) -> dict[str, Any]:
    """Its own columns hold what its shapes agree on, and the cell `shapes` the rest."""
    wholes = in_each_shape(job)
    rows = [
        _stated(whole, _OF_A_SHAPE) | _demand(whole, None, amounts, instance) for whole in wholes
    ]
    shared = {key: cell for key, cell in rows[0].items() if all(r.get(key) == cell for r in rows)}
    shapes = [
        {key: cell for key, cell in row.items() if key not in shared}
        | ({"machine_count": whole.machine_count} if whole.machine_count > 1 else {})
        | {"cost": whole.stated_shape.cost}
        for row, whole in zip(rows, wholes, strict=True)
    ]
    return _stated(job, set(_PLAIN) - set(_OF_A_SHAPE)) | shared | {"shapes": shapes}


def _demand(
    job: Job, host: Machine | None, amounts: HumanAmounts, instance: Instance
) -> dict[str, Any]:
    units, known = job.gpu_units, instance.units
    row: dict[str, Any] = {}
    if isinstance(units, dict) and known.gpu:
        # One row cannot hold a share for each type: it has its machine's, or else the largest.
        row["gpu_type"] = [name for name in units if job.accepts(name)]
        units = job.units_on(host.gpu_type) if host else max(units.values())
    row |= amounts.of(job, units if isinstance(units, int) else 0)
    row |= {} if known.cpu else {"cpu_units": job.cpu_units}
    row |= {} if known.memory else {"memory_units": job.memory_units}
    row |= {} if known.gpu else {"gpu_units": units, "gpu_count": job.gpu_count}
    row |= {"profile": job.profile} if job.profile else {}
    return row | amounts.of_cards(job)
