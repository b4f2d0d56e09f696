"""The imagined jobs: their shapes, how many there are, and where they were last put."""

from collections import defaultdict
from collections.abc import Sequence
from itertools import chain, pairwise

import numpy as np

from fragpack.engine.compiling import compile_instance
from fragpack.model import Instance, Job, WorkloadType
from fragpack.model.jobs import DemandKey, demand_fields, demand_key
from fragpack.model.workload import learn_workload_types, workload_types_of
from fragpack_heuristics.arrays import (
    NONE,
    Ints,
    SlotIndices,
    first_places,
    ints,
    looked_up,
    numbered,
    rank_among_equals,
    starts,
)
from fragpack_heuristics.core import State
from fragpack_heuristics.parameters import LookAheadParameters
from fragpack_heuristics.problem import Layout, Problem
from fragpack_heuristics.rules import Eligibility
from fragpack_heuristics.tables import Jobs


class Future:
    """Imagined jobs, one shape for each workload type, kept from batch to batch."""

    def __init__(
        self, instance: Instance, problem: Problem, parameters: LookAheadParameters
    ) -> None:
        self._instance, self._problem, self._parameters = instance, problem, parameters
        self._stated = [kind for kind in workload_types_of(instance) if kind.probability]
        self._demands: dict[DemandKey, Job] = {}
        """Every type so far, in an order that only grows."""
        self._shape_of_type = self.shape = self.machine = np.zeros(0, np.int64)
        self.slots: SlotIndices = np.zeros((0, 1), np.int16)
        self._learned_from = 0
        self._expect(self._stated)

    def learn_from(self, jobs: Sequence[Job]) -> None:
        """Correct the stated types by all jobs so far. The more there are, the more they count."""
        parameters = self._parameters
        if not self._stated or len(jobs) <= self._learned_from * parameters.relearning_growth:
            return
        self._learned_from = len(jobs)
        trust = parameters.stated_jobs / (parameters.stated_jobs + len(jobs))
        self._expect(
            [*_scaled(self._stated, trust), *_scaled(learn_workload_types(jobs), 1 - trust)]
        )

    def _expect(self, types: Sequence[WorkloadType]) -> None:
        """The imagined jobs keep their spots."""
        probability: dict[DemandKey, float] = defaultdict(float)
        for kind in types:
            probability[key := demand_key(kind)] += kind.probability
            self._demands.setdefault(key, Job(id="imagined", **demand_fields(kind)))
        jobs, problem = list(self._demands.values()), self._problem
        changes = {"jobs": jobs, "running": [], "services": [], "groups": [], "workload_types": []}
        typical = compile_instance(self._instance.model_copy(update=changes))
        self.shape = typical.jobs.shape[first_places(self._shape_of_type)[self.shape]]
        self._shape_of_type = typical.jobs.shape
        self._real_row, rows, self._eligibility = _joint_eligibility(problem, typical)
        self._shapes = shapes = typical.shapes.replace(restriction=rows)
        weights = np.bincount(typical.jobs.shape, [probability[key] for key in self._demands])
        self._probability = weights / (weights.sum() or 1)
        demand, shares = (
            self._probability * shapes.gpu_size,
            shapes.share_slots_of(typical.machines),
        )
        self.mostly_shared = bool(demand[shares].sum() > demand[~shares].sum())
        """Whether jobs that share a slot bring most of the GPU demand."""
        self.capacity = float(typical.machines.gpu.sum(dtype=float))
        self._largest_slot = float(typical.machines.largest_slot.max(initial=1))
        self.width = max(problem.jobs.most_slots, typical.jobs.most_slots)
        wider = ((0, 0), (0, self.width - self.slots.shape[1]))
        self.slots = np.pad(self.slots, wider, constant_values=NONE)

    def start(self, real: Problem, gpu_to_come: float) -> tuple[Problem, Layout, Ints]:
        """Add the imagined jobs. Real jobs start on the spots of imagined ones that are alike.

        Return the problem, a legal layout, and per job a number shared by those that are alike.
        """
        count, first = len(real.jobs), len(real.shapes)
        joint = self._joint_problem(real, expected := self._expected(gpu_to_come))
        of_shape, _ = joint.shapes.alike()
        kind = of_shape[joint.jobs.shape] + len(of_shape) * (joint.jobs.group + 1)
        # The annealing alone chooses shapes, so each job with an option is a kind of its own.
        kind[joint.is_alternative] = -1 - np.flatnonzero(joint.is_alternative)
        old = np.flatnonzero(self.machine != NONE)
        spot = _matches(kind, of_shape[first + self.shape[old]])
        layout = Layout.untouched(joint)
        layout.machine[spot != NONE] = self.machine[old[spot[spot != NONE]]]
        layout.slots[spot != NONE] = self.slots[old[spot[spot != NONE]]]
        # Real jobs may have come by other means, or moved, since these spots were planned.
        state = State(joint, layout)
        overfull = state.rooms.overfull_machines()
        out = looked_up(overfull, layout.machine, False)
        for job in np.flatnonzero(real.jobs.limit_set * (layout.machine[:count] != NONE))[
            ::-1
        ].tolist():
            if state.exceeded_limit(job) != NONE:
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
        mean = float(self._probability @ self._shapes.gpu_size)
        count = min(max(gpu_to_come, 0) / mean, self._parameters.most_imagined_jobs) if mean else 0
        return np.repeat(
            np.arange(len(self._probability)), np.rint(count * self._probability).astype(int)
        )

    def _joint_problem(self, real: Problem, imagined: Ints) -> Problem:
        """The batch, and then jobs of these imagined shapes, which no quota or stage counts.

        Any real job is worth more than all that a machine's imagined jobs are.
        """
        parameters, gpu_size = self._parameters, self._shapes.gpu_size
        slot_worth = parameters.service_weight * real.cost_scale
        slots = np.where(gpu_size > 0, gpu_size / self._largest_slot, parameters.cpu_job_share)
        precedence = 100 * parameters.service_weight * real.cost_scale * real.machines.most_slots
        dearest, needs = real.jobs.penalty.max(initial=0) or 1, real.choices.needs
        worth = real.jobs.penalty / dearest
        # Each replica, and each member of the widest shape, counts as a real job.
        members = np.ones(len(needs))
        np.maximum.at(members, real.choices.need, np.diff(real.by_option[1]))
        unmet = precedence * (members + 1000 * needs.penalty / dearest)
        most_activation = parameters.most_activation_share * real.cost_scale
        batch = real.replace(
            machines=real.machines.replace(
                activation=real.machines.activation.clip(0, most_activation)
            ),
            shapes=real.shapes.replace(restriction=self._real_row[real.shapes.restriction]),
            jobs=real.jobs.replace(
                urgency=np.arange(len(real.jobs)), penalty=precedence * (1 + 1000 * worth)
            ),
            eligibility=self._eligibility,
            choices=real.choices.replace(needs=needs.replace(penalty=unmet)),
        )
        to_come = Jobs.waiting(imagined, self.width).replace(penalty=slot_worth * slots[imagined])
        return batch.with_more_jobs(self._shapes, to_come)


def _scaled(types: Sequence[WorkloadType], total: float) -> list[WorkloadType]:
    factor = total / sum(kind.probability for kind in types)
    return [kind.model_copy(update={"probability": factor * kind.probability}) for kind in types]


def _joint_eligibility(real: Problem, typical: Problem) -> tuple[Ints, Ints, Eligibility]:
    """The rows of the real restrictions and of the imagined shapes, in one table of no repeats."""
    # The real problem's profiles tell at least as many machines apart.
    examples, own = first_places(real.machines.profile), real.eligibility
    rows = [own.edges[first:end] for first, end in pairwise(own.start.tolist())]
    for shape in range(len(typical.shapes)):
        rows.append(np.flatnonzero(np.diff(typical.eligible(shape, examples), prepend=0, append=0)))
    row, distinct = numbered(tuple(edges.tolist()) for edges in rows)
    joint = Eligibility(own.profile_count, starts(distinct), ints(chain.from_iterable(distinct)))
    return row[: len(own.start) - 1], row[len(own.start) - 1 :], joint


def _matches(wanted: Ints, offered: Ints) -> Ints:
    """For each wanted kind in turn, the index of an offered one of its own, or NONE."""
    order = np.append(np.argsort(offered, kind="stable"), NONE)
    ordered = offered[order[:-1]]
    at = ordered.searchsorted(wanted) + rank_among_equals(wanted)
    return order[np.where(at < ordered.searchsorted(wanted, "right"), at, NONE)]
