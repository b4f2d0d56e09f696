"""A plan's steps with their records, and the marks that each leaves on its pod."""

import re
from collections import defaultdict

from fragpack.formats.kubernetes import api, marks, origins
from fragpack.formats.kubernetes.gpus import schemes
from fragpack.formats.kubernetes.gpus.cards import replicas_of
from fragpack.formats.legal_plan import Destination, LegalPlan
from fragpack.model import InputError, Instance, Plan
from fragpack.model.jobs import as_names

NAME = r"[a-z0-9]([a-z0-9.-]{0,251}[a-z0-9])?"
POD_ID = re.compile(rf"([a-z0-9]([a-z0-9-]{{0,61}}[a-z0-9])?/)?{NAME}")


class PodArrival(Destination):
    """A pod, or a moved pod's replacement, and where it goes."""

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
        is_part = job.units_on_card(machine.card) < max(machine.gpu_slots)
        is_sliced = replicas_of(machine.labels) > 1
        return schemes.SCHEME_LABEL in machine.labels or (is_part and not is_sliced)

    @property
    def _card_ids(self) -> str:
        ids = self.machine.labels.get(schemes.CARD_IDS_LABEL, "").split(",")
        return ",".join(id for slot, id in enumerate(ids) if slot in self.slots)


class PodSteps:
    def __init__(self, instance: Instance, plan: Plan) -> None:
        legal = LegalPlan(instance, plan)
        self.instance, self.machines, self.running = instance, legal.machines, legal.running
        self.evictions = legal.evictions
        self.moves = [PodArrival(*move) for move in legal.moves]
        self.disrupted = [*self.evictions, *(move.job for move in self.moves)]
        self.placements = self._in_segments([PodArrival(*spot) for spot in legal.placements])
        for job in (*self.disrupted, *(arrival.job for arrival in self.placements)):
            if rule := origins.seen(job, origins.UNMODELLED):
                raise InputError(
                    f"pod {job.id!r} has {rule}, which the plan may break; "
                    "import without --plan-withheld to get a plan that can be carried out"
                )

    def _in_segments(self, arrivals: list[PodArrival]) -> list[PodArrival]:
        """Swap spots among a gang's pods until each segment is in one domain.

        A plan only counts the pods in each domain, but Kubernetes says which pods form a segment.
        """
        labels = {group.id: group.segment.label for group in self.instance.groups if group.segment}
        gangs: dict[str, list[PodArrival]] = defaultdict(list)
        for arrival in arrivals:
            if arrival.job.group in labels and origins.seen(arrival.job, origins.SEGMENT):
                gangs[str(arrival.job.group)].append(arrival)
        swapped: dict[str, PodArrival] = {}
        for group, members in gangs.items():
            domain = {a.job.id: a.machine.labels.get(labels[group], "") for a in members}
            segment = {a.job.id: origins.seen(a.job, origins.SEGMENT) for a in members}
            pieces = {(segment[id], domain[id]) for id in domain}
            if len(pieces) > len(set(segment.values())):
                pods = sorted(members, key=lambda arrival: segment[arrival.job.id])
                spots = sorted(members, key=lambda arrival: domain[arrival.job.id])
                for pod, spot in zip(pods, spots, strict=True):
                    swapped[pod.job.id] = spot._replace(job=pod.job)
        return [swapped.get(arrival.job.id, arrival) for arrival in arrivals]
