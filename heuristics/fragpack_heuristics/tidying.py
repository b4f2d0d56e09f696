"""Finishing a layout: taking back the changes that buy nothing."""

from collections import defaultdict
from collections.abc import Callable, Iterable

import numpy as np

from fragpack_heuristics.arrays import NONE, Bools, looked_up
from fragpack_heuristics.core import Ranking, State
from fragpack_heuristics.problem import Layout, Problem


def tidied(
    problem: Problem, layout: Layout, should_stop: Callable[[], bool] = lambda: False
) -> Layout:
    """The layout without any eviction or move that it could do without at no loss."""
    if not len(problem.running):
        return layout
    state = State(problem, layout)
    state.drop_spare_replicas()
    while (undo_idle_evictions(state) + _undo_idle_moves(state)) and not should_stop():
        pass
    return state.layout()


def undo_idle_evictions(state: State) -> int:
    """Give back their spots to the jobs that could have kept them, the dearest first."""
    problem = state.problem
    jobs = np.flatnonzero((state.machines == NONE) & (state.homes != NONE))
    jobs = jobs[np.lexsort((-problem.jobs.stage_cost[jobs], state.stages[jobs]))].tolist()
    gangs = defaultdict(list)
    for job in jobs:
        gangs[problem.jobs.group[job]].append(job)
    undone = 0
    for job in jobs:
        if state.machines[job] == NONE and not _send_home(state, [job]):
            gang = gangs[problem.jobs.group[job]] if problem.jobs.group[job] != NONE else []
            able = [
                other for other in gang if state.machines[other] == NONE and _has_room(state, other)
            ]
            if job not in able or not _send_home(state, able):
                continue
            gang.clear()
        undone += 1
    return undone


def _undo_idle_moves(state: State) -> int:
    layout = state.layout()
    moved = layout.moved(state.problem).tolist()
    undone = sum(_send_home(state, jobs) for jobs in _linked_moves(state, moved))
    still = set(state.layout().moved(state.problem).tolist()) if undone else set(moved)
    return undone + sum(_send_home(state, [job]) for job in reversed(moved) if job in still)


def _linked_moves(state: State, moved: list[int]) -> Iterable[list[int]]:
    """Sets of two or more moves that are joined by the machines that they leave and enter."""
    leader: dict[int, int] = {}

    def root(machine: int) -> int:
        while (above := leader.setdefault(machine, machine)) != machine:
            leader[machine] = leader[above]
            machine = above
        return machine

    homes, targets = state.homes[moved].tolist(), state.machines[moved].tolist()
    for home, target in zip(homes, targets, strict=True):
        leader[root(home)] = root(target)
    sets = defaultdict(list)
    for job, home in zip(moved, homes, strict=True):
        sets[root(home)].append(job)
    return [jobs for jobs in sets.values() if len(jobs) > 1]


def _has_room(state: State, job: int) -> bool:
    found = _put_home(state, job)
    state.undo()
    return found


def _send_home(state: State, jobs: list[int]) -> bool:
    for job in jobs:
        state.lift(job)
    tolerated = state.problem.near_tie
    are_home = all(_put_home(state, job) for job in jobs)
    state.lift_spare_replicas(0)
    if are_home and state.no_worse(tolerated) and state.legal():
        state.commit()
        return True
    state.undo()
    return False


def _put_home(state: State, job: int) -> bool:
    """Jobs of the batch give way where other slots of the same machine would do for them."""
    if state.put_home(job):
        return True
    problem, home = state.problem, int(state.homes[job])
    if not state.rooms.fits_in_sum(problem.jobs.shape[job], home):
        return False
    hosted = np.array(state.jobs_on(home), np.int64)
    newcomers = hosted[(state.homes[hosted] == NONE) & (problem.slot_count[hosted] > 0)].tolist()
    newcomers.sort(key=lambda other: -problem.gpu_size[other])
    for other in newcomers:
        state.lift(other)
    return state.put_home(job) and all(
        any(
            state.put_at(other, home, slots)
            for slots in state.rooms.slot_choices(problem.jobs.shape[other], home)
        )
        for other in newcomers
    )


def sparing_gpu_machines(problem: Problem, layout: Layout, has_gpus: Bools) -> Layout:
    """Shift jobs without GPU to machines without, wherever the total does not mind.

    The estimate sees one more job at most, so it misses the CPU that several would need.
    """
    jobs = problem.batch[problem.slot_count[problem.batch] == 0]
    jobs = jobs[looked_up(has_gpus, layout.machine[jobs], False)]
    if not len(jobs) or has_gpus.all():
        return layout
    state = State(problem, layout)
    ranking, full = Ranking(state), set[int]()
    ranking.restrict(np.flatnonzero(~has_gpus))
    for job in jobs.tolist():
        if (shape := problem.jobs.shape[job]) in full:
            continue
        state.lift(job)
        if ranking.put_best(job, True) and state.no_worse(0.0) and state.legal():
            state.commit()
        else:
            state.undo()
            if problem.party[job] == NONE:
                full.add(shape)
    return state.layout()
