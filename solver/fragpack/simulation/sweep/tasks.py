"""One run of a sweep: what it takes, carrying it out, and keeping its result on disk."""

import hashlib
import json
import pickle
import warnings
import zlib
from dataclasses import dataclass
from functools import cached_property
from importlib.metadata import version
from pathlib import Path

from fragpack.engine.run import Run
from fragpack.engine.solving.solve import solve_in
from fragpack.formats.files import StrPath, WriteError, require_writable, write_atomically
from fragpack.model import InputWarning, Instance, Plan
from fragpack.model.options import Options
from fragpack.operating.compare import stage_figure
from fragpack.operating.summary import summarize
from fragpack.simulation.replay.results import Replay, flat
from fragpack.simulation.replay.run import replay
from fragpack.simulation.replay.settings import ReplaySettings
from fragpack.simulation.sweep.results import SweepRun


@dataclass(frozen=True)
class PackedInstance:
    """An instance, made small once for the many runs that take it to another process."""

    data: bytes
    digest: str

    @classmethod
    def of(cls, instance: Instance) -> "PackedInstance":
        content = instance.model_dump_json().encode()
        return cls(zlib.compress(pickle.dumps(instance), 1), hashlib.sha256(content).hexdigest())

    def unpack(self) -> Instance:
        return pickle.loads(zlib.decompress(self.data))


@dataclass(frozen=True)
class Task:
    run: SweepRun
    """Without results yet."""
    instance: PackedInstance
    options: Options
    replay: ReplaySettings | None

    @cached_property
    def key(self) -> str:
        """Equal for two tasks only if all that decides their results is."""
        settings = [self.options.model_dump(), self.replay.model_dump() if self.replay else None]
        facts = [version("fragpack"), self.instance.digest, self.run.weights, settings]
        return hashlib.sha256(json.dumps(facts, sort_keys=True).encode()).hexdigest()[:32]

    def failed(self, error: BaseException) -> SweepRun:
        return self.run.model_copy(update={"error": f"{type(error).__name__}: {error}"})


def perform(task: Task) -> SweepRun:
    """Carry out one run. What goes wrong comes back as its `error`."""
    try:
        return _perform(task)
    except Exception as error:
        return task.failed(error)


def _perform(task: Task) -> SweepRun:
    instance, options = task.instance.unpack(), task.options
    weights = instance.weights.model_copy(update=task.run.weights)
    instance = instance.model_copy(update={"weights": weights})
    result: Plan | Replay
    if task.replay is None:
        result = solve_in(Run(options), instance).plan
        found: dict[str, object] = {"figures": _plan_figures(instance, result)}
    else:
        result = replay(instance, **options.model_dump(exclude={"gap_limit"}), **dict(task.replay))
        found = {
            "figures": _replay_figures(result),
            "samples": result.samples,
            "sizes": result.sizes,
        }
    if result.stop_reason == "interrupted":  # Ctrl-C reaches the workers of some executors.
        raise InterruptedError("the run was cut short")
    return SweepRun.model_validate(dict(task.run) | found | {"warnings": result.warnings})


def _plan_figures(instance: Instance, plan: Plan) -> dict[str, float]:
    summary = summarize(instance, plan)
    figures = {
        "allocation": summary.after.gpu_allocation or 0.0,
        "placed": summary.placed,
        "unplaced": summary.unplaced,
        "moves": summary.moves,
        "machines_in_use": summary.after.machines_used,
        "reservations": summary.reservations or None,
        **_services_met([row.unmet for row in summary.services]),
        **{stage_figure(stage): stage.value for stage in plan.stages},
        **plan.objective.model_dump(),
        **plan.model_dump(include={"lower_bound", "gap", "seconds"}),
    }
    return {name: value for name, value in figures.items() if value is not None}


def _services_met(unmet: list[float]) -> dict[str, float]:
    return {"services_met": unmet.count(0)} if unmet else {}


def _replay_figures(result: Replay) -> dict[str, float]:
    """A timed replay ends on an empty cluster, so there the peak is what tells."""
    timed = result.settings.mode == "timed"
    samples = result.samples if timed else result.samples[-1:]
    over_time = {"moves", "longest_queue", "waiting", "lateness"} if timed else set()
    return {
        "allocation": result.allocation,
        "placed": result.placed,
        "rejected": result.rejected,
        **_services_met(list(result.services.values())),
        "fragmentation": max(sample.fragmentation for sample in samples),
        "machines_in_use": max(sample.machines_in_use for sample in samples),
        **flat(result.model_dump(include=over_time, exclude_none=True)),
        **{f"rejected_{row.size.lower().replace(' ', '_')}": row.rejected for row in result.sizes},
        "seconds": result.seconds,
    }


class Store:
    """Files are named by the task's key, so a changed instance or setting finds none."""

    def __init__(self, folder: StrPath) -> None:
        self._folder = Path(folder)
        self._warned = False
        require_writable(self._folder / "run.json")

    def find(self, task: Task) -> SweepRun | None:
        try:
            run = SweepRun.model_validate_json(self._path(task).read_bytes())
        except (OSError, ValueError):  # Missing or damaged: either way it has to be run.
            return None
        if task.replay and "sizes" not in run.model_fields_set:  # It lacks part of the result.
            return None
        return run.model_copy(update={"instance": task.run.instance, "weights": task.run.weights})

    def keep(self, task: Task, run: SweepRun) -> None:
        """Failed runs are not kept, so that they are tried again."""
        if run.error is not None:
            return
        try:
            write_atomically(self._path(task), run.model_dump_json())
        except WriteError as error:
            # The run is still in the table, which an error here would lose.
            if not self._warned:
                message = f"{error}; the sweep goes on, but resuming will do such runs again"
                warnings.warn(message, InputWarning, stacklevel=2)
            self._warned = True

    def _path(self, task: Task) -> Path:
        return self._folder / f"{task.key}.json"
