"""The marginal score of one spot, for schedulers that make their own choices."""

from collections.abc import Iterable, Sequence

from fragpack.checker import Cluster
from fragpack.engine.explanations.spots import LASTING_RULES, positions_of, slots_and_starts
from fragpack.engine.roster import Entry, Roster
from fragpack.model import InputError, Instance, Job, Objective, Plan
from fragpack.model.ageing import with_patience
from fragpack.model.conversion import in_own_units
from fragpack.model.default_weights import resolve_weights
from fragpack.model.errors import near_match, require_type
from fragpack.model.multi_machine import stands_for_gang
from fragpack.model.room import Starts
from fragpack.model.variants import Variant, plain_group, stated_fields
from fragpack.model.workload import with_workload_types


class ClusterState:
    """A cluster on which to score, place and remove jobs one at a time.

    It starts as the instance stands, or after the plan. Weights and workload types are settled
    once, here, so that each later call costs only as much as one machine.
    """

    def __init__(self, instance: Instance, plan: Plan | None = None) -> None:
        cluster = Cluster(instance, plan).require_legal()
        self.instance = instance
        weights = resolve_weights(instance, None if plan is None else plan.weights)
        self._machines = {machine.id: at for at, machine in enumerate(instance.machines)}
        entries, plain = {}, _with_plain_jobs(cluster)
        for job in (*plain.running, *plain.jobs):
            if job.id in cluster.spots:
                machine, slots, starts = cluster.spots[job.id]
                entries[job.id] = Entry(job, self._machines[machine], positions_of(slots, starts))
            elif job.id in cluster.evicted:
                entries[job.id] = Entry(job, None, [])
        self._roster = Roster(plain, weights, entries)

    def free_slots(self, machine: str) -> list[int]:
        """The free GPU units of each slot of a machine."""
        return self._roster.spots.free_slots(self._index(machine))

    def spot(self, job: str) -> tuple[str, list[int]] | None:
        """The machine and slots of the job with this id, if it is on the cluster."""
        require_type("job", job, str)
        entry = self._roster.entries.get(job)
        if entry is None or entry.machine is None:
            return None
        return self.instance.machines[entry.machine].id, slots_and_starts(entry.positions)[0]

    def starts(self, job: str) -> list[int] | None:
        """Where its instances start, in the order of its slots; None unless it has some."""
        entry = self._roster.entries[job] if self.spot(job) else None
        return slots_and_starts(entry.positions)[1] if entry and entry.job.profile else None

    def place(
        self, job: Job, machine: str, slots: Sequence[int] = (), starts: Starts = None
    ) -> None:
        """Put a job on the cluster. A gang's `min_placed` and whole segments are for the caller.

        Here and below, a job with a profile but no `starts` gets those that block least.
        """
        at = self._index_for(job, machine)
        if rule := self.obstacle(job, machine, slots, starts):
            raise InputError(f"job {job.id!r} cannot go on {machine!r}: {rule}")
        with self._roster.waiting(job := self._in_its_units(job)) as row:
            positions = self._roster.spots.positions(job, row, at, slots, starts)
        self._roster.place(job, at, positions)

    def remove(self, job: str) -> None:
        """Take the job with this id off the cluster."""
        if self.spot(job) is None:
            raise InputError(f"job {job!r} is not on the cluster")
        self._roster.remove(job)

    def obstacle(
        self, job: Job, machine: str, slots: Sequence[int] | None = None, starts: Starts = None
    ) -> str | None:
        """The first rule that keeps a job off these slots, or off the whole machine, if any.

        One of "withheld", "gpu_type", "profile", "geometry", "selector", "taint", "cordon",
        "closure", "too_small" (even when empty), "gpu", "cpu", "memory", "resource",
        "max_per_machine", "same_label", "same_gpu_type", "segment", "skew", "survive", "quota" and
        "disruptions".
        """
        require_type("job", job, Job)
        require_type("slots", slots, Iterable, optional=True)
        require_type("starts", starts, Iterable, optional=True)
        at = self._index(machine)
        with self._roster.waiting(job := self._in_its_units(job)) as row:
            spots = self._roster.spots
            if slots is None:
                return spots.obstacle(job, row, at)
            if (rule := spots.obstacle(job, row, at)) in LASTING_RULES:
                return rule
            return spots.obstacle(job, row, at, spots.positions(job, row, at, slots, starts))

    def change(
        self, job: Job, machine: str, slots: Sequence[int], starts: Starts = None
    ) -> Objective:
        """As `marginal_score`, but for any spot with room, such as one that a cordon has closed."""
        require_type("slots", slots, Iterable)
        require_type("starts", starts, Iterable, optional=True)
        at = self._index_for(job, machine)
        with self._roster.waiting(job := self._in_its_units(job)) as row:
            spots = self._roster.spots
            return spots.change(job, row, at, spots.positions(job, row, at, slots, starts))

    def slot_choices(self, job: Job, machine: str) -> list[list[int]]:
        """The choices of slots with room that differ, tightest first; of equal slots, the first."""
        require_type("job", job, Job)
        with self._roster.waiting(self._in_its_units(job)) as row:
            choices = self._roster.spots.slot_choices(row, self._index(machine))
        return list(map(list, dict.fromkeys(tuple(slots_and_starts(each)[0]) for each in choices)))

    def _in_its_units(self, job: Job) -> Job:
        instance = self.instance
        converted: Job = in_own_units(_on_one_machine(job), instance.units, instance.machines)
        return converted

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


def marginal_score(
    cluster: Instance | ClusterState,
    job: Job,
    machine: str,
    slots: Sequence[int] = (),
    starts: Starts = None,
) -> Objective | None:
    """What putting a job on these slots changes, against leaving it out; None if it cannot go.

    The components are unweighted and `total` is their weighted sum: the lowest is the greedy
    rule's choice, and above 0 the job is better left out. In a loop, pass a `ClusterState`.
    """
    require_type("cluster", cluster, Instance, ClusterState)
    state = cluster if isinstance(cluster, ClusterState) else ClusterState(cluster)
    if state.obstacle(job, machine, slots, starts):
        return None
    return state.change(job, machine, slots, starts)


def _with_plain_jobs(cluster: Cluster) -> Instance:
    """Each job with shapes is in the one that it got, or is gone."""
    instance = with_patience(with_workload_types(cluster.instance))
    jobs = [
        Job(**stated_fields(job)) if isinstance(job, Variant) else job
        for job in instance.jobs
        if job.id in cluster.placed or not isinstance(job, Variant)
    ]
    return instance.model_copy(
        update={"jobs": jobs, "groups": list(map(plain_group, instance.groups))}
    )


def _on_one_machine(job: Job) -> Job:
    if job.shapes:
        raise InputError(f"job {job.id!r} has shapes; give it as a plain job of one of them")
    if stands_for_gang(job):
        cause = "stands for a gang; put it in the instance, and give its members one by one"
        raise InputError(f"job {job.id!r} {cause}")
    return job
