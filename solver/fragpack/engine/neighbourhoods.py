"""Improving a layout of any size by solving the exact model on a few machines at a time."""

from typing import Any

import numpy as np

from fragpack.engine.exact.model_size import model_size
from fragpack.engine.searches.regions import draw, offer_part, waste
from fragpack.engine.solving.board import Board
from fragpack_heuristics.arrays import NONE, Bools, Ints
from fragpack_heuristics.groups import open_machines
from fragpack_heuristics.problem import Layout
from fragpack_heuristics.subproblem import Subproblem, subproblem

SECONDS_PER_STEP = 0.4
MAX_MODEL_SIZE = 10_000
FIRST_SIZE, MIN_SIZE = 3.0, 2.0
GROWTH, SHRINKAGE = 1.05, 0.8
PLACED_PER_MACHINE, UNPLACED_PER_MACHINE = 16, 3
# Picking, cutting out and merging, in rough seconds for each job and machine of the whole problem.
WORK_PER_ITEM = 5e-7
# Within one step's time these cost more than they save.
QUICK_SEARCH: dict[str, Any] = {"cp_model_presolve": False, "cut_level": 0}


class Neighbourhoods:
    """Each step reopens the batch's jobs on some machines, together with some unplaced jobs."""

    def __init__(self, board: Board, seed: int) -> None:
        self._board, self._problem = board, board.problem
        self._rng = np.random.default_rng(seed)
        self._group = self._problem.group[self._problem.shape]
        self._of_batch = self._problem.home == NONE
        self.size = FIRST_SIZE
        """Machines a step: more after one that finishes, fewer after one that times out in vain."""

    def step(self) -> bool:
        """Solve one neighbourhood, on one thread. Return whether the board's layout improved."""
        from fragpack.engine.exact.direct.formulation import Formulation  # Late: it loads pandas.

        board, problem = self._board, self._problem
        deadline = board.now() + SECONDS_PER_STEP
        board.charge(WORK_PER_ITEM * (1000 + len(problem.shape) + problem.machine_count))
        if not problem.machine_count or not len(problem.batch):
            return False
        part = self._pick(board.layout)
        found: list[Layout] = []
        finished = model_size(part.problem) <= MAX_MODEL_SIZE and Formulation(part.problem).solve(
            board, part.start, deadline, 1, found.append, **QUICK_SEARCH
        )
        improved = bool(found) and offer_part(board, part, found[-1], "cpsat-neighbourhood")
        if finished:
            self.size = min(self.size * GROWTH, max(MIN_SIZE, problem.machine_count))
        elif not improved:
            self.size = max(self.size * SHRINKAGE, MIN_SIZE)
        return improved

    def _pick(self, layout: Layout) -> Subproblem:
        """Half of the steps make room for one unplaced job; the others only look at waste."""
        problem, count = self._problem, round(self.size)
        wasted = waste(problem, layout)
        unplaced = np.flatnonzero(layout.machine == NONE)
        penalty = problem.penalty[problem.shape]
        wanted = draw(self._rng, unplaced, penalty[unplaced], int(self._rng.random() < 0.5))
        machines = np.zeros(0, np.int64)
        for job in wanted.tolist():
            hosts = self._hosts_for(job, layout)
            gang = len(self._with_gangs(wanted, unplaced))
            machines = draw(
                self._rng, hosts, wasted[hosts], min(count, max(gang, (count + 1) // 2))
            )
        others = np.setdiff1d(np.arange(problem.machine_count), machines)
        machines = np.append(
            machines, draw(self._rng, others, wasted[others], count - len(machines))
        )

        placed = np.flatnonzero(np.isin(layout.machine, machines) & self._of_batch)
        placed = self._rng.permutation(placed)[: round(PLACED_PER_MACHINE * self.size)]
        hopeful = unplaced[self._fit_somewhere(machines)[problem.shape[unplaced]]]
        drawn = draw(self._rng, hopeful, penalty[hopeful], round(UNPLACED_PER_MACHINE * self.size))
        admitted = self._with_gangs(np.append(wanted, drawn), unplaced)
        return subproblem(problem, layout, np.sort(machines), np.union1d(placed, admitted))

    def _hosts_for(self, job: int, layout: Layout) -> Ints:
        """The machines that could take the job if emptied; for a group, those of one domain."""
        problem, everywhere = self._problem, np.arange(self._problem.machine_count)
        hosts = everywhere[
            problem.fits(problem.shape[job], everywhere, problem.free, problem.slots)
        ]
        if (group := self._group[job]) == NONE:
            return hosts
        rule = problem.groups[group]
        hosts = hosts[
            open_machines(rule, layout.machine[self._group == group], len(everywhere))[hosts]
        ]
        if rule.domain is None or not len(hosts):
            return hosts
        return hosts[rule.domain[hosts] == rule.domain[self._rng.choice(hosts)]]

    def _fit_somewhere(self, machines: Ints) -> Bools:
        """Per shape, whether one of the machines admits it and has the resources, when emptied."""
        problem = self._problem
        enough = (problem.demand[:, None] <= problem.free[machines]).all(2)
        return (enough & problem.eligible[:, problem.profile[machines]]).sum(1) > 0

    def _with_gangs(self, jobs: Ints, unplaced: Ints) -> Ints:
        """These jobs, and the unplaced members of their groups."""
        groups = np.setdiff1d(self._group[jobs], [NONE])
        return np.union1d(jobs, unplaced[np.isin(self._group[unplaced], groups)])
