"""The marginal score of one spot, for schedulers that make their own choices."""

from collections.abc import Iterable, Sequence

from fragpack.checker import Cluster
from fragpack.engine.explanations.roster import Entry, Roster
from fragpack.model import InputError, Instance, Job, Objective, Plan, RunningJob, costs
from fragpack.model.errors import near_match, require_type
from fragpack.model.multi_machine import stands_for_gang
from fragpack.model.room import excluding_rule, slot_fault
from fragpack_heuristics.arrays import NONE
from fragpack_heuristics.rules import Spread

_NEEDS = ("gpu", "cpu", "memory", "resource")


class ClusterState:
    """A cluster on which to score, place and remove jobs one at a time.

    It starts as the instance stands, or after the plan. Weights and workload types are settled
    once, here, so that each later call costs only as much as one machine.
    """

    def __init__(
        self, instance: Instance, plan: Plan | None = None, after: Cluster | None = None
    ) -> None:
        """`after` is the checker's cluster for the plan, if that is at hand."""
        require_type("after", after, Cluster, optional=True)
        cluster = (after or Cluster(instance, plan)).require_legal()
        self.instance = instance
        self._weights = costs.resolve_weights(instance, None if plan is None else plan.weights)
        self._largest_slot = instance.largest_slot
        self._machines = {machine.id: at for at, machine in enumerate(instance.machines)}
        entries = {}
        for job in (*instance.running, *instance.jobs):
            if job.id in cluster.spots:
                machine, slots = cluster.spots[job.id]
                entries[job.id] = Entry(job, self._machines[machine], slots)
            elif job.id in cluster.evicted:
                entries[job.id] = Entry(job, NONE, [])
        self._roster = Roster(instance, entries)

    def free_slots(self, machine: str) -> list[int]:
        """The free GPU units of each slot of a machine."""
        at = self._index(machine)
        count = len(self.instance.machines[at].gpu_slots)
        return self._roster.state.rooms.slots[at, :count].tolist()

    def spot(self, job: str) -> tuple[str, list[int]] | None:
        """The machine and slots of the job with this id, if it is on the cluster."""
        require_type("job", job, str)
        entry = self._roster.entries.get(job)
        if entry is None or entry.machine == NONE:
            return None
        return self.instance.machines[entry.machine].id, list(entry.slots)

    def place(self, job: Job, machine: str, slots: Sequence[int] = ()) -> None:
        """Put a job on the cluster. A gang's `min_placed` and whole segments are for the caller."""
        at = self._index_for(job, machine)
        if rule := self.obstacle(job, machine, slots):
            raise InputError(f"job {job.id!r} cannot go on {machine!r}: {rule}")
        self._roster.place(job, at, slots)

    def remove(self, job: str) -> None:
        """Take the job with this id off the cluster."""
        if self.spot(job) is None:
            raise InputError(f"job {job!r} is not on the cluster")
        self._roster.remove(job)

    def obstacle(self, job: Job, machine: str, slots: Sequence[int] | None = None) -> str | None:
        """The first rule that keeps a job off these slots, or off the whole machine, if any.

        One of "withheld", "gpu_type", "selector", "taint", "cordon", "too_small" (even when empty),
        "gpu", "cpu", "memory", "resource", "max_per_machine", "same_label", "same_gpu_type",
        "segment", "quota" and "disruptions".
        """
        require_type("job", job, Job)
        require_type("slots", slots, Iterable, optional=True)
        at, stays = self._index(machine), _stays(job, machine, slots)
        if job.withheld and not stays:
            return "withheld"
        if rule := excluding_rule(job, self.instance.machines[at]):
            return rule
        roster = self._roster
        with roster.waiting(_on_one_machine(job)) as row:
            shape = roster.state.problem.shape[row]
            if roster.empty.unmet_need(shape, at) != NONE:
                return "too_small"
            if slots is not None:
                self._require_slots(job, at, slots)
            if (need := roster.shortage.unmet_need_on(shape, at, slots or ())) != NONE:
                return _NEEDS[min(need, len(_NEEDS) - 1)]
            return self._counter_in_the_way(row, at, stays=stays)

    def _counter_in_the_way(self, row: int, machine: int, *, stays: bool) -> str | None:
        state = self._roster.state
        problem, group = state.problem, state.problem.group[row]
        if group != NONE and (spread := state.groups.closing_spread(group, machine)) != NONE:
            return Spread(problem.groups.kind[spread]).name.lower()
        if state.closing_limit(row, machine) != NONE:
            return "quota"
        # Until it is back on its own spot, a running job counts as disrupted.
        disrupted = not stays and state.homes[row] != NONE
        return "disruptions" if disrupted and self._roster.disrupts_too_many(row) else None

    def change(self, job: Job, machine: str, slots: Sequence[int]) -> Objective:
        """As `marginal_score`, but for any spot with room, such as one that a cordon has closed."""
        require_type("slots", slots, Iterable)
        at = self._index_for(job, machine)
        self._require_slots(job, at, slots)
        with self._roster.waiting(_on_one_machine(job)) as row:
            state = self._roster.state
            group, opens = state.problem.group[row], not state.job_counts[at]
            before = state.fragmentation(at)
            parts = {
                "activation": self.instance.machines[at].activation_cost if opens else 0.0,
                "scatter": 0.0 if group == NONE else state.groups.added_scatter(group, at),
            }
            if not state.put_at(row, at, slots):
                raise InputError(f"job {job.id!r} has no room on these slots of {machine!r}")
            lost = state.problem.unit * (state.fragmentation(at) - before)
            parts["fragmentation"] = round(lost, 9) + 0.0
        if isinstance(job, RunningJob):
            parts["migration"] = 0.0 if _stays(job, machine, slots) else job.move_cost
        else:
            now, later = self.instance.now, costs.start_time(self.instance, placed=False)
            parts["unserved"] = 0.0 - costs.unserved_cost(job, self._largest_slot)
            parts["waiting"] = costs.waiting(job, now, now) - costs.waiting(job, later, now)
            parts["lateness"] = costs.lateness(job, now) - costs.lateness(job, later)
        return Objective(**parts, total=sum(self._weights[name] * parts[name] for name in parts))

    def slot_choices(self, job: Job, machine: str) -> list[list[int]]:
        """The choices of slots with room that differ, tightest first; of equal slots, the first."""
        require_type("job", job, Job)
        with self._roster.waiting(_on_one_machine(job)) as row:
            state = self._roster.state
            return state.rooms.slot_choices(state.problem.shape[row], self._index(machine))

    def _index(self, machine: str) -> int:
        require_type("machine", machine, str)
        if machine not in self._machines:
            raise InputError(f"unknown machine {machine!r}{near_match(machine, self._machines)}")
        return self._machines[machine]

    def _index_for(self, job: Job, machine: str) -> int:
        require_type("job", job, Job)
        at = self._index(machine)
        if self.spot(job.id) is not None:
            raise InputError(f"job {job.id!r} is on the cluster already; remove it first")
        return at

    def _require_slots(self, job: Job, at: int, slots: Sequence[int]) -> None:
        machine = self.instance.machines[at]
        if fault := slot_fault(job, machine, slots):
            raise InputError(f"job {job.id!r} on {machine.id!r} {fault}")


def marginal_score(
    cluster: Instance | ClusterState, job: Job, machine: str, slots: Sequence[int] = ()
) -> Objective | None:
    """What putting a job on these slots changes, against leaving it out; None if it cannot go.

    The components are unweighted and `total` is their weighted sum: the lowest is the greedy
    rule's choice, and above 0 the job is better left out. In a loop, pass a `ClusterState`.
    """
    require_type("cluster", cluster, Instance, ClusterState)
    state = cluster if isinstance(cluster, ClusterState) else ClusterState(cluster)
    return None if state.obstacle(job, machine, slots) else state.change(job, machine, slots)


def _stays(job: Job, machine: str, slots: Sequence[int] | None) -> bool:
    """Whether that is, or may be, the spot where a running job is."""
    if not isinstance(job, RunningJob) or job.machine != machine:
        return False
    return slots is None or set(slots) == set(job.slots)


def _on_one_machine(job: Job) -> Job:
    if stands_for_gang(job):
        cause = "stands for a gang; put it in the instance, and give its members one by one"
        raise InputError(f"job {job.id!r} {cause}")
    return job
