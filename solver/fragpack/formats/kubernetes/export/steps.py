"""A plan's steps with their records, and the marks that each leaves on its pod."""

import re
from collections import defaultdict
from typing import NamedTuple

from fragpack.formats.kubernetes import api, marks, origins
from fragpack.formats.kubernetes.gpus import schemes
from fragpack.formats.kubernetes.gpus.cards import replicas_of
from fragpack.model import InputError, Instance, Job, Machine, Placement, Plan, RunningJob
from fragpack.model.jobs import as_names

NAME = r"[a-z0-9]([a-z0-9.-]{0,251}[a-z0-9])?"
POD_ID = re.compile(rf"([a-z0-9]([a-z0-9-]{{0,61}}[a-z0-9])?/)?{NAME}")


class Arrival(NamedTuple):
    """A pod, or a moved pod's replacement, and where it goes."""

    job: Job
    machine: Machine
    slots: list[int]

    @property
    def hostname(self) -> str:
        return self.machine.labels.get(api.HOSTNAME, self.machine.id)

    @property
    def is_yet_to_be_made(self) -> bool:
        """Whether the import saw the cluster, and this pod only as a manifest or queued work."""
        return bool(origins.seen(self.machine)) and not origins.seen(self.job)

    @property
    def record(self) -> dict[str, str]:
        """Annotations that only say what was planned."""
        record = {marks.PLANNED_NODE: self.machine.id}
        if self.slots:
            record["fragpack/gpu-slots"] = ",".join(map(str, self.slots))
        if self._card_ids:
            record[schemes.CARD_IDS_LABEL] = self._card_ids
        return record

    @property
    def choice_of_cards(self) -> dict[str, str]:
        """The annotation that makes the machine's scheme use these cards, if it has one."""
        scheme = self.machine.labels.get(schemes.SCHEME_LABEL, "")
        if scheme == schemes.OPEN_GPU_SHARE and self.slots:
            return {schemes.OPEN_GPU_INDEX: "-".join(map(str, self.slots))}
        if scheme in schemes.VIRTUAL and self._card_ids:
            return {schemes.VIRTUAL[scheme].use_cards: self._card_ids}
        return {}

    @property
    def pin_annotations(self) -> dict[str, str]:
        is_own_choice = len(as_names(self.job.selector.get(api.HOSTNAME))) == 1
        mark = {} if is_own_choice else {marks.PINNED_BY_PLAN: "true"}
        return self.record | self.choice_of_cards | mark

    @property
    def needs_scheduler(self) -> bool:
        """Whether a Binding would skip the handing out of a card or a volume."""
        job, machine = self.job, self.machine
        if origins.seen(job, origins.NEEDS_SCHEDULER):
            return True
        if not self.slots:
            return False
        is_part = job.units_on(machine.gpu_type) < max(machine.gpu_slots)
        is_sliced = replicas_of(machine.labels) > 1
        return schemes.SCHEME_LABEL in machine.labels or (is_part and not is_sliced)

    @property
    def _card_ids(self) -> str:
        ids = self.machine.labels.get(schemes.CARD_IDS_LABEL, "").split(",")
        return ",".join(id for slot, id in enumerate(ids) if slot in self.slots)


class Steps:
    def __init__(self, instance: Instance, plan: Plan) -> None:
        self.instance = instance
        self.machines = {machine.id: machine for machine in instance.machines}
        self.running = {job.id: job for job in instance.running}
        self._jobs = {job.id: job for job in instance.jobs} | self.running
        self.evictions = [self._running(eviction.job) for eviction in plan.evictions]
        self.moves = [
            self._arrival(move)._replace(job=self._running(move.job)) for move in plan.moves
        ]
        self.disrupted = [*self.evictions, *(move.job for move in self.moves)]
        self.placements = self._in_segments([self._arrival(spot) for spot in plan.placements])

    def _job(self, id: str) -> Job:
        if (job := self._jobs.get(id)) is None:
            raise InputError(f"the instance lacks job {id!r}")
        if job.withheld:
            raise InputError(f"the plan touches job {id!r}, which is withheld: {job.withheld}")
        if rule := origins.seen(job, origins.UNMODELLED):
            raise InputError(
                f"pod {id!r} has {rule}, which the plan may break; "
                "import without --plan-withheld to get a plan that can be carried out"
            )
        return job

    def _running(self, id: str) -> RunningJob:
        if not isinstance(job := self._job(id), RunningJob):
            raise InputError(f"the plan moves or evicts job {id!r}, which does not run")
        return job

    def _arrival(self, spot: Placement) -> Arrival:
        if spot.job not in self._jobs or spot.machine not in self.machines:
            raise InputError(f"the instance lacks job {spot.job!r} or machine {spot.machine!r}")
        return Arrival(self._job(spot.job), self.machines[spot.machine], spot.slots)

    def _in_segments(self, arrivals: list[Arrival]) -> list[Arrival]:
        """A plan only counts a gang's pods in each domain. Deal its spots out by segment."""
        labels = {group.id: group.segment.label for group in self.instance.groups if group.segment}
        gangs: dict[str, list[Arrival]] = defaultdict(list)
        for arrival in arrivals:
            if arrival.job.group in labels and origins.seen(arrival.job, origins.SEGMENT):
                gangs[str(arrival.job.group)].append(arrival)
        dealt: dict[str, Arrival] = {}
        for group, members in gangs.items():
            domain = {a.job.id: a.machine.labels.get(labels[group], "") for a in members}
            segment = {a.job.id: origins.seen(a.job, origins.SEGMENT) for a in members}
            if len({(segment[id], domain[id]) for id in domain}) > len({*segment.values()}):
                pods = sorted(members, key=lambda arrival: segment[arrival.job.id])
                spots = sorted(members, key=lambda arrival: domain[arrival.job.id])
                dealt |= {a.job.id: b._replace(job=a.job) for a, b in zip(pods, spots, strict=True)}
        return [dealt.get(arrival.job.id, arrival) for arrival in arrivals]
