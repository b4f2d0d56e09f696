"""Placing one batch of a replay: by a method of fragpack's, by a user's policy, or with moves."""

import threading
import time
from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from fragpack.engine.compiling import compile_instance
from fragpack.engine.solving.board import Board
from fragpack.engine.solving.methods import ONE_PASS_METHODS, construct, improve
from fragpack.engine.solving.plans import IllegalLayoutError
from fragpack.engine.solving.solve import solve_with
from fragpack.formats.validation import validate
from fragpack.model import InputError, Instance, Machine, Placement, Plan
from fragpack.operating.naming import with_movable_jobs
from fragpack.simulation.replay.snapshots import Snapshots, at_time
from fragpack.simulation.replay.state import State
from fragpack_heuristics.arrays import Ints, group_rows
from fragpack_heuristics.problem import Layout, Problem
from fragpack_heuristics.subproblem import subproblem

if TYPE_CHECKING:
    from fragpack.engine.searches.lookahead import LookAhead

Policy = Callable[[Instance, Mapping[str, Machine]], Plan | Iterable[Placement]]
"""Takes a batch on the cluster as it stands, and what is free on each machine; places jobs."""


class Placing:
    """Each way of placing a batch changes the state, and leaves out what it does not place."""

    def __init__(self, state: State, policy: Policy | None, stop: threading.Event) -> None:
        self.state, self.policy, self.stop = state, policy, stop
        self.batches = self.moves = 0
        self.warnings: list[str] = []
        self._snapshots = Snapshots(state)
        self._lookahead: tuple[Problem, LookAhead] | None = None

    def place(self, jobs: Ints, now: float) -> None:
        self.batches += 1
        state, method = self.state, self.state.options.method
        if self.policy is not None:
            state.put(self._ask(self.policy, jobs, now))
        elif method in ONE_PASS_METHODS or (len(jobs) == 1 and method != "lookahead"):
            state.placer.place_all(jobs)  # For one job, no search can beat greedy.
        else:
            layout = self._look_ahead(jobs) if method == "lookahead" else self._search(jobs, now)
            state.put(state.placements(layout, jobs))
            if self.stop.is_set():  # Or the rest of the batch would count as rejected.
                state.placer.place_all(jobs)

    def place_checked(self, jobs: Ints, now: float) -> None:
        """As `place`, where no plan of the whole replay will go to the checker."""
        self._snapshots.catch_up()
        self.place(jobs, now)
        rows = self.state.placements(self.state.layout, jobs)
        if rows and (broken := self._snapshots.violations(jobs, rows)):
            raise IllegalLayoutError(broken[0])

    def defragment(self, jobs: Ints, now: float, max_moves: int) -> int:
        """Solve the queue with running jobs free to move. Return how many moved."""
        state, snapshot = self.state, self._snapshots.instance(jobs, now)
        pinned = {job.id for job in with_movable_jobs(state.instance).running if not job.movable}
        running = [j.model_copy(update={"movable": j.id not in pinned}) for j in snapshot.running]
        snapshot = snapshot.model_copy(update={"running": running, "max_moves": max_moves})
        options = state.options.model_copy(update={"method": "auto"})
        plan = solve_with(snapshot, options, time.monotonic(), cancel=self.stop)
        self.warnings += plan.warnings
        # Without moves, placing the queue would be the method's work done by another.
        state.put([*plan.moves, *plan.placements] if plan.moves else [])
        self.moves += len(plan.moves)
        return len(plan.moves)

    def _ask(self, policy: Policy, jobs: Ints, now: float) -> list[Placement]:
        answer: object = policy(self._snapshots.instance(jobs, now), self._snapshots.free())
        where = f"the policy's answer to batch {self.batches}"
        if not isinstance(answer, Plan):
            if not isinstance(answer, Iterable) or isinstance(answer, Mapping | Placement):
                raise InputError(f"{where}: expected a plan or a list of placements: {answer!r}")
            answer = validate(Plan, {"placements": list(answer)}, where)
        if answer.moves:
            raise InputError(f"{where}: moves job {answer.moves[0].job!r}; a policy only places")
        if broken := self._snapshots.violations(jobs, answer.placements):
            raise InputError(f"{where}: {broken[0]}")
        return answer.placements

    def _look_ahead(self, jobs: Ints) -> Layout:
        state = self.state
        if self._lookahead is None or self._lookahead[0] is not state.problem:
            from fragpack.engine.searches.lookahead import LookAhead  # Late: Numba is slow to load.

            self._lookahead = state.problem, LookAhead(state.known, state.problem, state.options)
        return self._lookahead[1].place(state.layout.copy(), jobs, self.stop.is_set)

    def _search(self, jobs: Ints, now: float) -> Layout:
        started, state = time.monotonic(), self.state
        part = subproblem(state.problem, state.layout, np.arange(state.problem.machine_count), jobs)
        # The constant holds the cost of leaving out the jobs that have yet to come.
        problem = replace(part.problem, constant=0.0)
        if now != state.known.now and any(state.jobs[j].deadline is not None for j in part.jobs):
            problem = self._priced_at(now, problem, part.jobs)
        board = Board(problem, state.options, started=started, cancelled=self.stop.is_set)
        construct(board)
        improve(board)
        self.warnings += board.warnings
        return part.merge(board.layout)

    def _priced_at(self, now: float, problem: Problem, jobs: Ints) -> Problem:
        """Leaving a job out costs more as its deadline nears, which can split a shape."""
        state = self.state
        batch = {"jobs": [state.jobs[job] for job in jobs], "groups": state.instance.groups}
        priced = compile_instance(at_time(state.known, now).model_copy(update=batch), state.weights)
        penalty = priced.penalty[priced.shape]
        shape, first = group_rows(problem.shape, penalty)
        old = problem.shape[first]
        return replace(
            problem,
            shape=shape,
            penalty=penalty[first],
            demand=problem.demand[old],
            units=problem.units[old],
            slot_count=problem.slot_count[old],
            eligible=problem.eligible[old],
            group=problem.group[old],
        )
