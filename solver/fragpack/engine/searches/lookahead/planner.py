"""Look-ahead: anneal real and imagined jobs together, and keep only the real ones' spots."""

import math
import time
from collections.abc import Callable

import numpy as np

from fragpack.engine.searches.cooling import cool
from fragpack.engine.searches.lookahead.future import Future
from fragpack.engine.solving.clock import Clock
from fragpack.engine.solving.incumbent import Incumbent
from fragpack.model import Instance
from fragpack.model.options import Options
from fragpack_heuristics.annealing import Annealer
from fragpack_heuristics.arrays import NONE, Ints
from fragpack_heuristics.core import State
from fragpack_heuristics.greedy import greedy_layout
from fragpack_heuristics.parameters import SearchParameters
from fragpack_heuristics.problem import Cost, Layout, Problem
from fragpack_heuristics.subproblem import subproblem
from fragpack_heuristics.tidying import tidied

# Time kept for choosing among the planned spots, until it has been measured.
FIRST_SECONDS_PER_JOB = 4e-4


class LookAhead:
    """Places batch after batch. It knows the workload types, and never the jobs to come."""

    def __init__(
        self,
        instance: Instance,
        problem: Problem,
        options: Options,
        parameters: SearchParameters | None = None,
    ) -> None:
        self._options, self._parameters = options, parameters or SearchParameters()
        self._future = Future(instance, problem)
        self._rng = np.random.default_rng(options.seed)
        self._seconds_per_job = FIRST_SECONDS_PER_JOB

    def place(
        self,
        problem: Problem,
        jobs: Ints,
        should_stop: Callable[[], bool] = lambda: False,
        greedy: Layout | None = None,
    ) -> Layout:
        """A layout with these jobs of the batch, within the options' limit.

        It may start from `greedy`'s answer, and evicts only jobs that greedy does.
        """
        layout = Layout.untouched(problem)
        if should_stop() or not problem.machine_count or not len(jobs):
            return greedy or layout
        started, future, parameters = time.monotonic(), self._future, self._parameters
        layout.machine[evicted := (greedy or layout).evicted(problem)] = NONE
        part = subproblem(problem, layout, np.arange(problem.machine_count), jobs)
        real = part.problem
        joint, start, kind = future.start(real, self._gpu_to_come(real))
        if greedy is not None:
            greedy = Layout(greedy.machine[part.jobs], greedy.slots[part.jobs], part.start.turn)
            start.machine[: len(part.jobs)] = greedy.machine
            start.slots[: len(part.jobs), : greedy.slots.shape[1]] = greedy.slots
            start.machine[len(part.jobs) :][
                np.isin(start.machine[len(part.jobs) :], greedy.machine)
            ] = NONE
        clock = Clock(self._options, started, should_stop)
        if self._options.time_limit < math.inf:
            clock.reserve = min(self._seconds_per_job * len(jobs), 0.5 * self._options.time_limit)
        annealer = Annealer(joint, start, int(self._rng.integers(2**31)), parameters)
        steps = parameters.lookahead_steps_per_job * len(joint.shape) + 1
        warmest, coldest = parameters.lookahead_temperatures
        planned = cool(clock, annealer, math.inf, steps, warmest, coldest=coldest)
        finishing_from = time.monotonic()
        chosen = self._commit(real, planned, kind, clock.overdue)
        future.remember(planned)
        layout = part.merge(_without_sacrifice(real, chosen, greedy, clock))
        self._seconds_per_job = (time.monotonic() - finishing_from) / max(1, len(jobs))
        return tidied(problem, layout) if len(evicted) else layout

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
        count, state = len(real.shape), State(real)
        most = self._parameters.lookahead_spots_compared
        imagined = count + np.flatnonzero(planned.machine[count:] != NONE)
        like = {k: imagined[kind[imagined] == k] for k in np.unique(kind[:count]).tolist()}
        for job in real.batch.tolist():
            alike = like[kind[job]][: 0 if overdue() else None]
            alike = alike[planned.machine[alike] != NONE]
            if real.limit_set[job]:
                # Quotas see only the GPU kind, so on the planned one they hold as planned.
                own = real.gpu_kind[planned.machine[job]] if planned.machine[job] != NONE else NONE
                alike = alike[real.gpu_kind[planned.machine[alike]] == own]
            if len(alike) > most:
                alike = self._rng.choice(alike, most, replace=False)
            rivals = np.append(job, alike) if planned.machine[job] != NONE else alike
            if not len(rivals):
                continue
            machines = planned.machine[rivals]
            taken = planned.slots[rivals, : real.slot_count[real.shape[job]]].astype(np.int64)
            best = self._best(state, job, machines, taken) if len(rivals) > 1 else 0
            state.put_at(job, machines[best], taken[best].tolist())
            pair = [job, rivals[best]]
            planned.machine[pair], planned.slots[pair] = (
                planned.machine[pair[::-1]],
                planned.slots[pair[::-1]],
            )
        return state.layout()

    def _best(self, state: State, job: int, machines: Ints, slots: Ints) -> int:
        """The lowest marginal score; but where slots are mostly shared, the emptiest slot.

        There an empty slot is worth little, and left empty it goes to the first job that fits it
        badly. Claiming it keeps it for the jobs that were planned to fill it.
        """
        if not self._future.mostly_shared or slots.shape[1] != 1:
            spots = zip(machines.tolist(), slots.tolist(), strict=True)
            return int(np.argmin([state.score(job, machine, taken) for machine, taken in spots]))
        problem = state.problem
        units = problem.units[problem.shape[job], problem.gpu_kind[machines]]
        leftover = state.rooms.slots[machines, slots[:, 0]] - units
        return int(np.lexsort((-leftover, state.job_counts[machines] == 0))[0])


def _without_sacrifice(
    real: Problem, layout: Layout, greedy: Layout | None, clock: Clock
) -> Layout:
    """Add the real jobs that fit; and if greedy would still serve more of them, take its layout."""
    if (layout.machine != NONE).all():
        return layout
    own = greedy_layout(real, layout, clock.overdue if greedy else clock.halted)
    greedy = greedy or greedy_layout(real, None, clock.halted)
    return greedy if _unserved(real, greedy).compare(_unserved(real, own)) < 0 else own


def _unserved(real: Problem, layout: Layout) -> Cost:
    return State(real, layout).cost()._replace(total=real.penalty[layout.machine == NONE].sum())


def look_ahead(instance: Instance, incumbent: Incumbent) -> None:
    """Make the look-ahead's layout the incumbent, whatever its total."""
    problem, clock = incumbent.problem, incumbent.clock
    if not len(problem.batch) or not problem.machine_count or incumbent.should_stop():
        return
    options = incumbent.options.model_copy(update={"time_limit": max(clock.remaining(), 0.0)})
    planner = LookAhead(instance, problem, options, incumbent.parameters)
    # A starting plan may have moved jobs, which look-ahead leaves where they run.
    moved = len(incumbent.layout.moved(problem))
    greedy = greedy_layout(problem, None, clock.halted) if moved else incumbent.layout
    layout = planner.place(problem, problem.batch, clock.halted, greedy)
    if layout is not greedy:
        incumbent.offer(layout, "lookahead", even_if_worse=True)
