"""Look-ahead: anneal real and imagined jobs together, and keep only the real ones' spots."""

import math
import time
from collections.abc import Callable
from importlib import import_module

import numpy as np
from fragpack_heuristics.spots import Occupancy, Spots, marginal_score

from fragpack.engine.kernels import STILL_COMPILING, compile_kernels, wait_for
from fragpack.engine.searches.lookahead.future import Future
from fragpack.engine.solving.board import Board
from fragpack.model import Instance
from fragpack.model.options import Options
from fragpack_heuristics.arrays import NONE, Ints
from fragpack_heuristics.greedy import Greedy
from fragpack_heuristics.problem import Layout, Problem
from fragpack_heuristics.subproblem import subproblem

WARMEST, COLDEST = 0.03, 0.01
STEPS_PER_JOB = 20_000
MOST_SPOTS_COMPARED = 300
# Time kept for choosing among the planned spots, until it has been measured.
FIRST_SECONDS_PER_JOB = 4e-4


class LookAhead:
    """Places batch after batch. It knows the workload types, and never the jobs to come."""

    def __init__(self, instance: Instance, problem: Problem, options: Options) -> None:
        self._problem, self._options = problem, options
        self._future = Future(instance, problem)
        self._rng = np.random.default_rng(options.seed)
        self._compiled = False
        self._seconds_per_job = FIRST_SECONDS_PER_JOB

    def place(
        self,
        layout: Layout,
        jobs: Ints,
        should_stop: Callable[[], bool] = lambda: False,
        greedy: Layout | None = None,
    ) -> Layout:
        """The layout with these jobs of the batch added, within the options' limit.

        The first call waits for the kernels, and may start from `greedy`'s answer if that is known.
        """
        if not self._compiled:
            compile_kernels(should_stop)
        if should_stop() or not self._problem.machine_count or not len(jobs):
            return layout
        self._compiled = True
        from fragpack_heuristics.annealing import Annealer, cost_scale

        from fragpack.engine.searches.cooling import cool

        started, future = time.monotonic(), self._future
        part = subproblem(self._problem, layout, np.arange(self._problem.machine_count), jobs)
        real = part.problem
        joint = future.joint_problem(real, cost_scale(real))
        problem, start, kind = future.start(joint, self._gpu_to_come(real))
        if greedy is not None:
            greedy = Layout(greedy.machine[part.jobs], greedy.slots[part.jobs], part.start.turn)
            start.machine[: len(part.jobs)] = greedy.machine
            start.slots[: len(part.jobs), : greedy.slots.shape[1]] = greedy.slots
        clock = Board(real, self._options, started=started, cancelled=should_stop)
        if self._options.time_limit < math.inf:
            clock.reserve = min(self._seconds_per_job * len(jobs), 0.5 * self._options.time_limit)
        annealer = Annealer(problem, start, self._rng)
        steps = STEPS_PER_JOB * len(problem.shape) + 1
        planned = cool(clock, annealer, math.inf, steps, WARMEST, coldest=COLDEST)
        finishing_from = time.monotonic()
        chosen = self._commit(real, planned, kind, clock.overdue)
        future.remember(planned)
        placed = _without_sacrifice(real, chosen, greedy, clock)
        self._seconds_per_job = (time.monotonic() - finishing_from) / max(1, len(jobs))
        return part.merge(placed)

    def _gpu_to_come(self, real: Problem) -> float:
        batch = float(real.gpu_size[real.shape].sum())
        if self._options.future_load is None:
            return float(real.slots.sum()) - batch
        return self._options.future_load * self._future.capacity

    def _commit(
        self, real: Problem, planned: Layout, kind: Ints, overdue: Callable[[], bool]
    ) -> Layout:
        """The real jobs' spots. Each takes the best of those planned for its like.

        The choice matters should the future turn out otherwise. `planned` gets the swaps.
        """
        count = len(real.shape)
        occupancy = Occupancy(real, Layout.untouched(real))
        imagined = count + np.flatnonzero(planned.machine[count:] != NONE)
        like = {k: imagined[kind[imagined] == k] for k in np.unique(kind[:count]).tolist()}
        for job in real.batch.tolist():
            alike = like[kind[job]][: 0 if overdue() else None]
            alike = alike[planned.machine[alike] != NONE]
            if len(alike) > MOST_SPOTS_COMPARED:
                alike = self._rng.choice(alike, MOST_SPOTS_COMPARED, replace=False)
            rivals = np.append(job, alike) if planned.machine[job] != NONE else alike
            if not len(rivals):
                continue
            shape = int(real.shape[job])
            machines = planned.machine[rivals]
            taken = planned.slots[rivals, : real.slot_count[shape]].astype(np.int64)
            best = 0
            if len(rivals) > 1:
                best = self._best(occupancy, occupancy.after(shape, machines, taken))
            occupancy.put(job, int(machines[best]), taken[best])
            pair = [job, rivals[best]]
            planned.machine[pair], planned.slots[pair] = (
                planned.machine[pair[::-1]],
                planned.slots[pair[::-1]],
            )
        return occupancy.layout

    def _best(self, occupancy: Occupancy, spots: Spots) -> int:
        """The lowest marginal score; but where slots are mostly shared, the emptiest slot.

        There an empty slot is worth little, and left empty it goes to the first job that fits it
        badly. Claiming it keeps it for the jobs that were planned to fill it.
        """
        if not self._future.mostly_shared or spots.chosen.shape[1] != 1:
            return int(marginal_score(occupancy, spots).argmin())
        leftover = np.take_along_axis(spots.slots, spots.chosen, 1)[:, 0]
        return int(np.lexsort((-leftover, occupancy.hosted[spots.machine] == 0))[0])


def _without_sacrifice(
    real: Problem, layout: Layout, greedy: Layout | None, clock: Board
) -> Layout:
    """Add the real jobs that fit; and if greedy would still serve more of them, take its layout."""
    if (layout.machine != NONE).all():
        return layout
    layouts = [
        Greedy(real, layout).place_all(real.batch, clock.overdue if greedy else clock.halted),
        greedy or Greedy(real).place_all(real.batch, clock.halted),
    ]
    return min(layouts, key=lambda each: real.penalty[real.shape[each.machine == NONE]].sum())


def look_ahead(instance: Instance, board: Board) -> None:
    """Put the look-ahead's layout on the board, whatever its total."""
    problem, options = board.problem, board.options
    if not len(problem.batch) or not problem.machine_count:
        return
    if not wait_for("annealing", board.should_stop):
        board.warnings.append(STILL_COMPILING)
        return
    # Loading Numba comes first, so that the time which it takes counts.
    import_module("fragpack.engine.searches.cooling")
    if board.should_stop():
        return
    options = options.model_copy(update={"time_limit": max(board.remaining(), 0.0)})
    planner, untouched = LookAhead(instance, problem, options), Layout.untouched(problem)
    # A starting plan may have moved jobs, which look-ahead leaves where they run.
    greedy = None if len(board.layout.moved(problem)) else board.layout
    layout = planner.place(untouched, problem.batch, board.halted, greedy)
    if layout is not untouched:
        board.offer(layout, "lookahead", even_if_worse=True)
