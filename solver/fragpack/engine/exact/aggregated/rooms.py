"""A machine's room when GPUs are whole: a count of free slots, and then the resources."""

from operator import sub

import numpy as np

from fragpack_heuristics.arrays import Bools, Floats, Ints
from fragpack_heuristics.core import Rooms
from fragpack_heuristics.problem import Problem

Room = tuple[int, ...]
# Keeps rounding from making a ceiling too low.
_UP = 1 + 1e-12


def least_shares(problem: Problem) -> Ints:
    """Per machine, the least that any job could take from one of its slots."""
    shapes, unlimited = np.unique(problem.jobs.shape)[:, None], np.iinfo(np.int64).max
    _, examples, profile = np.unique(
        problem.machines.profile, return_index=True, return_inverse=True
    )
    units = problem.shapes.slot_units[shapes, problem.machines.gpu_kind[examples]]
    able = (
        problem.eligible(shapes, examples) & (problem.shapes.slot_count[shapes] > 0) & (units > 0)
    )
    least: Ints = np.where(able, units, unlimited).min(0, initial=unlimited)[profile]
    jobs = problem.running[problem.slot_count[problem.running] > 0]
    homes = problem.jobs.home[jobs]
    np.minimum.at(
        least,
        homes,
        problem.shapes.slot_units[problem.jobs.shape[jobs], problem.machines.gpu_kind[homes]],
    )
    return least


def has_whole_gpus(problem: Problem) -> bool:
    """Whether each job asks for something, and takes all that is free of slots that are not cut."""
    asks = problem.shapes.demand.any(1) | (problem.shapes.slot_count > 0)
    return bool(
        asks[problem.jobs.shape].all()
        and (
            (least_shares(problem) >= problem.machines.slot_units.T) | problem.machines.is_cut
        ).all()
    )


def room_of(problem: Problem, machine: int, least_share: int) -> Room:
    slots = problem.machines.slot_units[machine].tolist().count(least_share)
    return (slots, *problem.machines.free[machine].tolist())


def slivers_of(problem: Problem, machine: int, least_share: int) -> tuple[int, ...]:
    """What is free of the slots that are too small for any job."""
    slots = problem.machines.slot_units[machine].tolist()
    return tuple(sorted(free for free in slots if 0 < free < least_share))


def need_of(problem: Problem, shape: int) -> Room:
    return (int(problem.shapes.slot_count[shape]), *problem.shapes.demand[shape].tolist())


def less(room: Room, need: Room) -> Room | None:
    left = tuple(map(sub, room, need))
    return left if min(left) >= 0 else None


class Family:
    """Machines of one profile whose rooms are all that tells them apart."""

    def __init__(
        self, problem: Problem, example: int, slot: int, slivers: tuple[int, ...], shapes: set[int]
    ) -> None:
        """`slivers` are the slots that are too small for any job; `shapes` are what may arrive."""
        self._problem, self._example, self._slot, self._slivers = problem, example, slot, slivers
        kind, types = problem.machines.gpu_kind[example], problem.estimator.workload
        self.needs = {
            shape: need_of(problem, shape)
            for shape in shapes
            if problem.eligible(shape, example)
            and (
                not problem.shapes.slot_count[shape]
                or problem.shapes.slot_units[shape, kind] == slot
            )
        }
        """Per shape that these machines take."""
        extras = (0,) * (problem.machines.free.shape[1] - 2)
        columns = (types.slot_count * (not slivers), types.cpu, types.memory)
        rows = np.column_stack(columns)[types.accepts[:, kind]].tolist()
        jobs = sorted(set(self.needs.values()))
        wishes = sorted({(*row, *extras) for row in rows})
        self._takers = np.array(jobs + wishes, np.int64).reshape(-1, len(extras) + 3)
        self._is_job = np.arange(len(self._takers)) < len(jobs)
        self._ceilings: dict[bytes, _Ceilings] = {}
        """Per set of the jobs and types that fit."""
        self._useful: dict[Room, Room] = {}

    def useful(self, room: Room) -> Room:
        """Without what no jobs and workload type together could use, so that more rooms merge."""
        if room not in self._useful:
            fitting = (self._takers <= room).all(1)
            if (key := fitting.tobytes()) not in self._ceilings:
                self._ceilings[key] = _Ceilings(self._takers[fitting], self._is_job[fitting])
            self._useful[room] = self._ceilings[key].clipped(room)
        return self._useful[room]

    def fragmentation(self, rooms: list[Room]) -> Floats:
        problem, table = self._problem, np.array(rooms, np.int64)
        whole = self._slot * (np.arange(problem.machines.most_slots) < table[:, :1])
        slivers = np.tile(np.array(self._slivers, np.int64), (len(rooms), 1))
        like = np.full(len(rooms), self._example)
        machines = problem.machines.take(like)
        machines = machines.replace(free=table[:, 1:], slot_units=np.hstack([whole, slivers]))
        return Rooms(problem.replace(machines=machines)).fragmentation_by_machine()


class _Ceilings:
    """How much of each resource some jobs and one workload type could use, given the others.

    With two slots free and jobs that take at most 8 CPUs a slot, room for 100 CPUs is as good as
    room for 16. Each rule says: of resource `at`, at most `ratio` × what is free of `by` + `extra`.
    """

    def __init__(self, needs: Ints, is_job: Bools) -> None:
        self._grains = np.gcd.reduce(needs, 0)[1:].tolist()
        used, per = needs[:, :, None], needs[:, None, :]
        ratios = (np.where(per > 0, used / np.maximum(per, 1), 0).max(0, initial=0) * _UP).tolist()
        unrelated = np.where(per > 0, 0, used)
        extras = unrelated.max(0, initial=0).tolist()
        pairs = np.argwhere(~unrelated[is_job].any(0)).tolist()
        self._rules = [
            (at, by, ratios[at][by], extras[at][by]) for at, by in pairs if at and at != by
        ]

    def clipped(self, room: Room) -> Room:
        left = list(room)
        for at, by, ratio, extra in self._rules:
            left[at] = min(left[at], int(left[by] * ratio) + extra)
        grains = zip(left[1:], self._grains, strict=True)
        return (room[0], *(amount - amount % grain if grain else 0 for amount, grain in grains))
