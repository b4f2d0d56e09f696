"""What a plan does with a job and with its group, and why."""

from functools import cached_property

from fragpack.checker import Cluster
from fragpack.engine.compiling import compile_instance, expanded, with_every_job_changeable
from fragpack.engine.explanations.choices import ChoiceDiagnosis
from fragpack.engine.explanations.reasons import Diagnosis
from fragpack.engine.explanations.spots import Spots
from fragpack.engine.plans import layout_of, names_of
from fragpack.model import Fallback, Group, Instance, Job, Plan, RunningJob
from fragpack.model.default_weights import resolve_weights
from fragpack.model.fields import Record
from fragpack.model.instance import without_variants
from fragpack.model.phrases import Phrases
from fragpack.model.quotas import GPU_UNITS
from fragpack.model.schedule import with_all_arrived
from fragpack.model.variants import Variant, group_key, plain_group, submitted_id
from fragpack.operating.teams import claim_on
from fragpack.wording import listed


class Member(Record):
    job: str
    state: str
    machine: str | None


class GangRoom(Record):
    """No more of a group's waiting members fit under this rule and those before it."""

    rule: str
    """First "room", with any `max_per_machine`; then "same_gpu_type", "same_label", "segment"
    and "skew".
    """
    now: int
    if_empty: int | None
    """With nothing on any machine; None for a group that has members on the cluster."""


class GroupExplanation(Record):
    """A group as the plan leaves it."""

    group: Group
    members: list[Member]
    spans: dict[str, list[str]]
    """For each label that its rules name, the values on its members' machines."""
    room: list[GangRoom]
    """Empty if no member waits."""


class PlanOutcome:
    """Of a legal plan, for an instance that states its workload types."""

    def __init__(self, instance: Instance, plan: Plan) -> None:
        self.cluster = Cluster(instance, plan).require_legal()
        self._instance = instance = self.cluster.instance
        self._placements = {row.job: row for row in plan.placements}
        self._reservations = plan.reservations
        self.weights = resolve_weights(instance, plan.weights)
        self.beneficiaries = {row.job: row.makes_room_for for row in plan.evictions}
        self._as_solved = instance if self.cluster.to_come else with_all_arrived(instance)
        self._freed = freed = with_every_job_changeable(expanded(without_variants(self._as_solved)))
        self._problem = compile_instance(freed, self.weights)
        self._names = names_of(freed)
        self._layout = layout_of(freed, self._problem, plan, self._names)

    def row_of(self, job: Job) -> int:
        """For a job that is on the cluster, or has no choice."""
        if job.id in self._placements:
            return self._names.job_of(self._placements[job.id])
        return [other.id for other in (*self._freed.jobs, *self._freed.running)].index(job.id)

    def likeliest(self, name: str) -> tuple[Job, int, str | None, str | None]:
        """Of a service, or a job with shapes that is left out: the shape nearest to running.

        That comes with its row, and with the reason why the job is left out or the service short.
        """
        jobs = self._freed.jobs
        need = self._problem.need.item([submitted_id(job) for job in jobs].index(name))
        row = self._choices.likeliest(need)
        if name not in self.cluster.supplies:
            return jobs[row], row, *self._choices.of_job(need)
        if self.cluster.supplies[name].unmet():
            return jobs[row], row, *self._choices.of_service(need)
        return jobs[row], row, None, None

    def fallback_of(self, job: Job) -> Fallback | None:
        """For a job that is placed."""
        if not isinstance(job, Variant) or job.service or not job.shape:
            return None
        code, detail = self._choices.of_first_shape(self._problem.need.item(self.row_of(job)))
        return Fallback(job=job.of.id, shape=job.shape, reason=code, detail=detail)

    def spots_without(self, row: int) -> Spots:
        """With every other job where the plan leaves it."""
        return Spots.without(row, self._as_solved, self.weights, self._problem, self._layout)

    def state_of(self, job: Job) -> str:
        cluster = self.cluster
        if not isinstance(job, RunningJob):
            return "placed" if job.id in cluster.placed else "unplaced"
        if job.id in cluster.evicted:
            return "evicted"
        return "moved" if job.id in cluster.moved else "running"

    def reason(self, job: Job) -> tuple[str | None, str | None]:
        if job.id in self.cluster.spots:
            return None, None
        if isinstance(job, RunningJob):
            return "evicted", self._eviction_text(job)
        return self._diagnosis.reason(self.row_of(job))

    def _eviction_text(self, job: RunningJob) -> str:
        text = f"has rank {job.rank} and ran on {job.machine!r}"
        jobs = {other.id: other for other in (*self._instance.jobs, *self._instance.running)}
        if not (helped := [jobs[id] for id in self.beneficiaries[job.id] if id in jobs]):
            return f"{text}; the plan names no job that it makes room for"
        claims = {other.id: claim_on(self.cluster, job, other) for other in helped}
        if all(claims.values()):
            text = f"ran on {job.machine!r}"
        if any(claims.values()):
            text += self._as_borrower(job)
        grounds = {id: f"entitled by {quota!r}" for id, quota in claims.items() if quota}
        names = listed([f"{j.id!r} ({grounds.get(j.id, f'rank {j.rank}')})" for j in helped])
        if any((host := self.cluster.host(j.id)) and host.id == job.machine for j in helped):
            return f"{text}; it makes room there for {names}"
        ids_of = self.cluster.holdings.tree.ids_of
        shared = [name for name in ids_of(job) if any(name in ids_of(other) for other in helped)]
        fellows = {j.machine for j in self._instance.running if job.group and j.group == job.group}
        if any((host := self.cluster.host(j.id)) and host.id in fellows for j in helped):
            return f"{text}; it goes with its gang {job.group!r}, which makes room for {names}"
        return f"{text}; it makes room{f' in quota {shared[0]!r}' if shared else ''} for {names}"

    def _as_borrower(self, job: RunningJob) -> str:
        """Nothing for a job within its guarantees, which its own team's higher ranks replace."""
        holdings, host = self.cluster.holdings, self.cluster.rooms[job.machine].machine
        over = (quota for quota in holdings.tree.of(job) if quota.covers(host.gpu_type))
        guarantees = [(quota, quota.guarantee) for quota in over if quota.guarantee is not None]
        for quota, guarantee in guarantees:
            if (before := holdings.before(quota, GPU_UNITS)) > guarantee:
                phrases = Phrases(self._instance.units)
                (held, owed), noun = phrases.of_cap(GPU_UNITS, before, guarantee)
                return f" while {quota.id!r} held {held}{noun}, above its guarantee of {owed}"
        return "" if guarantees else " under no guarantee"

    def group_of(self, job: Job) -> GroupExplanation | None:
        if job.group is None:
            return None
        instance, key = self._freed, group_key(job)
        index = list(map(group_key, instance.groups)).index(key)
        group = plain_group(instance.groups[index])
        jobs = list(
            {j.id: j for j in (*instance.running, *instance.jobs) if group_key(j) == key}.values()
        )
        hosts = [self.cluster.host(other.id) for other in jobs]
        members = [
            Member(job=other.id, state=self.state_of(other), machine=host.id if host else None)
            for other, host in zip(jobs, hosts, strict=True)
        ]
        labels = [group.same_label, *group.near_labels, *group.apart_labels]
        labels += [rule.label for rule in (group.segment, group.spread) if rule]
        spans = {
            label: sorted({host.labels[label] for host in hosts if host and label in host.labels})
            for label in labels
            if label and any(hosts)
        }
        waits = any(member.state == "unplaced" for member in members)
        rules = self._diagnosis.room_by_rule(index) if waits else []
        room = [GangRoom(rule=rule, now=now, if_empty=if_empty) for rule, now, if_empty in rules]
        return GroupExplanation(group=group, members=members, spans=spans, room=room)

    @cached_property
    def _diagnosis(self) -> Diagnosis:
        return Diagnosis(self._freed, self._problem, self._layout, self._reservations)

    @cached_property
    def _choices(self) -> ChoiceDiagnosis:
        return ChoiceDiagnosis(self._freed, self._diagnosis)
