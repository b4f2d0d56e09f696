"""Look-ahead: anneal real and imagined jobs together, and keep only the real ones' spots."""

import math
import threading
import time
from collections.abc import Callable

import numpy as np

from fragpack.engine.board import Board
from fragpack.engine.kernels import wait_for
from fragpack.engine.lookahead.future import Future
from fragpack.model import Instance
from fragpack.model.options import Options
from fragpack_heuristics.arrays import NONE, Ints
from fragpack_heuristics.greedy import Greedy
from fragpack_heuristics.problem import Layout, Problem
from fragpack_heuristics.spots import Occupancy, Spots, marginal_score
from fragpack_heuristics.subproblem import subproblem

WARMEST, COLDEST = 0.03, 0.01
STEPS_PER_JOB = 20_000
MOST_SPOTS_COMPARED = 300
CHOOSE = True


class LookAhead:
    """Places batch after batch. It knows the workload types, and never the jobs to come."""

    def __init__(self, instance: Instance, problem: Problem, options: Options) -> None:
        """This waits for the kernel's first compilation."""
        wait_for("annealing")
        self._problem, self._options = problem, options
        self._future = Future(instance, problem)
        self._rng = np.random.default_rng(options.seed)
        self._seen = 0.0
        self._finishing = 0.0

    def place(
        self, layout: Layout, jobs: Ints, should_stop: Callable[[], bool] = lambda: False
    ) -> Layout:
        """The layout with these jobs of the batch added, within the options' limit."""
        from fragpack.engine.cooling import cool
        from fragpack_heuristics.annealing import Annealer, cost_scale

        started, future = time.monotonic(), self._future
        part = subproblem(self._problem, layout, np.arange(self._problem.machine_count), jobs)
        real = part.problem
        joint = future.joint_problem(real, cost_scale(real))
        problem, start, kind = future.start(joint, self._gpu_to_come(real))
        clock = Board(real, self._options, started=started)
        clock.reserve = self._finishing or 0.1 * self._options.time_limit
        clock.halted = should_stop
        annealer = Annealer(problem, start, self._rng)
        steps = STEPS_PER_JOB * len(problem.shape) + 1
        planned = cool(clock, annealer, math.inf, steps, WARMEST, coldest=COLDEST)
        finishing_from = time.monotonic()
        chosen = self._commit(real, planned, kind)
        future.remember(planned)
        placed = _without_sacrifice(real, chosen)
        self._finishing = time.monotonic() - finishing_from
        return part.merge(placed)

    def _gpu_to_come(self, real: Problem) -> float:
        batch = float(real.gpu_size[real.shape].sum())
        if self._options.future_load is None:
            return FILL * (float(real.slots.sum()) - batch)
        return self._options.future_load * self._future.capacity

    def _commit(self, real: Problem, planned: Layout, kind: Ints) -> Layout:
        """The real jobs' spots. Each takes, of those planned for its like, the one best today.

        That leaves the most room should the future turn out otherwise. `planned` gets the swaps.
        """
        count = len(real.shape)
        occupancy = Occupancy(real, Layout.untouched(real))
        imagined = np.arange(count, len(kind))
        for job in real.batch.tolist():
            alike = imagined[(kind[count:] == kind[job]) & (planned.machine[count:] != NONE)]
            alike = self._rng.permutation(alike)[: MOST_SPOTS_COMPARED * CHOOSE]
            rivals = np.append(job, alike) if planned.machine[job] != NONE else alike
            if not len(rivals):
                continue
            shape = int(real.shape[job])
            machines = planned.machine[rivals]
            taken = planned.slots[rivals, : real.slot_count[shape]].astype(np.int64)
            best = int(marginal_score(occupancy, occupancy.after(shape, machines, taken)).argmin())
            occupancy.put(job, int(machines[best]), taken[best])
            pair = [job, rivals[best]]
            planned.machine[pair], planned.slots[pair] = (
                planned.machine[pair[::-1]],
                planned.slots[pair[::-1]],
            )
        return occupancy.layout


FILL = 1.0


def _without_sacrifice(real: Problem, layout: Layout) -> Layout:
    """Add the real jobs that fit; and if greedy would still serve more of them, take its layout."""
    if (layout.machine != NONE).all():
        return layout
    layouts = [Greedy(real, start).place_all(real.batch) for start in (layout, None)]
    return min(layouts, key=lambda each: real.penalty[real.shape[each.machine == NONE]].sum())


def look_ahead(instance: Instance, board: Board) -> None:
    """Put the look-ahead's layout on the board, whatever its total."""
    problem, options = board.problem, board.options
    if not len(problem.batch) or not problem.machine_count:
        return
    if not wait_for("annealing", board.should_stop):
        board.warnings.append("look-ahead was still compiling, so this plan is greedy's")
        return
    options = options.model_copy(update={"time_limit": max(board.remaining(), 0.0)})
    planner = LookAhead(instance, problem, options)
    layout = planner.place(Layout.untouched(problem), problem.batch, board.halted)
    board.offer(layout, "lookahead", even_if_worse=True)
