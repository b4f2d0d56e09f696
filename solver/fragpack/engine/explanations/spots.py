"""One job's spots on a state of the core: the rule that closes one, and what taking it changes."""

from collections.abc import Sequence

from fragpack.engine.compiling import with_unweighted_estimate
from fragpack.model import InputError, Instance, Job, Objective, RunningJob, Service, costs
from fragpack.model.room import Starts, excluding_rule, slot_fault, spot_fault
from fragpack.model.schedule import is_to_come
from fragpack.model.variants import Variant, part_of_job, service_of
from fragpack_heuristics.arrays import NONE
from fragpack_heuristics.core import Barrier, RuleWalk, State
from fragpack_heuristics.cuts import positions_of, slots_and_starts
from fragpack_heuristics.problem import Layout, Problem
from fragpack_heuristics.rules import Spread

__all__ = ["LASTING_RULES", "RULES", "Spots", "positions_of", "slots_and_starts"]

RULES = {
    "withheld": "it is withheld",
    "not_arrived": "it has not arrived",
    "gpu_type": "another GPU type",
    "gpu_memory": "cards with too little memory",
    "profile": "cards that do not offer its profile",
    "geometry": "cards that are cut",
    "selector": "labels do not match its selector",
    "taint": "a taint that it does not tolerate",
    "cordon": "cordoned",
    "closure": "closed before it would end",
    "survive": "no value of the label that its service is to survive",
    "too_small": "too small even when empty",
    "gpu": "too little GPU free",
    "misaligned": "enough slices free, but misaligned",
    "offers": "enough slices free, but not offered as its profile",
    "cpu": "too little CPU free",
    "memory": "too little memory free",
    "resource": "too little of another resource free",
    "max_per_machine": "its group's max_per_machine",
    "same_label": "its group's same_label",
    "same_gpu_type": "its group's same_gpu_type",
    "segment": "the label of its group's segment",
    "skew": "its group's spread",
    "quota": "a cap of one of its quotas",
    "disruptions": "the disruptions of one of its quotas",
}
"""Each rule, in the order in which they are tried, and what reports call it."""
LASTING_RULES = list(RULES)[: list(RULES).index("gpu")]
"""Those that close a machine whatever it holds."""
_NEEDS = ("gpu", "cpu", "memory", "resource")


class Spots:
    """All jobs on the cluster are rows of the state, whose estimate is unweighted.

    Each question is about a job whose `row` is on no machine, and a machine by its index. Slots
    are positions, as in a layout.
    """

    def __init__(self, instance: Instance, weights: dict[str, float], state: State) -> None:
        self.state, self._instance, self._weights = state, instance, weights
        self._losses = costs.Losses(instance)
        self._walk = RuleWalk(state)
        self._services: dict[str | None, Service] = {each.id: each for each in instance.services}

    @classmethod
    def without(
        cls,
        row: int,
        instance: Instance,
        weights: dict[str, float],
        problem: Problem,
        layout: Layout,
    ) -> "Spots":
        """With every other job where the layout has it."""
        state = State(with_unweighted_estimate(problem, instance), layout)
        state.lift(row)
        state.commit()
        return cls(instance, weights, state)

    def free_slots(self, at: int) -> list[int]:
        return self.state.rooms.free_slots(at)[: len(self._instance.machines[at].gpu_slots)]

    def card_states(self, at: int) -> list[tuple[int, ...]]:
        """Per slot, what is equal for those that could hold the same."""
        return self.state.rooms.card_states(at)[: len(self._instance.machines[at].gpu_slots)]

    def slot_choices(self, row: int, at: int) -> list[list[int]]:
        return self.state.rooms.slot_choices(self.state.problem.jobs.shape[row], at)

    def obstacle(
        self, job: Job, row: int, at: int, slots: Sequence[int] | None = None
    ) -> str | None:
        """The first of `RULES` that keeps the job off these slots, or off the whole machine."""
        machine, state = self._instance.machines[at], self.state
        stays = _stays(job, machine.id, slots)
        if job.withheld and not stays:
            return "withheld"
        if not isinstance(job, RunningJob) and is_to_come(job, self._instance):
            return "not_arrived"
        if rule := excluding_rule(job, machine, self._instance.now):
            return rule
        label = service.survive if (service := self._services.get(service_of(job))) else None
        if label and not stays and not machine.labels.get(label):
            return "survive"
        if not state.rooms.fits_unloaded(state.problem.jobs.shape[row], at):
            return "too_small"
        barrier = self._walk.on_machine(row, at, slots)
        if barrier == Barrier.ROOM:
            return _NEEDS[min(self._walk.culprit, len(_NEEDS) - 1)]
        if barrier == Barrier.GROUP:
            return Spread(state.problem.groups.kind[self._walk.culprit]).name.lower()
        if barrier == Barrier.QUOTA:
            return "quota"
        # Until it is back on its own spot, a running job counts as disrupted.
        disrupted = not stays and state.homes[row] != NONE
        return "disruptions" if disrupted and state.exceeded_limit(row) != NONE else None

    def change(self, job: Job, row: int, at: int, slots: Sequence[int]) -> Objective:
        """See `ClusterState.change`."""
        machine, state = self._instance.machines[at], self.state
        before, need = state.fragmentation(at), state.problem.need[row]
        unmet = 0.0 if need == NONE else state.supplies.unmet(need)
        parts = {
            "activation": 0.0 if state.job_counts[at] else machine.activation_cost,
            "price": 0.0 if state.job_counts[at] else machine.price or 0.0,
            "scatter": state.added_scatter(row, at),
        }
        if not state.put_at(row, at, slots):
            raise InputError(f"job {job.id!r} has no room on these slots of {machine.id!r}")
        lost = state.problem.unit * (state.fragmentation(at) - before)
        unmet_change = 0.0 if need == NONE else state.supplies.unmet(need) - unmet
        state.undo()
        parts["fragmentation"] = round(lost, 9) + 0.0
        if isinstance(job, RunningJob):
            parts["migration"] = 0.0 if _stays(job, machine.id, slots) else job.move_cost
        else:
            part = 0.0 if service_of(job) else part_of_job(job)
            now, later = self._instance.now, costs.start_time(self._instance, placed=False)
            parts["unserved"] = 0.0 - self._losses.unserved(job)
            parts["waiting"] = part * (
                costs.waiting(job, now, now) - costs.waiting(job, later, now)
            )
            parts["lateness"] = part * (costs.lateness(job, now) - costs.lateness(job, later))
        if isinstance(job, Variant):
            parts["preference"] = part_of_job(job) * job.stated_shape.cost
        if need != NONE and (service := self._services.get(service_of(job))):
            parts["unserved"] = unmet_change * self._losses.of_service(service) + 0.0
        return Objective(**parts, total=sum(self._weights[name] * parts[name] for name in parts))

    def positions(
        self, job: Job, row: int, at: int, slots: Sequence[int], starts: Starts
    ) -> list[int]:
        """For what a user gives. Without `starts`, instances go where they block least."""
        machine, shape = self._instance.machines[at], self.state.problem.jobs.shape[row]
        fault = slot_fault(job, machine, slots)
        if not fault and starts is None and job.profile and machine.has_profile(job.profile):
            # Where none is free, any start stands for a spot without room.
            starts = [max(self.state.rooms.tightest_start(shape, at, slot), 0) for slot in slots]
        elif fault := spot_fault(job, machine, slots, starts):
            raise InputError(f"job {job.id!r} on {machine.id!r} {fault}")
        return positions_of(slots, starts)


def _stays(job: Job, machine: str, slots: Sequence[int] | None) -> bool:
    """Whether that is, or may be, the spot where a running job is."""
    if not isinstance(job, RunningJob) or job.machine != machine:
        return False
    return slots is None or sorted(slots) == positions_of(job.slots, job.starts)
