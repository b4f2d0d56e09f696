"""The slices of a state of the core, with the names of the jobs that hold them."""

from collections import defaultdict

import numpy as np

from fragpack.engine.compiling import changeable_jobs
from fragpack.engine.explanations.slices import SliceCount, count_slices
from fragpack.model import Instance, RunningJob
from fragpack.model.room import Room
from fragpack_heuristics.core import State
from fragpack_heuristics.cuts import slots_and_starts


class CutCards:
    """Follows the state. A machine is counted again only once its jobs have changed."""

    def __init__(self, instance: Instance, state: State) -> None:
        self._machines, self._state = instance.machines, state
        changeable = changeable_jobs(instance)
        self._rows, ids = [*instance.jobs, *changeable], {job.id for job in changeable}
        self._fixed: dict[str, list[RunningJob]] = defaultdict(list)
        for job in instance.running:
            if job.id not in ids:
                self._fixed[job.machine].append(job)
        self._layout = state.layout()
        self._rooms: dict[int, Room] = {}
        self._counts: dict[int, dict[str, SliceCount]] = defaultdict(dict)

    def counts(self, shape: int, profile: str) -> list[SliceCount]:
        """Of the machines that the shape may use."""
        self._forget_changed()
        eligible = self._state.problem.eligible(shape, np.arange(len(self._machines)))
        return [self._count(at, profile) for at in np.flatnonzero(eligible).tolist()]

    def _forget_changed(self) -> None:
        before, now = self._layout, self._state.layout()
        changed = (before.machine != now.machine) | (before.slots != now.slots).any(1)
        for at in {*before.machine[changed].tolist(), *now.machine[changed].tolist()}:
            self._rooms.pop(at, None)
            self._counts.pop(at, None)
        self._layout = now

    def _count(self, at: int, profile: str) -> SliceCount:
        if profile not in (known := self._counts[at]):
            known[profile] = count_slices(self._room(at), profile)
        return known[profile]

    def _room(self, at: int) -> Room:
        if at not in self._rooms:
            room = self._rooms[at] = Room.of(self._machines[at])
            for job in self._fixed[room.machine.id]:
                room.take(job, job.slots, job.starts)
            for row in self._state.jobs_on(at):
                room.take(self._rows[row], *slots_and_starts(self._state.slots_of(row)))
        return self._rooms[at]
