"""Which waiting jobs their quotas' guarantees entitle to room."""

from collections import Counter, defaultdict
from collections.abc import Collection, Hashable, Iterable, Mapping, Sequence, Set
from functools import cached_property
from typing import NamedTuple

from fragpack.model.instance import Instance
from fragpack.model.jobs import GpuSizes, Job, demand_key, gpu_key
from fragpack.model.machine import Machine
from fragpack.model.quotas import GPU_UNITS, Quota, QuotaTree
from fragpack.model.room import Room, excluding_rule
from fragpack.model.schedule import jobs_to_come
from fragpack.model.variants import as_given, in_each_shape, submitted_id

_GpuTypes = Set[str | None]


class Claims(NamedTuple):
    """Both are by the ids under which jobs were submitted."""

    entitled: Mapping[str, str]
    """Each such job, with the lowest quota in its tree that entitles it."""
    depth: Mapping[str, int]
    """Of the lowest guarantee that has room for a job's submission beside the running jobs."""

    def is_entitled(self, job: Job) -> bool:
        return bool(self.entitled) and submitted_id(job) in self.entitled

    def standing(self, job: Job) -> tuple[bool, int]:
        """A waiting job goes before those with a lower one."""
        return self.is_entitled(job), job.rank


NO_CLAIMS = Claims({}, {})


def claims_of(instance: Instance, to_come: Set[str] | None = None) -> Claims:
    """Jobs that are `to_come`, by default after a stated `now`, have none."""
    if all(quota.guarantee is None for quota in instance.quotas):
        return NO_CLAIMS
    entitlement, held = Entitlement(instance), Counter[str]()
    machines = {machine.id: machine for machine in instance.machines}
    gpu_size = GpuSizes(instance.machines)
    for job in instance.running:
        for quota in entitlement.guarantees_of(job):
            at_largest = (job.profile or isinstance(job.gpu_units, dict)) and not quota.gpu_type
            amount = quota.held(GPU_UNITS, job, machines[job.machine])
            held[quota.id] += gpu_size(job) if at_largest else amount
    to_come = jobs_to_come(instance) if to_come is None else to_come
    later = {submitted_id(job) for job in instance.jobs if job.id in to_come} if to_come else set()
    evictable = (job for job in instance.running if job.preemptible and not job.withheld)
    return entitlement.claims(
        [job for job in as_given(instance.jobs) if job.id not in later],
        held,
        {machines[job.machine].gpu_type for job in evictable},
    )


class Entitlement:
    """The rule, for an instance's machines, groups and quotas, and any jobs of its batch."""

    def __init__(self, instance: Instance) -> None:
        self._instance, self._tree = instance, QuotaTree(instance.quotas)
        self._gangs = {group.id for group in instance.groups if group.min_placed}
        self._gpu_size = GpuSizes(instance.machines)
        self._sizes: dict[Hashable, int] = {}
        self._types: dict[Hashable, _GpuTypes] = {}

    def guarantees_of(self, job: Job) -> list[Quota]:
        return [quota for quota in self._tree.of(job) if quota.guarantee is not None]

    def claims(
        self, waiting: Iterable[Job], held: Mapping[str, int], evictable_types: _GpuTypes
    ) -> Claims:
        """`held` has each quota's GPU units, and `evictable_types` those with preemptible jobs."""
        tree, taken = self._tree, Counter[str]()
        entitled, depth, claimed_below = dict[str, str](), dict[str, int](), set[str]()
        for submission in self._submissions(waiting):
            fitting = {}
            for name, members in self._by_guarantee(submission).items():
                size = sum(self._size(tree.by_id[name], job) for job in members)
                left = tree.claimable[name] - held.get(name, 0)
                if 0 < size <= left:
                    depth |= {job.id: tree.depth[name] for job in members}
                    claimed_below.update(upper.id for upper in tree.above(tree.by_id[name]))
                if 0 < size <= left - taken[name] and all(map(self._types_for, members)):
                    fitting[name] = size, members
            quotas = [tree.by_id[name] for name in fitting]
            for quota in quotas:
                size, members = fitting[quota.id]
                if not quota.gpu_type or self._is_covered(members, quota, quotas, evictable_types):
                    taken[quota.id] += size
                    entitled |= {job.id: quota.id for job in members}
        # A department's claim is on those outside it. Beside a team's, it could evict a sibling.
        divided = {name for name in claimed_below if self._lends_within(name, held)}
        return Claims({job: name for job, name in entitled.items() if name not in divided}, depth)

    def _lends_within(self, department: str, held: Mapping[str, int]) -> bool:
        """Whether it holds work that none of its teams is guaranteed."""
        teams = self._tree.teams.get(department, ())
        owed = sum(min(held.get(team.id, 0), team.guarantee or 0) for team in teams)
        return held.get(department, 0) > owed

    def _submissions(self, waiting: Iterable[Job]) -> list[list[Job]]:
        """By rank, and then in order."""
        together = defaultdict(list)
        for job in waiting:
            if job.quotas and job.reclaims and not job.withheld:
                together[(job.group,) if job.group in self._gangs else job.id].append(job)
        return sorted(together.values(), key=lambda jobs: -jobs[0].rank)

    def _by_guarantee(self, jobs: Sequence[Job]) -> dict[str, list[Job]]:
        """From the top of the tree down."""
        members = defaultdict(list)
        for job in jobs:
            for quota in self.guarantees_of(job):
                members[quota.id].append(job)
        return {name: members[name] for name in sorted(members, key=self._tree.depth.__getitem__)}

    def _is_covered(
        self, jobs: Sequence[Job], quota: Quota, fitting: Collection[Quota], evictable: _GpuTypes
    ) -> bool:
        """A guarantee on some types must not get anyone evicted on another."""
        types = {name for job in jobs if self._size(quota, job) for name in self._types_for(job)}
        is_safe = all(any(each.covers(name) for each in fitting) for name in types & evictable)
        return is_safe and any(map(quota.covers, types))

    def _size(self, quota: Quota, job: Job) -> int:
        """The most that it could hold of the quota, in any shape."""
        if job.shapes:
            return max(self._size(quota, each) * each.machine_count for each in in_each_shape(job))
        if not quota.gpu_type:
            return self._gpu_size(job)
        if (key := (quota.id, gpu_key(job))) not in self._sizes:
            hosts = (machine for machine in self._machines if job.accepts_card(machine.card))
            self._sizes[key] = max((quota.held(GPU_UNITS, job, each) for each in hosts), default=0)
        return self._sizes[key]

    def _types_for(self, job: Job) -> _GpuTypes:
        """Those of the machines that would hold it if they were empty."""
        if job.shapes:
            return {name for each in in_each_shape(job) for name in self._types_for(each)}
        key = demand_key(job), repr((job.selector, job.tolerations, job.resources))
        if key not in self._types:
            found = self._types[key] = set[str | None]()
            # Reservations add resources whose names start so, and they change no claim.
            own = {name: amount for name, amount in job.resources.items() if name[:1] != "\0"}
            job = job.model_copy(update={"resources": own})
            for machine in self._machines:
                if machine.gpu_type not in found and _fits_when_empty(job, machine):
                    found.add(machine.gpu_type)
        return self._types[key]

    @cached_property
    def _machines(self) -> list[Machine]:
        """One of each kind that the batch can tell apart."""
        parts = (part for job in self._instance.jobs for part in (job, *(job.shapes or ())))
        labels = sorted({label for part in parts for label in part.selector or ()})

        def kind_of(machine: Machine) -> Hashable:
            room = machine.cpu_units, machine.memory_units, *machine.resources.items()
            marks = machine.schedulable, *map(machine.labels.get, labels), *machine.taints
            return machine.card, tuple(machine.gpu_slots), repr(machine.offers), room, marks

        return list({kind_of(machine): machine for machine in self._instance.machines}.values())


def _fits_when_empty(job: Job, machine: Machine) -> bool:
    if excluding_rule(job, machine):
        return False
    room = Room.of(machine)
    return len(room.slots_for(job)) >= job.gpu_count and not room.shortfall(job, (), None)
