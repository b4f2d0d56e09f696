"""Placing one batch on a live cluster: by a method of fragpack's, by a policy, or with moves."""

import threading
import time
from collections.abc import Callable, Iterable, Mapping
from types import SimpleNamespace
from typing import TYPE_CHECKING, cast

import numpy as np

from fragpack.checker import Cluster
from fragpack.engine.solving.clock import Clock
from fragpack.engine.solving.incumbent import Incumbent
from fragpack.engine.solving.methods import ONE_PASS_METHODS, construct, improve
from fragpack.engine.solving.solve import solve_with
from fragpack.formats.validation import validate
from fragpack.model import InputError, Instance, Machine, Placement, Plan, Unplaced
from fragpack.model.options import TIMED_METHODS
from fragpack.model.schedule import Step
from fragpack.scheduling.live import LiveCluster
from fragpack.scheduling.snapshots import Snapshots
from fragpack_heuristics.arrays import Ints
from fragpack_heuristics.core import State
from fragpack_heuristics.presolve import without_fixed_costs
from fragpack_heuristics.problem import Problem
from fragpack_heuristics.queueing.backfill import Backfill
from fragpack_heuristics.subproblem import subproblem

if TYPE_CHECKING:
    from fragpack.engine.searches.lookahead import LookAhead

Policy = Callable[[Instance, Mapping[str, Machine]], Plan | Iterable[Placement]]
"""Takes a batch on the cluster as it stands, and what is free on each machine; places jobs."""


class Placing:
    """Each way of placing a batch changes the state, and leaves out what it does not place."""

    def __init__(
        self, live: LiveCluster, policy: Policy | None, halted: Callable[[], bool]
    ) -> None:
        self.live, self.policy, self.halted = live, policy, halted
        self.batches = 0
        self.warnings: list[str] = []
        self._snapshots = Snapshots(live)
        self._backfill: Backfill | None = None
        self._planned_state: State | None = None
        self._lookahead: tuple[Problem, LookAhead] | None = None

    def place(self, jobs: Ints, now: float) -> None:
        """The jobs come in the greedy rule's order."""
        self.batches += 1
        live, method = self.live, self.live.options.method
        if self.policy is not None:
            live.put(self._ask(self.policy, jobs, now))
        elif method in TIMED_METHODS:
            self._planner().decide(jobs, now)
        elif method in ONE_PASS_METHODS:
            live.greedy.place_all(jobs)
        else:
            self._look_ahead(jobs) if method == "lookahead" else self._search(jobs, now)
            if self.halted():  # Or the rest of the batch would count as rejected.
                live.greedy.place_all(jobs)

    def worth_offering(self, queue: Ints) -> Ints:
        """Jobs that cannot start are shown only to those who may keep room for them."""
        live = self.live
        if self.policy is None and live.options.method not in TIMED_METHODS:
            queue = live.might_start(queue)
        return live.ready(queue)

    def defragment(self, jobs: Ints, now: float, max_moves: int) -> list[Placement]:
        """Solve the queue with running jobs free to move, and return the moves."""
        plan = self._solve(self._snapshots.instance(jobs, now, max_moves), "auto")
        if plan.moves:  # Without any, placing the queue would be the method's work done by another.
            self.live.put(_as_step(plan, now))
            self._planned_state = None
        return plan.moves

    def _planner(self) -> Backfill:
        live = self.live
        if self._backfill is None:
            self._backfill = Backfill(live.options.method, live.state, live.lifetimes)
        elif self._planned_state is not live.state:
            self._backfill.use(live.state)
        self._planned_state = live.state
        return self._backfill

    def _solve(self, snapshot: Instance, method: str) -> Plan:
        options = self.live.options.model_copy(update={"method": method})
        cancel = cast(threading.Event, SimpleNamespace(is_set=self.halted))
        plan = solve_with(snapshot, options, time.monotonic(), cancel=cancel)
        self.warnings += plan.warnings
        return plan

    def _ask(self, policy: Policy, jobs: Ints, now: float) -> Step:
        batch = self._snapshots.instance(jobs, now)
        answer: object = policy(batch, self._snapshots.free())
        where = f"the policy's answer to batch {self.batches}"
        if not isinstance(answer, Plan):
            if not isinstance(answer, Iterable) or isinstance(answer, Mapping | Placement):
                raise InputError(f"{where}: expected a plan or a list of placements: {answer!r}")
            answer = validate(Plan, {"placements": list(answer)}, where)
        if answer.moves:
            cause = "a policy only places and evicts"
            raise InputError(f"{where}: moves job {answer.moves[0].job!r}; {cause}")
        step, offered = _as_step(answer, now), {job.id for job in batch.jobs}
        placed = {row.job for row in step.placements}
        if step.evictions or not placed <= offered:
            left = [Unplaced(job=name) for name in offered - placed]
            broken = Cluster(batch, answer.model_copy(update={"unplaced": left})).violations
        else:
            broken = self._snapshots.violations(step) if placed else []
        if broken:
            raise InputError(f"{where}: {broken[0]}")
        return step

    def _look_ahead(self, jobs: Ints) -> None:
        live = self.live
        if self._lookahead is None or self._lookahead[0] is not live.problem:
            from fragpack.engine.searches.lookahead import LookAhead

            self._lookahead = live.problem, LookAhead(live.known, live.problem, live.options)
        problem, greedy = live.standing()[0], None
        if live.lifetimes.rank[jobs[0]] > live.evicting_rank():
            live.greedy.place_all(jobs)
            greedy = live.state.layout()
        layout = self._lookahead[1].place(problem, jobs, self.halted, greedy)
        live.adopt(layout, jobs if greedy is None else np.append(jobs, problem.running))

    def _search(self, jobs: Ints, now: float) -> None:
        started, live = time.monotonic(), self.live
        may_evict = live.lifetimes.rank[jobs[0]] > live.evicting_rank()
        if len(jobs) == 1 and not may_evict:
            live.greedy.place_all(jobs)  # For one job, no search can beat greedy.
        elif may_evict or any(live.jobs[job].deadline is not None for job in jobs.tolist()):
            # Compiled afresh: a part of the problem evicts nobody, and prices lateness as at first.
            plan = self._solve(self._snapshots.instance(jobs, now), live.options.method)
            live.put(_as_step(plan, now))
        else:
            problem, layout = live.standing()
            part = subproblem(problem, layout, np.arange(problem.machine_count), jobs)
            clock = Clock(live.options, started, self.halted)
            incumbent = Incumbent(without_fixed_costs(part.problem), clock)
            construct(incumbent)
            incumbent.attempt(live.options.method, lambda: improve(incumbent))
            self.warnings += incumbent.warnings
            live.adopt(part.merge(incumbent.layout), jobs)


def _as_step(plan: Plan, now: float) -> Step:
    evictions = [row.job for row in plan.evictions]
    return Step(time=now, placements=plan.placements, moves=plan.moves, evictions=evictions)
