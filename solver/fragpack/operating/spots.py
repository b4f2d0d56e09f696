"""One job's spots on a state of the core: the rule that closes one, and what taking it changes."""

from collections.abc import Sequence
from dataclasses import replace

from fragpack.engine.compiling import compile_instance
from fragpack.model import COMPONENTS, InputError, Instance, Job, Objective, RunningJob, costs
from fragpack.model.room import excluding_rule, slot_fault
from fragpack_heuristics.arrays import NONE
from fragpack_heuristics.core import Rooms, Shortage, State
from fragpack_heuristics.problem import Problem
from fragpack_heuristics.rules import Spread

_NEEDS = ("gpu", "cpu", "memory", "resource")


def compile_for_fragmentation(instance: Instance) -> Problem:
    """Its only cost is the estimate, unweighted."""
    return compile_instance(instance, dict.fromkeys(COMPONENTS, 0.0) | {"fragmentation": 1.0})


def with_unweighted_estimate(problem: Problem, instance: Instance) -> Problem:
    """A problem of the instance's machines, to measure fragmentation by its stated types."""
    machines = instance.model_copy(update={"jobs": [], "running": [], "groups": [], "quotas": []})
    plain = compile_for_fragmentation(machines)
    return replace(problem, estimator=plain.estimator, unit=plain.unit)


class Spots:
    """All jobs on the cluster are rows of the state, whose estimate is unweighted.

    Each question is about a job whose `row` is on no machine, and a machine by its index.
    """

    def __init__(self, instance: Instance, weights: dict[str, float], state: State) -> None:
        self.state, self._instance, self._weights = state, instance, weights
        self._largest_slot = instance.largest_slot
        self._now, self._empty = Shortage(state.rooms), Shortage(Rooms(state.problem))

    def free_slots(self, at: int) -> list[int]:
        return self.state.rooms.slots[at, : len(self._instance.machines[at].gpu_slots)].tolist()

    def slot_choices(self, row: int, at: int) -> list[list[int]]:
        return self.state.rooms.slot_choices(self.state.problem.shape[row], at)

    def obstacle(
        self, job: Job, row: int, at: int, slots: Sequence[int] | None = None
    ) -> str | None:
        """See `ClusterState.obstacle`."""
        machine, state = self._instance.machines[at], self.state
        problem, stays = state.problem, _stays(job, machine.id, slots)
        if job.withheld and not stays:
            return "withheld"
        if rule := excluding_rule(job, machine):
            return rule
        shape, group = problem.shape[row], problem.group[row]
        if self._empty.unmet_need(shape, at) != NONE:
            return "too_small"
        if slots is not None:
            self._require_slots(job, at, slots)
        if (need := self._now.unmet_need_on(shape, at, slots or ())) != NONE:
            return _NEEDS[min(need, len(_NEEDS) - 1)]
        if group != NONE and (spread := state.groups.closing_spread(group, at)) != NONE:
            return Spread(problem.groups.kind[spread]).name.lower()
        if state.closing_limit(row, at) != NONE:
            return "quota"
        # Until it is back on its own spot, a running job counts as disrupted.
        disrupted = not stays and state.homes[row] != NONE
        too_many = disrupted and state.limits.exceeded(problem.limit_set[row]) != NONE
        return "disruptions" if too_many else None

    def change(self, job: Job, row: int, at: int, slots: Sequence[int]) -> Objective:
        """See `ClusterState.change`."""
        self._require_slots(job, at, slots)
        machine, state = self._instance.machines[at], self.state
        group, before = state.problem.group[row], state.fragmentation(at)
        parts = {
            "activation": 0.0 if state.job_counts[at] else machine.activation_cost,
            "scatter": 0.0 if group == NONE else state.groups.added_scatter(group, at),
        }
        if not state.put_at(row, at, slots):
            raise InputError(f"job {job.id!r} has no room on these slots of {machine.id!r}")
        lost = state.problem.unit * (state.fragmentation(at) - before)
        state.undo()
        parts["fragmentation"] = round(lost, 9) + 0.0
        if isinstance(job, RunningJob):
            parts["migration"] = 0.0 if _stays(job, machine.id, slots) else job.move_cost
        else:
            now, later = self._instance.now, costs.start_time(self._instance, placed=False)
            parts["unserved"] = 0.0 - costs.unserved_cost(job, self._largest_slot)
            parts["waiting"] = costs.waiting(job, now, now) - costs.waiting(job, later, now)
            parts["lateness"] = costs.lateness(job, now) - costs.lateness(job, later)
        return Objective(**parts, total=sum(self._weights[name] * parts[name] for name in parts))

    def _require_slots(self, job: Job, at: int, slots: Sequence[int]) -> None:
        machine = self._instance.machines[at]
        if fault := slot_fault(job, machine, slots):
            raise InputError(f"job {job.id!r} on {machine.id!r} {fault}")


def _stays(job: Job, machine: str, slots: Sequence[int] | None) -> bool:
    """Whether that is, or may be, the spot where a running job is."""
    if not isinstance(job, RunningJob) or job.machine != machine:
        return False
    return slots is None or set(slots) == set(job.slots)
