"""Placing one batch on a live cluster: by a method of fragpack's, by a policy, or with moves."""

import math
from collections.abc import Callable, Iterable, Mapping
from typing import TYPE_CHECKING

import numpy as np

from fragpack.checker import Cluster
from fragpack.engine.incumbent import Incumbent
from fragpack.engine.scheduling.cluster import ClusterOverTime
from fragpack.engine.scheduling.snapshots import Snapshots
from fragpack.engine.solving.methods import ONE_PASS_METHODS, construct, improve
from fragpack.engine.solving.solve import solve_in
from fragpack.formats.validation import validate
from fragpack.model import InputError, Instance, Machine, Placement, Plan, Unplaced
from fragpack.model.moving import in_their_own_zones, on_their_own_cards
from fragpack.model.options import BASELINES, TIMED_METHODS
from fragpack.model.schedule import Step
from fragpack.model.variants import submitted_ids
from fragpack_heuristics.arrays import Ints
from fragpack_heuristics.core import State
from fragpack_heuristics.presolve import without_fixed_costs
from fragpack_heuristics.problem import Problem
from fragpack_heuristics.queueing.backfill import Backfill
from fragpack_heuristics.queueing.disciplines import DISCIPLINES, AsGiven, OldestFirst
from fragpack_heuristics.subproblem import subproblem

if TYPE_CHECKING:
    from fragpack.engine.searches.lookahead import LookAhead

Policy = Callable[[Instance, Mapping[str, Machine]], Plan | Iterable[Placement]]
"""Takes a batch on the cluster as it stands, and what is free on each machine; places jobs."""


class Placing:
    """Each way of placing a batch changes the state, and leaves out what it does not place."""

    def __init__(self, cluster: ClusterOverTime, policy: Policy | None = None) -> None:
        """The run's time or work limit holds for each batch anew."""
        self.cluster, self.run, self.policy = cluster, cluster.run, policy
        self.batches = 0
        self._snapshots = Snapshots(cluster)
        self._backfill: Backfill | None = None
        self._planned_state: State | None = None
        self._lookahead: tuple[Problem, LookAhead] | None = None

    def place(self, jobs: Ints, now: float) -> None:
        """The jobs come in the greedy rule's order."""
        self.batches += 1
        cluster, method = self.cluster, self.run.options.method
        is_closing = bool(len(cluster.lifetimes.closures))
        if self.policy is not None:
            cluster.put(self._ask(self.policy, jobs, now))
        elif (
            method in TIMED_METHODS
            or (method == "greedy" and self._serves_old(jobs, now))
            or (method in ONE_PASS_METHODS and is_closing)
        ):
            self._planner().decide(jobs, now)
        elif method in ONE_PASS_METHODS:
            cluster.greedy.place_all(jobs)
            self._planned_state = None
        elif self._serves_old(jobs, now) or is_closing:
            if len(cluster.might_start(jobs)):
                cluster.put(_as_step(self._solve(self._snapshots.instance(jobs, now), method), now))
        else:
            if method == "lookahead":
                self._look_ahead(jobs)
            else:
                self._search(jobs, now)
            if self.run.halted():  # Or the rest of the batch would count as rejected.
                cluster.greedy.place_all(jobs)

    def worth_offering(self, queue: Ints, now: float) -> Ints:
        """Jobs that cannot start are shown only to those who may keep room for them."""
        cluster = self.cluster
        keeps_room = self.run.options.method in TIMED_METHODS or self._serves_old(queue, now)
        return cluster.ready(queue if self.policy or keeps_room else cluster.might_start(queue))

    def _serves_old(self, jobs: Ints, now: float) -> bool:
        return (
            self.run.options.method not in BASELINES and self.cluster.longest_wait(jobs, now) >= 1
        )

    def defragment(self, jobs: Ints, now: float, max_moves: int) -> list[Placement]:
        """Solve the queue with running jobs free to move, and return the moves."""
        plan = self._solve(
            in_their_own_zones(on_their_own_cards(self._snapshots.instance(jobs, now, max_moves))),
            "auto",
        )
        if plan.moves:  # Without any, placing the queue would be the method's work done by another.
            self.cluster.put(_as_step(plan, now))
            self._planned_state = None
        return plan.moves

    def _planner(self) -> Backfill:
        cluster = self.cluster
        if self._backfill is None:
            method, parameters = self.run.options.method, self.run.parameters.queue
            given = cluster.problem, cluster.lifetimes, parameters
            if method in TIMED_METHODS:
                discipline = DISCIPLINES[method](*given)
            elif method in BASELINES:
                discipline = AsGiven(*given)
                discipline.rule, discipline.seed = method, self.run.options.seed
            else:
                discipline = OldestFirst(*given, cluster.patience or math.inf)
            self._backfill = Backfill(discipline, cluster.state, cluster.lifetimes, parameters)
        elif self._planned_state is not cluster.state:
            self._backfill.use(cluster.state)
        self._planned_state = cluster.state
        return self._backfill

    def _solve(self, snapshot: Instance, method: str) -> Plan:
        return solve_in(self.run.part(method=method), snapshot).plan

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
        placed = submitted_ids(batch.jobs, (row.job for row in step.placements))
        if step.evictions or not placed <= offered:
            left = [Unplaced(job=name) for name in offered - placed]
            broken = Cluster(batch, answer.model_copy(update={"unplaced": left})).violations
        else:
            broken = self._snapshots.violations(step) if placed else []
        if broken:
            raise InputError(f"{where}: {broken[0]}")
        return step

    def _look_ahead(self, jobs: Ints) -> None:
        cluster = self.cluster
        if self._lookahead is None or self._lookahead[0] is not cluster.problem:
            from fragpack.engine.searches.lookahead import LookAhead

            self._lookahead = cluster.problem, LookAhead(cluster.known, cluster.problem, self.run)
        self._lookahead[1].learn_from(cluster.jobs_so_far())
        problem, greedy = cluster.standing()[0], None
        if cluster.lifetimes.rank[jobs[0]] > cluster.evicting_rank():
            cluster.greedy.place_all(jobs)
            greedy = cluster.state.layout()
        layout = self._lookahead[1].place(problem, jobs, self.run.options.time_limit, greedy)
        cluster.adopt(layout, jobs if greedy is None else np.append(jobs, problem.running))

    def _search(self, jobs: Ints, now: float) -> None:
        cluster = self.cluster
        may_evict = cluster.lifetimes.rank[jobs[0]] > cluster.evicting_rank()
        if len(jobs) == 1 and not may_evict:
            cluster.greedy.place_all(jobs)  # For one job, no search can beat greedy.
        elif may_evict or self._costs_follow_the_clock(jobs, now):
            # Compiled afresh: a part of the problem evicts nobody, and has the costs of the start.
            plan = self._solve(self._snapshots.instance(jobs, now), self.run.options.method)
            cluster.put(_as_step(plan, now))
        else:
            run, (problem, layout) = self.run.part(), cluster.standing()
            part = subproblem(problem, layout, np.arange(problem.machine_count), jobs)
            incumbent = Incumbent(without_fixed_costs(part.problem), run)
            construct(incumbent)
            run.attempt(run.options.method, lambda: improve(incumbent))
            cluster.adopt(part.merge(incumbent.layout), jobs)

    def _costs_follow_the_clock(self, jobs: Ints, now: float) -> bool:
        has_deadline = any(self.cluster.jobs[job].deadline is not None for job in jobs.tolist())
        return has_deadline or self.cluster.longest_wait(jobs, now) > 0


def _as_step(plan: Plan, now: float) -> Step:
    evictions = [row.job for row in plan.evictions]
    return Step(time=now, placements=plan.placements, moves=plan.moves, evictions=evictions)
