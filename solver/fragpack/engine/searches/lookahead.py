"""Look-ahead: anneal real and imagined jobs together, and keep only the real ones' spots."""

import math
import time
from collections.abc import Callable, Sequence

import numpy as np

from fragpack.engine.incumbent import Incumbent
from fragpack.engine.run import Run
from fragpack.engine.searches.cooling import cool
from fragpack.engine.searches.future import Future
from fragpack.model import Instance, Job
from fragpack.model.workload import typical_jobs
from fragpack_heuristics.annealing import Annealer
from fragpack_heuristics.arrays import NONE, Ints, looked_up
from fragpack_heuristics.core import State
from fragpack_heuristics.greedy import greedy_layout
from fragpack_heuristics.problem import Layout, Problem
from fragpack_heuristics.subproblem import subproblem
from fragpack_heuristics.tidying import tidied


class LookAhead:
    """Places batch after batch. It knows the jobs so far, and never those to come."""

    def __init__(self, instance: Instance, problem: Problem, run: Run) -> None:
        self._run, self._parameters = run, run.parameters.lookahead
        self._future = Future(instance, problem, self._parameters)
        self._rng = np.random.default_rng(run.options.seed)
        self._seconds_per_job = self._parameters.first_seconds_per_job

    def learn_from(self, jobs: Sequence[Job]) -> None:
        self._future.learn_from(jobs)

    def place(
        self, problem: Problem, jobs: Ints, seconds: float, greedy: Layout | None = None
    ) -> Layout:
        """A layout with these jobs of the batch, in so many seconds or within the work limit.

        It may start from `greedy`'s answer, and evicts only jobs that greedy does.
        """
        layout, run = Layout.untouched(problem), self._run.part(time_limit=seconds)
        if run.halted() or not problem.machine_count or not len(jobs):
            return greedy or layout
        future, parameters = self._future, self._parameters
        evicted = (greedy or layout).evicted(problem)
        layout.machine[evicted] = NONE
        part = subproblem(problem, layout, np.arange(problem.machine_count), jobs)
        real = part.problem
        joint, start, kind = future.start(real, self._gpu_to_come(real))
        if greedy is not None:
            greedy = greedy.take(part.jobs)
            _make_way(start, greedy)
        run.keep(min(self._seconds_per_job * len(jobs), 0.5 * seconds))
        annealer = Annealer(joint, start, int(self._rng.integers(2**31)), run.parameters.annealing)
        steps = parameters.steps_per_job * len(joint.jobs) + 1
        warmest, coldest = parameters.temperatures
        planned = cool(run, annealer, math.inf, steps, warmest, coldest=coldest)
        finishing_from = time.monotonic()
        chosen = self._commit(real, planned, kind, run.overdue)
        future.remember(planned)
        layout = part.merge(_without_sacrifice(real, chosen, greedy, run))
        self._seconds_per_job = (time.monotonic() - finishing_from) / max(1, len(jobs))
        if len(evicted) and problem.limits.has_guarantees and State(problem, layout).fault():
            # It has left out a job that justified an eviction.
            assert greedy is not None
            layout = part.merge(greedy)
        return tidied(problem, layout) if len(evicted) else layout

    def _gpu_to_come(self, real: Problem) -> float:
        options = looked_up(np.diff(real.choices.start), real.need, 1)
        batch = float((real.gpu_size / options).sum())
        if self._run.options.future_load is None:
            return float(real.machines.gpu.sum(dtype=float)) - batch
        return self._run.options.future_load * self._future.capacity

    def _commit(
        self, real: Problem, planned: Layout, kind: Ints, overdue: Callable[[], bool]
    ) -> Layout:
        """The real jobs' spots. Each takes the best of those planned for its like.

        The choice matters should the future turn out otherwise. `planned` gets the swaps.
        """
        count, state = len(real.jobs), State(real)
        most = self._parameters.spots_compared
        imagined = count + np.flatnonzero(planned.machine[count:] != NONE)
        like = {k: imagined[kind[imagined] == k] for k in np.unique(kind[:count]).tolist()}
        for job in real.batch.tolist():
            alike = like[kind[job]][: 0 if overdue() else None]
            alike = alike[planned.machine[alike] != NONE]
            if real.jobs.limit_set[job]:
                # Quotas see only the GPU kind, so on the planned one they hold as planned.
                own = (
                    real.machines.gpu_kind[planned.machine[job]]
                    if planned.machine[job] != NONE
                    else NONE
                )
                alike = alike[real.machines.gpu_kind[planned.machine[alike]] == own]
            if len(alike) > most:
                alike = self._rng.choice(alike, most, replace=False)
            rivals = np.append(job, alike) if planned.machine[job] != NONE else alike
            if not len(rivals):
                continue
            machines = planned.machine[rivals]
            taken = planned.slots[rivals, : real.slot_count[job]].astype(np.int64)
            best = self._best(state, job, machines, taken) if len(rivals) > 1 else 0
            state.put_at(job, machines[best], taken[best].tolist())
            pair = [job, rivals[best]]
            planned.machine[pair] = planned.machine[pair[::-1]]
            planned.slots[pair] = planned.slots[pair[::-1]]
        return state.layout()

    def _best(self, state: State, job: int, machines: Ints, slots: Ints) -> int:
        """The lowest marginal score; but where slots are mostly shared, the emptiest slot.

        There an empty slot is worth little, and left empty it goes to the first job that fits it
        badly. Claiming it keeps it for the jobs that were planned to fill it.
        """
        if not self._future.mostly_shared or slots.shape[1] != 1:
            spots = zip(machines.tolist(), slots.tolist(), strict=True)
            return int(np.argmin([state.score(job, machine, taken) for machine, taken in spots]))
        leftover = state.rooms.leftovers(
            state.problem.jobs.shape[job], machines, slots[:, 0].copy()
        )
        return int(np.lexsort((-leftover, state.job_counts[machines] == 0))[0])


def _make_way(joint: Layout, real: Layout) -> None:
    """Give the real jobs these spots, and clear their machines of imagined jobs."""
    count, width = real.slots.shape
    joint.machine[:count], joint.slots[:count, :width] = real.machine, real.slots
    imagined = joint.machine[count:]
    imagined[np.isin(imagined, real.machine)] = NONE


def _without_sacrifice(real: Problem, layout: Layout, greedy: Layout | None, run: Run) -> Layout:
    """Add the real jobs that fit; and if greedy would still serve more of them, take its layout."""
    if (layout.machine != NONE).all():
        return layout
    own = greedy_layout(real, layout, run.overdue if greedy else run.halted)
    greedy = greedy or greedy_layout(real, None, run.halted)
    return greedy if State(real, greedy).losses().compare(State(real, own).losses()) < 0 else own


def look_ahead(instance: Instance, incumbent: Incumbent) -> None:
    """Make the look-ahead's layout the incumbent, whatever its total."""
    problem, run = incumbent.problem, incumbent.run
    if not len(problem.batch) or not problem.machine_count or incumbent.should_stop():
        return
    seconds, planner = max(run.remaining(), 0.0), LookAhead(instance, problem, run)
    planner.learn_from([*instance.running, *typical_jobs(instance)])
    # A starting plan may have moved jobs, which look-ahead leaves where they run.
    moved = len(incumbent.layout.moved(problem))
    greedy = greedy_layout(problem, None, run.halted) if moved else incumbent.layout
    layout = planner.place(problem, problem.batch, seconds, greedy)
    if layout is not greedy:
        incumbent.offer(layout, "lookahead", even_if_worse=True)
