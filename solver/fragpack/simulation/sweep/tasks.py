"""One run of a sweep: what it takes, and carrying it out wherever an executor puts it."""

import hashlib
import json
import pickle
import zlib
from dataclasses import dataclass
from functools import cached_property
from importlib.metadata import version

from fragpack.engine import run as engine
from fragpack.engine.solving.solve import solve_in
from fragpack.model import Instance, Plan
from fragpack.model.options import Options
from fragpack.operating.compare import stage_figure
from fragpack.operating.summary import summarize
from fragpack.simulation.replay.results import Replay, flat
from fragpack.simulation.replay.run import replay
from fragpack.simulation.replay.settings import ReplaySettings
from fragpack.simulation.sweep.results import Run


@dataclass(frozen=True)
class Packed:
    """An instance, made small once for the many runs that take it to another process."""

    data: bytes
    digest: str

    @classmethod
    def of(cls, instance: Instance) -> "Packed":
        content = instance.model_dump_json().encode()
        return cls(zlib.compress(pickle.dumps(instance), 1), hashlib.sha256(content).hexdigest())

    def unpack(self) -> Instance:
        return pickle.loads(zlib.decompress(self.data))


@dataclass(frozen=True)
class Task:
    run: Run
    """Without results yet."""
    instance: Packed
    options: Options
    replay: ReplaySettings | None

    @cached_property
    def key(self) -> str:
        """Equal for two tasks only if all that decides their results is."""
        settings = [self.options.model_dump(), self.replay and self.replay.model_dump()]
        facts = [version("fragpack"), self.instance.digest, self.run.weights, settings]
        return hashlib.sha256(json.dumps(facts, sort_keys=True).encode()).hexdigest()[:32]

    def failed(self, error: BaseException) -> Run:
        return self.run.model_copy(update={"error": f"{type(error).__name__}: {error}"})


def perform(task: Task) -> Run:
    """Carry out one run. What goes wrong comes back as its `error`."""
    try:
        return _perform(task)
    except Exception as error:
        return task.failed(error)


def _perform(task: Task) -> Run:
    instance, options = task.instance.unpack(), task.options
    weights = instance.weights.model_copy(update=task.run.weights)
    instance = instance.model_copy(update={"weights": weights})
    result: Plan | Replay
    if task.replay is None:
        result = solve_in(engine.Run(options), instance).plan
        figures, samples = _plan_figures(instance, result), []
    else:
        result = replay(instance, **options.model_dump(exclude={"gap_limit"}), **dict(task.replay))
        figures, samples = _replay_figures(result), result.samples
    if result.stop_reason == "interrupted":  # Ctrl-C reaches the workers of some executors.
        raise InterruptedError("the run was cut short")
    found = {"figures": figures, "samples": samples, "warnings": result.warnings}
    return Run.model_validate(dict(task.run) | found)


def _plan_figures(instance: Instance, plan: Plan) -> dict[str, float]:
    summary = summarize(instance, plan)
    figures = {
        "allocation": summary.after.gpu_allocation or 0.0,
        "placed": summary.placed,
        "unplaced": summary.unplaced,
        "moves": summary.moves,
        "machines_in_use": summary.after.machines_used,
        **{stage_figure(stage): stage.value for stage in plan.stages},
        **plan.objective.model_dump(),
        **plan.model_dump(include={"lower_bound", "gap", "seconds"}),
    }
    return {name: value for name, value in figures.items() if value is not None}


def _replay_figures(result: Replay) -> dict[str, float]:
    """A timed replay ends on an empty cluster, so there the peak is what tells."""
    samples = result.samples if result.plan is None else result.samples[-1:]
    timed = {"moves", "longest_queue", "waiting", "lateness"} if result.plan is None else set()
    return {
        "allocation": result.allocation,
        "placed": result.placed,
        "rejected": result.rejected,
        "fragmentation": max(sample.fragmentation for sample in samples),
        "machines_in_use": max(sample.machines_in_use for sample in samples),
        **flat(result.model_dump(include=timed, exclude_none=True)),
        **{f"rejected_{row.size.lower().replace(' ', '_')}": row.rejected for row in result.sizes},
        "seconds": result.seconds,
    }
