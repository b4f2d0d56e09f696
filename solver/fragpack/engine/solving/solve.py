"""`solve`: compile, search under one deadline, check, and return the plan."""

import threading
import time
from collections.abc import Callable

import numpy as np

from fragpack.checker import Cluster
from fragpack.engine.compiling import compile_instance, expanded
from fragpack.engine.compiling.held_room import keeping
from fragpack.engine.incumbent import Incumbent
from fragpack.engine.plans import (
    CheckedPlan,
    IllegalLayoutError,
    checked_plan,
    layout_of,
    with_bounds,
)
from fragpack.engine.run import Run
from fragpack.engine.searches.horizon import start_now, with_reserved_reasons
from fragpack.engine.searches.old_jobs import reservations_of
from fragpack.engine.solving.methods import ONE_PASS_METHODS, construct, improve
from fragpack.model import Instance, Plan, Progress, Reservation
from fragpack.model.ageing import patience_of, with_patience
from fragpack.model.default_weights import resolve_weights
from fragpack.model.errors import require_controls, require_type
from fragpack.model.options import (
    BASELINES,
    DEFAULT_TIME_LIMIT,
    TIMED_METHODS,
    checked_options,
)
from fragpack.model.workload import with_workload_types
from fragpack_heuristics.core import State
from fragpack_heuristics.presolve import without_fixed_costs
from fragpack_heuristics.problem import Cost, Layout, Problem
from fragpack_heuristics.tidying import sparing_gpu_machines, tidied

MAX_HISTORY = 200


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
            "dot-product" or "random". "horizon", "easy", "slurm" and "shortest-first" plan over
            time, and place the jobs that they would start now.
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
    options.warn_if_ignored()
    return solve_in(Run(options, cancel, started=started), instance, start, on_progress).plan


def solve_in(
    run: Run,
    instance: Instance,
    start: Plan | None = None,
    on_progress: Callable[[Progress], object] | None = None,
) -> CheckedPlan:
    """As `solve`, within a run that the caller has started."""
    solver = _Solver(run, instance, start)

    def report() -> None:
        if on_progress is not None and solver.incumbent is not None:
            on_progress(solver.incumbent.progress())

    return run.watch(solver.solve, report)


class _Solver:
    def __init__(self, run: Run, instance: Instance, start: Plan | None) -> None:
        self._run, self._instance, self._start = run, instance, start
        self._weights: dict[str, float] = {}
        self._reservations: list[Reservation] = []
        self._plain: Problem
        """Without the reservations' rules, for the plan and its reasons."""
        self.incumbent: Incumbent | None = None

    def solve(self) -> CheckedPlan:
        run, method = self._run, self._run.options.method
        with run.preparing(self._finishing_factor()):
            self._instance = with_patience(with_workload_types(self._instance))
            self._weights = resolve_weights(self._instance)
            self._instance = expanded(self._instance)
            problem = self._plain = compile_instance(self._instance, self._weights)
        if method not in BASELINES:
            self._reservations = reservations_of(self._instance, self._weights)
        instance = keeping(self._instance, self._reservations)
        if self._reservations:
            with run.preparing(1.0):  # The plan's reasons compile it once more.
                problem = compile_instance(instance, self._weights)
        if method not in ONE_PASS_METHODS:
            problem = without_fixed_costs(problem)
        incumbent = self.incumbent = Incumbent(problem, run)
        start = self._starting_layout(problem)
        if method in TIMED_METHODS:
            kept = start_now(instance, self._weights, incumbent)
            if start is not None:
                incumbent.offer(start, "start")
            plan, cluster = self._best_plan(incumbent)
            return CheckedPlan(with_reserved_reasons(plan, kept), cluster)
        construct(incumbent, start)
        if method == "lookahead":
            from fragpack.engine.searches.lookahead import look_ahead  # Late: see `improve`.

            run.attempt(method, lambda: look_ahead(instance, incumbent))
        else:
            run.attempt(method, lambda: improve(incumbent))
        return self._best_plan(incumbent)

    def _starting_layout(self, problem: Problem) -> Layout | None:
        """A legal plan may still break a rule that it did not have to keep. It is then no start."""
        if (start := self._start) is None:
            return None
        Cluster(self._instance, start).require_legal()
        if self._run.options.method == "lookahead":
            self._run.warn("lookahead does not improve on a starting plan: it plans afresh")
        rules = {"reservations": self._reservations, "all_arrived": False}
        under_rules = start.model_copy(update=rules | {"patience": patience_of(self._instance)})
        if broken := Cluster(self._instance, under_rules).violations:
            self._run.warn(f"the starting plan is not used: {broken[0]}")
            return None
        return layout_of(self._instance, problem, start)

    def _finishing_factor(self) -> float:
        waiting, running = len(self._instance.jobs), len(self._instance.running)
        factors = self._run.parameters.finishing
        weighted = waiting * factors.waiting_jobs + running * factors.running_jobs
        return weighted / max(waiting + running, 1)

    def _stop_reason(self, incumbent: Incumbent) -> str:
        run = self._run
        has_no_limit = run.options.method in ONE_PASS_METHODS and not run.halted()
        reason = None if has_no_limit else incumbent.stop_reason()
        return reason or ("failed" if run.warnings else "finished")

    def _best_plan(self, incumbent: Incumbent) -> CheckedPlan:
        """The best solution that the checker accepts. The first changes nothing, so one does."""
        run, problem = self._run, incumbent.problem
        stop_reason, warned = self._stop_reason(incumbent), len(run.warnings)
        plain = self._plain if self._reservations else problem
        for solution in reversed(incumbent.solutions):
            try:
                layout = self._finished(problem, solution.layout)
                plan, cluster = checked_plan(
                    self._instance,
                    plain,
                    layout,
                    self._weights,
                    self._reservations,
                    found_by=solution.found_by,
                )
                break
            except IllegalLayoutError as error:
                run.fault(f"the checker refused the plan of {solution.found_by}: {error}")
        cost = solution.cost if layout is solution.layout else State(problem, layout).cost()
        plan = _with_proofs(plan, cost, incumbent)
        if len(run.warnings) > warned:
            stop_reason = "failed"
        last = Progress(
            seconds=run.elapsed(),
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
            "warnings": list(run.warnings),
        }
        return CheckedPlan(plan.model_copy(update=outcome), cluster)

    def _finished(self, problem: Problem, layout: Layout) -> Layout:
        layout = tidied(problem, layout)
        if self._run.options.method in (*BASELINES, *TIMED_METHODS, "lookahead"):
            return layout
        has_gpus = np.array([any(machine.gpu_slots) for machine in self._instance.machines], bool)
        return sparing_gpu_machines(problem, layout, has_gpus)


def _with_proofs(plan: Plan, cost: Cost, incumbent: Incumbent) -> Plan:
    """A bound above the checked plan is refuted by it, and dropped."""
    bounds = incumbent.bounds_for(cost)
    stated = [b if b is None else incumbent.in_plan_units(at, b) for at, b in enumerate(bounds)]
    for level, (value, bound) in enumerate(zip(cost.levels, bounds, strict=True)):
        if bound is not None and bound > value * (1 + 1e-9) + incumbent.tolerance(level, value):
            incumbent.run.fault(
                f"dropped the bound {stated[level]:.10g}: it is above a checked plan"
            )
            stated[level] = bounds[level] = None
    for at, stage in enumerate(plan.stages):
        if stage.free_evictions is not None:
            del stated[at + 1]  # The count is a level of the search, but has no bound in a plan.
    return with_bounds(plan, stated, optimal=incumbent.closed_levels(cost, bounds) == len(bounds))
