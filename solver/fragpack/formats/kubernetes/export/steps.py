"""A plan's steps with their records, and the marks that each leaves on its pod."""

import re
from collections import Counter, defaultdict, deque
from collections.abc import Iterable, Mapping

from fragpack.formats.kubernetes import api, marks, origins
from fragpack.formats.kubernetes.export.choices import open_choices
from fragpack.formats.kubernetes.export.skew import MemberCounts
from fragpack.formats.kubernetes.export.victims import SharedRoom
from fragpack.formats.kubernetes.gpus import schemes
from fragpack.formats.kubernetes.gpus.cards import replicas_of
from fragpack.formats.legal_plan import Destination, LegalPlan
from fragpack.formats.notes import Notes
from fragpack.model import InputError, Instance, Job, Plan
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
        if self.starts:
            record["fragpack/gpu-starts"] = ",".join(map(str, self.starts))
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
        is_sliced = replicas_of(machine.labels) > 1 or bool(machine.geometry)
        return schemes.SCHEME_LABEL in machine.labels or (is_part and not is_sliced)

    @property
    def is_left_to_scheduler(self) -> bool:
        """Whether the script, if the pod has no gate, must not bind it itself."""
        return self.needs_scheduler or bool(origins.seen(self.job, origins.QUEUED))

    @property
    def is_checked_for_spread(self) -> bool:
        """Otherwise a Binding skips the check, or a pin leaves it one node to compare."""
        return self.is_left_to_scheduler or bool(origins.seen(self.job, origins.PIN_KEEPS_SPREAD))

    @property
    def _card_ids(self) -> str:
        ids = self.machine.labels.get(schemes.CARD_IDS_LABEL, "").split(",")
        return ",".join(id for slot, id in enumerate(ids) if slot in self.slots)


def require_modelled(jobs: Iterable[Job]) -> None:
    for job in jobs:
        if rule := origins.seen(job, origins.UNMODELLED):
            raise InputError(
                f"pod {job.id!r} has {rule}, which the plan may break; "
                "import without --plan-withheld to get a plan that can be carried out"
            )


class PodSteps:
    """`placements` are those that a pin or a binding settles, in an order in which they bind."""

    def __init__(self, instance: Instance, plan: Plan, notes: Notes) -> None:
        legal, self._notes = LegalPlan(instance, plan), notes
        self._groups = {group.id: group for group in instance.groups}
        self.instance, self.machines, self.running = instance, legal.machines, legal.running
        self.evictions = legal.evictions
        self.moves = [PodArrival(*move) for move in legal.moves]
        self.placements = self._in_segments([PodArrival(*spot) for spot in legal.placements])
        require_modelled((*self.disrupted, *(arrival.job for arrival in self.placements)))
        victims = [job.id for job in self.evictions if origins.seen(job, origins.VICTIM_BY_POLICY)]
        if victims and self.moves:
            raise InputError(
                f"the plan moves pods and evicts {victims[0]!r}, but moves could pass its room to "
                "a pod that its queue does not let evict it; use solve for evictions, "
                "and import without --evict for defrag"
            )
        self._planned_in = Counter(arrival.job.group for arrival in self.placements)
        self._planned = self.placements
        self.leave_out(dict(open_choices(legal)))

    @property
    def disrupted(self) -> list[Job]:
        return [*self.evictions, *(move.job for move in self.moves)]

    def leave_out(self, causes: Mapping[str, str]) -> None:
        """Drop these placements, each for its cause, and the steps that stand or fall with them."""
        self._drop(causes)
        self._order_spreads()
        while self._spare_victims():
            self._order_spreads()

    def _spare_victims(self) -> bool:
        """Evict nothing for a pod that will not come. Returns whether that changed any step.

        The pods that would share its room go too, since they may have no right to evict.
        """
        if not self.evictions:
            return False
        coming = [arrival for arrival in self.placements if not arrival.is_yet_to_be_made]
        ids, shared = {arrival.job.id for arrival in coming}, SharedRoom(self.instance)
        absent = (arrival for arrival in self._planned if arrival.job.id not in ids)
        if not (victims := shared.victims_for(absent, self.evictions)):
            return False
        if moved := shared.gaining_from(victims, self.moves):
            raise InputError(
                f"the move of {moved[0]!r} may need an eviction for a pod that cannot be placed "
                "yet; plan without that pod, or without moves"
            )
        spared = dict.fromkeys(victim.id for victim in victims)
        for id in spared:
            self._notes.untidy("pod", id, "not evicted, as the room is for a pod that is left out")
        self.evictions = [job for job in self.evictions if job.id not in spared]
        cause = "it may need the room of a pod that is not evicted"
        self._drop(dict.fromkeys(shared.gaining_from(victims, coming), cause))
        return True

    def _order_spreads(self) -> None:
        counts, _ = self._after_disruptions()
        members = defaultdict(list)
        for arrival in self.placements:
            if arrival.job.group in counts and not arrival.is_yet_to_be_made:
                members[arrival.job.group].append(arrival)
        turns, stuck = {}, dict[str, str]()
        for group, own in members.items():
            if self._groups[str(group)].spread:
                turns[group] = deque(counts[str(group)].in_turn(own))
                bound = {arrival.job.id for arrival in turns[group]}
                cause = "its topology spread holds only with pods that are not placed"
                stuck |= {a.job.id: cause for a in own if a.job.id not in bound}
        self._drop(stuck)
        self.placements = [
            turns[a.job.group].popleft() if a.job.group in turns and not a.is_yet_to_be_made else a
            for a in self.placements
        ]

    def moves_against_spread(self) -> list[str]:
        """Those whose replacement the scheduler would refuse, or whose skew nothing evens out."""
        kept = Counter(a.job.group for a in self.placements if not a.is_yet_to_be_made)
        return [
            move.job.id
            for move in self._after_disruptions()[1]
            if move.is_checked_for_spread or kept[move.job.group] < self._planned_in[move.job.group]
        ]

    def _drop(self, causes: Mapping[str, str]) -> None:
        """A gang starts whole or not at all."""
        gangs = {id for id, group in self._groups.items() if group.min_placed > 1}
        broken = gangs & {a.job.group for a in self.placements if a.job.id in causes}
        kept = []
        for arrival in self.placements:
            if arrival.job.id in causes or arrival.job.group in broken:
                cause = causes.get(arrival.job.id, "a member of its gang is")
                self._notes.untidy("job", arrival.job.id, f"left out, as {cause}")
            else:
                kept.append(arrival)
        self.placements = kept

    def _after_disruptions(self) -> tuple[dict[str, MemberCounts], list[PodArrival]]:
        """The counts of the groups that gain pods, and the moves that pass a limit on the way."""
        gaining = {arrival.job.group for arrival in (*self.moves, *self.placements)}
        counts = {
            id: MemberCounts(group, self.instance.machines)
            for id, group in self._groups.items()
            if id in gaining and (group.spread or group.max_per_machine)
        }
        evicted, early = {job.id for job in self.evictions}, []
        for job in self.running.values():
            if job.group in counts and job.id not in evicted:
                counts[job.group].add(self.machines[job.machine])
        for move in self.moves:
            if own := counts.get(move.job.group or ""):
                own.add(self.machines[self.running[move.job.id].machine], -1)
                if not own.admits(move.machine):
                    early.append(move)
                own.add(move.machine)
        return counts, early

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
                    job = pod.job.model_copy(update={"profile": spot.job.profile})
                    swapped[job.id] = spot._replace(job=job)
        return [swapped.get(arrival.job.id, arrival) for arrival in arrivals]
