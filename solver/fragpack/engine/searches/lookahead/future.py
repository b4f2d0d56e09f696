"""The imagined jobs: their shapes, how many there are, and where they were last put."""

from dataclasses import replace

import numpy as np

from fragpack.engine.compiling import compile_instance
from fragpack.model import Instance, Job, costs
from fragpack.model.jobs import demand_fields
from fragpack.model.workload import workload_types_of
from fragpack_heuristics.arrays import NONE, Ints, SlotIndices, group_rows, rank_among_equals
from fragpack_heuristics.problem import Layout, Problem, room_left

MOST_IMAGINED_JOBS = 200_000
# Leaving out an imagined job costs this many times what losing its GPU to fragmentation would.
SERVICE_WEIGHT = 10
# A job without GPU counts as this share of a slot.
CPU_JOB_SHARE = 0.3
MOST_ACTIVATION_SHARE = 0.2


class Future:
    """Imagined jobs, one shape for each workload type, kept from batch to batch."""

    def __init__(self, instance: Instance, problem: Problem) -> None:
        types = [kind for kind in workload_types_of(instance) if kind.probability]
        jobs = [Job(id=str(at), **demand_fields(kind)) for at, kind in enumerate(types)]
        changes = {"jobs": jobs, "running": [], "groups": [], "workload_types": []}
        imagined = instance.model_copy(update=changes)
        self._kinds = kinds = compile_instance(imagined, costs.resolve_weights(imagined))
        weights = np.bincount(kinds.shape, [kind.probability for kind in types])
        self._probability = weights / (weights.sum() or 1)
        # The real problem's profiles tell at least as many machines apart.
        example = np.unique(problem.profile, return_index=True)[1]
        self._eligible = kinds.eligible[:, kinds.profile[example]]
        shares = kinds.units.max(1, initial=0) < kinds.slots.max(initial=0)
        self.mostly_shared = bool((self._probability * kinds.gpu_size) @ (shares - 0.5) > 0)
        """Whether jobs that share a slot bring most of the GPU demand."""
        self.capacity = float(kinds.slots.sum())
        self.width = max(problem.home_slots.shape[1], kinds.home_slots.shape[1])
        self.shape = self.machine = np.zeros(0, np.int64)
        self.slots: SlotIndices = np.zeros((0, self.width), np.int8)

    def joint_problem(self, real: Problem, scale: float) -> Problem:
        """The batch's problem with the imagined shapes after its own, and no imagined job yet.

        Any real job is worth more than all that a machine's imagined jobs are.
        """
        kinds, slot = self._kinds, float(self._kinds.slots.max(initial=1))
        size = np.where(kinds.gpu_size > 0, kinds.gpu_size / slot, CPU_JOB_SHARE)
        penalty = SERVICE_WEIGHT * scale * size
        precedence = 100 * SERVICE_WEIGHT * scale * real.slots.shape[1]
        rank = real.penalty / (real.penalty.max(initial=0) or 1)
        extras = real.demand.shape[1] - kinds.demand.shape[1]
        return replace(
            real,
            activation=np.minimum(real.activation, MOST_ACTIVATION_SHARE * scale),
            demand=np.vstack([real.demand, np.pad(kinds.demand, ((0, 0), (0, extras)))]),
            units=np.vstack([real.units, kinds.units]),
            slot_count=np.append(real.slot_count, kinds.slot_count),
            eligible=np.vstack([real.eligible, self._eligible]),
            penalty=np.append(precedence * (1 + 1000 * rank), penalty),
            group=np.append(real.group, np.full(len(penalty), NONE)),
        )

    def start(self, joint: Problem, gpu_to_come: float) -> tuple[Problem, Layout, Ints]:
        """Add the imagined jobs. Real jobs start on the spots of imagined ones that are alike.

        Return the problem, a legal layout, and per job a number shared by those that are alike.
        """
        real, first = len(joint.shape), len(joint.penalty) - len(self._probability)
        shape = np.append(joint.shape, first + self._expected(gpu_to_come))
        problem = self._with_jobs(joint, shape)
        kind, _ = group_rows(
            joint.demand, joint.units, joint.slot_count, joint.eligible, joint.group
        )
        old = np.flatnonzero(self.machine != NONE)
        spot = _matches(kind[shape], kind[first + self.shape[old]])
        layout = Layout.untouched(problem)
        layout.machine[spot != NONE] = self.machine[old[spot[spot != NONE]]]
        layout.slots[spot != NONE] = self.slots[old[spot[spot != NONE]]]
        # Real jobs may have come by other means, or moved, since these spots were planned.
        free, slots, _ = room_left(problem, layout)
        overfull = np.flatnonzero((free < 0).any(1) | (slots < 0).any(1))
        evicted = np.isin(layout.machine, overfull)
        layout.machine[evicted], layout.slots[evicted] = NONE, NONE
        self.shape = shape[real:] - first
        return problem, layout, kind[shape]

    def remember(self, layout: Layout) -> None:
        real = len(layout.machine) - len(self.shape)
        self.machine, self.slots = layout.machine[real:], layout.slots[real:]

    def _expected(self, gpu_to_come: float) -> Ints:
        """A shape for each imagined job, as many of each as expected in that much GPU demand."""
        mean = float(self._probability @ self._kinds.gpu_size)
        count = min(max(gpu_to_come, 0) / mean, MOST_IMAGINED_JOBS) if mean else 0
        return np.repeat(
            np.arange(len(self._probability)), np.rint(count * self._probability).astype(int)
        )

    def _with_jobs(self, joint: Problem, shape: Ints) -> Problem:
        return replace(
            joint,
            shape=shape,
            urgency=np.arange(len(shape)),
            home=np.full(len(shape), NONE),
            home_slots=np.full((len(shape), self.width), NONE, np.int8),
            move_cost=np.zeros(len(shape)),
        )


def _matches(wanted: Ints, offered: Ints) -> Ints:
    """For each wanted kind in turn, the index of an offered one of its own, or NONE."""
    order = np.append(np.argsort(offered, kind="stable"), NONE)
    ordered = offered[order[:-1]]
    at = ordered.searchsorted(wanted) + rank_among_equals(wanted)
    return order[np.where(at < ordered.searchsorted(wanted, "right"), at, NONE)]
