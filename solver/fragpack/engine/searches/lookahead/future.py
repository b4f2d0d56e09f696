"""The imagined jobs: their shapes, how many there are, and where they were last put."""

from dataclasses import replace
from itertools import chain, pairwise

import numpy as np

from fragpack.engine.compiling import compile_instance
from fragpack.engine.compiling.tables import ints, numbered, starts
from fragpack.model import Instance, Job, costs
from fragpack.model.jobs import demand_fields
from fragpack.model.workload import workload_types_of
from fragpack_heuristics.arrays import (
    NONE,
    Ints,
    SlotIndices,
    first_places,
    group_rows,
    rank_among_equals,
)
from fragpack_heuristics.core import State
from fragpack_heuristics.problem import Layout, Problem
from fragpack_heuristics.rules import Eligibility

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
        self._real_row, self._imagined_row, self._eligibility = _joint_eligibility(problem, kinds)
        shares = kinds.units.max(1, initial=0) < kinds.slots.max(initial=0)
        self.mostly_shared = bool((self._probability * kinds.gpu_size) @ (shares - 0.5) > 0)
        """Whether jobs that share a slot bring most of the GPU demand."""
        self.capacity = float(kinds.slots.sum())
        self.width = max(problem.home_slots.shape[1], kinds.home_slots.shape[1])
        self.shape = self.machine = np.zeros(0, np.int64)
        self.slots: SlotIndices = np.zeros((0, self.width), np.int8)

    def start(self, real: Problem, gpu_to_come: float) -> tuple[Problem, Layout, Ints]:
        """Add the imagined jobs. Real jobs start on the spots of imagined ones that are alike.

        Return the problem, a legal layout, and per job a number shared by those that are alike.
        """
        count, first = len(real.shape), len(real.demand)
        joint = self._joint_problem(real, expected := self._expected(gpu_to_come))
        of_shape, _ = group_rows(joint.demand, joint.units, joint.slot_count, joint.restriction)
        kind = of_shape[joint.shape] + len(of_shape) * (joint.group + 1)
        old = np.flatnonzero(self.machine != NONE)
        spot = _matches(kind, of_shape[first + self.shape[old]])
        layout = Layout.untouched(joint)
        layout.machine[spot != NONE] = self.machine[old[spot[spot != NONE]]]
        layout.slots[spot != NONE] = self.slots[old[spot[spot != NONE]]]
        # Real jobs may have come by other means, or moved, since these spots were planned.
        state = State(joint, layout)
        overfull = (state.rooms.free < 0).any(1) | (state.rooms.slots < 0).any(1)
        out = np.append(overfull, False)[layout.machine]
        for job in np.flatnonzero(real.limit_set * (layout.machine[:count] != NONE))[::-1].tolist():
            if state.limits.exceeded(real.limit_set[job]) != NONE:
                state.lift(job)
                out[job] = True
        layout.machine[out], layout.slots[out] = NONE, NONE
        self.shape = expected
        return joint, layout, kind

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

    def _joint_problem(self, real: Problem, imagined: Ints) -> Problem:
        """The batch, and then jobs of these imagined shapes, which no quota or stage counts.

        Any real job is worth more than all that a machine's imagined jobs are.
        """
        kinds, scale = self._kinds, real.cost_scale
        slot, count = float(kinds.slots.max(initial=1)), len(real.shape) + len(imagined)
        size = np.where(kinds.gpu_size > 0, kinds.gpu_size / slot, CPU_JOB_SHARE)
        precedence = 100 * SERVICE_WEIGHT * scale * real.slots.shape[1]
        worth = real.penalty / (real.penalty.max(initial=0) or 1)
        extras = real.demand.shape[1] - kinds.demand.shape[1]
        nothing = np.zeros(len(imagined), np.int64)
        return replace(
            real,
            activation=np.minimum(real.activation, MOST_ACTIVATION_SHARE * scale),
            demand=np.vstack([real.demand, np.pad(kinds.demand, ((0, 0), (0, extras)))]),
            units=np.vstack([real.units, kinds.units]),
            slot_count=np.append(real.slot_count, kinds.slot_count),
            restriction=np.append(self._real_row[real.restriction], self._imagined_row),
            eligibility=self._eligibility,
            shape=np.append(real.shape, len(real.demand) + imagined),
            urgency=np.arange(count),
            group=np.append(real.group, nothing + NONE),
            limit_set=np.append(real.limit_set, nothing),
            penalty=np.append(
                precedence * (1 + 1000 * worth), SERVICE_WEIGHT * scale * size[imagined]
            ),
            stage=np.append(real.stage, nothing + NONE),
            stage_cost=np.append(real.stage_cost, nothing),
            optional=np.ones(count, bool),
            home=np.full(count, NONE),
            home_slots=np.full((count, self.width), NONE, np.int8),
            may_move=np.zeros(count, bool),
            move_cost=np.zeros(count),
        )


def _joint_eligibility(real: Problem, kinds: Problem) -> tuple[Ints, Ints, Eligibility]:
    """The rows of the real restrictions and of the imagined shapes, in one table of no repeats."""
    # The real problem's profiles tell at least as many machines apart.
    examples, own = first_places(real.profile), real.eligibility
    rows = [own.edges[first:end] for first, end in pairwise(own.start.tolist())]
    for shape in range(len(kinds.demand)):
        rows.append(np.flatnonzero(np.diff(kinds.eligible(shape, examples), prepend=0, append=0)))
    row, distinct = numbered(tuple(edges.tolist()) for edges in rows)
    joint = Eligibility(own.profile_count, starts(distinct), ints(chain.from_iterable(distinct)))
    return row[: len(own.start) - 1], row[len(own.start) - 1 :], joint


def _matches(wanted: Ints, offered: Ints) -> Ints:
    """For each wanted kind in turn, the index of an offered one of its own, or NONE."""
    order = np.append(np.argsort(offered, kind="stable"), NONE)
    ordered = offered[order[:-1]]
    at = ordered.searchsorted(wanted) + rank_among_equals(wanted)
    return order[np.where(at < ordered.searchsorted(wanted, "right"), at, NONE)]
