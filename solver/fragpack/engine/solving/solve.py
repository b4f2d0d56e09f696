"""`solve`: compile, search under one deadline, check, and return the plan."""

import threading
import time
from collections.abc import Callable

import numpy as np

from fragpack.checker import Cluster
from fragpack.engine.compiling import compile_instance
from fragpack.engine.solving.clock import Clock
from fragpack.engine.solving.incumbent import Incumbent
from fragpack.engine.solving.methods import ONE_PASS_METHODS, construct, improve
from fragpack.engine.solving.plans import (
    IllegalLayoutError,
    layout_of,
    plan_and_cluster,
    with_bounds,
)
from fragpack.engine.solving.threads import watched
from fragpack.model import Instance, Plan, Progress, costs
from fragpack.model.errors import require_controls, require_type
from fragpack.model.options import (
    BASELINES,
    DEFAULT_TIME_LIMIT,
    TIMED_METHODS,
    Options,
    checked_options,
)
from fragpack.model.workload import with_workload_types
from fragpack_heuristics.core import State
from fragpack_heuristics.presolve import without_fixed_costs
from fragpack_heuristics.problem import Cost, Layout, Problem
from fragpack_heuristics.tidying import sparing_gpu_machines, tidied

MAX_HISTORY = 200
# Writing out and checking a plan takes about this many times as long as compiling its instance;
# for jobs that run already, about as long.
FINISHING_FACTOR = 2.5


def solve(
    instance: Instance,
    method: str = "auto",
    time_limit: float = DEFAULT_TIME_LIMIT,
    *,
    seed: int = 0,
    workers: int | None = None,
    gap_limit: float = 0.0,
    work_limit: float | None = None,
    future_load: float | None = None,
    start: Plan | None = None,
    on_progress: Callable[[Progress], object] | None = None,
    cancel: threading.Event | None = None,
) -> Plan:
    """Place the instance's batch, and return a plan that has passed the checker.

    Args:
        method: "auto", "greedy", "cpsat", "lookahead", or a baseline: "first-fit", "best-fit",
            "dot-product" or "random". "horizon", "easy" and "shortest-first" plan over time,
            and place the jobs that they would start now.
        time_limit: Seconds for the whole call. Greedy always finishes, however short this is.
        seed: Seeds every random choice.
        workers: Threads to search on; by default one a core, up to eight.
        gap_limit: Stop once the gap is at most this share of the total.
        work_limit: Replaces the time limit by counted work, in rough seconds on one thread.
            The same instance, seed and work limit then give the same plan.
        future_load: For "lookahead", the GPU demand still to come, as a share of the cluster's
            capacity; by default enough to fill it.
        start: A legal plan to improve on.
        on_progress: Called about ten times a second, on the caller's thread.
        cancel: Set this from any thread to get the best plan so far. Ctrl-C does the same.
    """
    started = time.monotonic()
    require_type("instance", instance, Instance)
    require_type("start", start, Plan, optional=True)
    require_controls(on_progress, cancel)
    options = checked_options(
        method=method,
        time_limit=time_limit,
        seed=seed,
        workers=workers,
        gap_limit=gap_limit,
        work_limit=work_limit,
        future_load=future_load,
    )
    return solve_with(instance, options, started, start, on_progress, cancel)


def solve_with(
    instance: Instance,
    options: Options,
    started: float,
    start: Plan | None = None,
    on_progress: Callable[[Progress], object] | None = None,
    cancel: threading.Event | None = None,
) -> Plan:
    """As `solve`, with the time limit counted from `started` on the monotonic clock."""
    return solve_and_check(instance, options, started, start, on_progress, cancel)[0]


def solve_and_check(
    instance: Instance,
    options: Options,
    started: float,
    start: Plan | None = None,
    on_progress: Callable[[Progress], object] | None = None,
    cancel: threading.Event | None = None,
) -> tuple[Plan, Cluster]:
    """As `solve_with`, with the checker's cluster too, which is costly to work out again."""
    clock = Clock(options, started, (cancel or threading.Event()).is_set)
    solver = _Solver(instance, clock, start)

    def report() -> None:
        if on_progress is not None and solver.incumbent is not None:
            on_progress(solver.incumbent.progress())

    return watched(solver.run, clock, report)


class _Solver:
    def __init__(self, instance: Instance, clock: Clock, start: Plan | None) -> None:
        self._instance, self._clock, self._start = instance, clock, start
        self._weights: dict[str, float] = {}
        self.incumbent: Incumbent | None = None

    def run(self) -> tuple[Plan, Cluster]:
        clock, method = self._clock, self._clock.options.method
        compiling_from = time.thread_time()
        instance = self._instance = with_workload_types(self._instance)
        self._weights = costs.resolve_weights(instance)
        problem = compile_instance(instance, self._weights)
        waiting = len(instance.jobs) / max(len(instance.jobs) + len(instance.running), 1)
        factor = 1 + (FINISHING_FACTOR - 1) * waiting
        clock.reserve = factor * (time.thread_time() - compiling_from)
        if method not in ONE_PASS_METHODS:
            problem = without_fixed_costs(problem)
        incumbent = self.incumbent = Incumbent(problem, clock)
        if method in TIMED_METHODS:
            return self._plan_over_time(incumbent)
        start = None if self._start is None else layout_of(instance, problem, self._start)
        construct(incumbent, start)
        if method == "lookahead" and not clock.halted():
            from fragpack.engine.searches.lookahead import look_ahead  # Late: see `improve`.

            succeeded = incumbent.attempt(method, lambda: look_ahead(instance, incumbent))
        else:
            succeeded = incumbent.attempt(method, lambda: improve(incumbent))
        one_pass = method in ONE_PASS_METHODS and not clock.halted()
        stop_reason = "finished" if one_pass else incumbent.stop_reason() or "finished"
        if (incumbent.warnings or not succeeded) and stop_reason == "finished":
            stop_reason = "failed"
        return self._best_plan(incumbent, stop_reason)

    def _plan_over_time(self, incumbent: Incumbent) -> tuple[Plan, Cluster]:
        from fragpack.engine.searches.horizon import start_now, with_reservations

        kept = start_now(self._instance, self._weights, incumbent)
        if self._start is not None:
            incumbent.offer(layout_of(self._instance, incumbent.problem, self._start), "start")
        ending = "failed" if incumbent.warnings else "finished"
        halted = self._clock.halted() and self._clock.stop_reason()
        plan, cluster = self._best_plan(incumbent, halted or ending)
        return with_reservations(plan, kept), cluster

    def _best_plan(self, incumbent: Incumbent, stop_reason: str) -> tuple[Plan, Cluster]:
        """The best solution that the checker accepts. The first changes nothing, so one does."""
        for solution in reversed(incumbent.solutions):
            try:
                layout = self._finished(incumbent.problem, solution.layout)
                plan, cluster = plan_and_cluster(
                    self._instance,
                    incumbent.problem,
                    layout,
                    self._weights,
                    found_by=solution.found_by,
                )
                break
            except IllegalLayoutError as error:
                incumbent.warn(f"the checker refused the plan of {solution.found_by}: {error}")
                stop_reason = "failed"
        cost = (
            solution.cost if layout is solution.layout else State(incumbent.problem, layout).cost()
        )
        warned = len(incumbent.warnings)
        plan = _with_proofs(plan, cost, incumbent)
        if len(incumbent.warnings) > warned:
            stop_reason = "failed"
        last = Progress(
            seconds=self._clock.elapsed(),
            total=plan.objective.total,
            lower_bound=plan.lower_bound,
            found_by=plan.found_by,
        )
        steps = incumbent.history
        if stop_reason == "failed":
            steps = [step for step in steps if step.total >= last.total - 1e-9 * abs(last.total)]
        outcome = {
            "stop_reason": stop_reason,
            "seconds": last.seconds,
            "history": [*steps[:: len(steps) // MAX_HISTORY + 1], last],
            "warnings": incumbent.warnings,
        }
        return plan.model_copy(update=outcome), cluster

    def _finished(self, problem: Problem, layout: Layout) -> Layout:
        layout = tidied(problem, layout)
        if self._clock.options.method in (*BASELINES, *TIMED_METHODS, "lookahead"):
            return layout
        has_gpus = np.array([any(machine.gpu_slots) for machine in self._instance.machines], bool)
        return sparing_gpu_machines(problem, layout, has_gpus)


def _with_proofs(plan: Plan, cost: Cost, incumbent: Incumbent) -> Plan:
    """A bound above the checked plan is refuted by it, and dropped."""
    bounds = incumbent.bounds_for(cost)
    stated = [b if b is None else incumbent.in_plan_units(at, b) for at, b in enumerate(bounds)]
    for level, (value, bound) in enumerate(zip(cost.levels, bounds, strict=True)):
        if bound is not None and bound > value * (1 + 1e-9) + incumbent.tolerance(level, value):
            incumbent.warn(f"dropped the bound {stated[level]:.10g}: it is above a checked plan")
            stated[level] = bounds[level] = None
    return with_bounds(plan, stated, optimal=incumbent.closed_levels(cost, bounds) == len(bounds))
