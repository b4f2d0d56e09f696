"""Pod affinity, anti-affinity and topology spread, where a group or a node rule can state them."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import NamedTuple

from fragpack.formats.builder import GroupFields, divide_up
from fragpack.formats.kubernetes import api
from fragpack.formats.kubernetes.drafts import Draft
from fragpack.formats.kubernetes.gangs.groups import JobGroups, is_like
from fragpack.formats.kubernetes.labels import PodIndex
from fragpack.model import Instance, Job, Machine
from fragpack.model.room import Room, excluding_rule, slot_fault

_AFFINITY = "pod affinity"
_ANTI_AFFINITY = "pod anti-affinity"


def add_affinities(
    groups: JobGroups, drafts: Mapping[str, Draft], index: PodIndex, nodes: Mapping[str, api.V1Node]
) -> None:
    holders: dict[tuple[str, str, str], tuple[api.PodTerm, dict[str, Draft]]] = {}
    for draft in drafts.values():
        spec = draft.pod.spec
        for kind, terms in (
            (_AFFINITY, spec.pod_affinity),
            (_ANTI_AFFINITY, spec.pod_anti_affinity),
        ):
            for term in terms:
                key = (kind, draft.pod.metadata.namespace, term.model_dump_json())
                holders.setdefault(key, (term, {}))[1][draft.id] = draft
    for (kind, namespace, _), (term, own) in holders.items():
        selected = _selected_pods(term, namespace, index)
        is_among_peers = selected == own.keys() and not term.mismatch_label_keys
        rule = _as_rule(kind, term) if is_among_peers else None
        if rule and groups.add(f"{min(own)}/peers", own.values(), rule):
            continue
        for draft in own.values():
            draft.unmodelled += (kind,)
        if kind == _ANTI_AFFINITY:
            others = [drafts[id] for id in selected - own.keys()]
            _keep_away(term.topology_key, own.values(), others, nodes)


def _selected_pods(term: api.PodTerm, namespace: str, index: PodIndex) -> set[str]:
    """The labels of namespaces are not read, so a selector of those is taken to match all."""
    if term.label_selector is None:
        return set()
    namespaces = index.namespaces if term.namespace_selector is not None else term.namespaces
    needs = term.label_selector.requirements
    return set().union(*(index.matching(name, needs) for name in namespaces or [namespace]))


def _as_rule(kind: str, term: api.PodTerm) -> GroupFields | None:
    if kind == _AFFINITY:
        return GroupFields(same_label=term.topology_key)
    return GroupFields(max_per_machine=1) if term.topology_key == api.HOSTNAME else None


def _keep_away(
    key: str, holders: Iterable[Draft], others: list[Draft], nodes: Mapping[str, api.V1Node]
) -> None:
    """A running pod's anti-affinity also binds the pods that it selects."""
    labels = (nodes[draft.host].metadata.labels for draft in holders if draft.host)
    if taken := sorted({own[key] for own in labels if key in own}):
        rule = api.NodeSelector.any_of([api.Requirement(key, "NotIn", tuple(taken))])
        for draft in others:
            draft.node_rules += (rule,)


class HostSpread(NamedTuple):
    members: list[Draft]
    rule: api.SpreadConstraint


def add_spreads(
    groups: JobGroups, drafts: Mapping[str, Draft], index: PodIndex
) -> list[HostSpread]:
    """Model a spread over hostnames as `maxSkew` pods a node, which is safe whatever others have.

    A pin leaves the scheduler one node to compare, so it checks no spread, and the plan must.
    """
    holders = defaultdict(list)
    for draft in drafts.values():
        metadata = draft.pod.metadata
        for rule in draft.pod.spec.topology_spread_constraints:
            if rule.when_unsatisfiable == "ScheduleAnyway":
                continue
            if rule.topology_key != api.HOSTNAME or rule.label_selector is None:
                draft.unmodelled += ("topology spread constraints",)
                continue
            own = {k: metadata.labels[k] for k in rule.match_label_keys if k in metadata.labels}
            needs = (*rule.label_selector.requirements, *api.exactly(own))
            holders[metadata.namespace, rule.model_dump_json(), needs].append((draft, rule))
    spreads = []
    for (namespace, _, needs), pairs in holders.items():
        members, rule = [draft for draft, _ in pairs], pairs[0][1]
        ids, cap = {member.id for member in members}, GroupFields(max_per_machine=rule.max_skew)
        is_own_group = not any(member.group for member in members)
        is_among_peers = index.matching(namespace, needs) == ids
        if not (is_among_peers and groups.add(f"{min(ids)}/peers", members, cap)):
            for member in members:
                member.unmodelled += ("topology spread constraints",)
        elif is_own_group and all(is_like(member, members[0]) for member in members):
            spreads.append(HostSpread(members, rule))
    return spreads


def with_higher_levels(instance: Instance, spreads: list[HostSpread]) -> Instance:
    """Where `maxSkew` pods a node are too few, pin some to every node, and allow `maxSkew` more.

    The pods are then placed all or none, since every node must reach that level.
    """
    # A node that a volume, a queue or a neighbour rules out still counts, and would stay empty.
    rules = {
        members[0].group: rule
        for members, rule in spreads
        if rule.node_affinity_policy == "Honor"
        and not all(member.host for member in members)
        and not any(member.node_rules for member in members)
    }
    if not rules:
        return instance
    waiting, running = defaultdict(list), defaultdict(list)
    rooms = {machine.id: Room.of(machine) for machine in instance.machines}
    for job in instance.jobs:
        waiting[job.group].append(job)
    for job in instance.running:
        running[job.group].append(job)
        rooms[job.machine].take(job, job.slots)
    groups = {group.id: group for group in instance.groups}
    changed: dict[str, Job] = {}
    for id, rule in rules.items():
        jobs = waiting[id]
        hosts = _selected_machines(jobs[0], instance.machines)
        counts, total = Counter(job.machine for job in running[id]), len(jobs) + len(running[id])
        if total <= len(hosts) * rule.max_skew or len(hosts) < max(1, rule.min_domains):
            continue
        if any(job.withheld for job in jobs):
            continue
        most = {m.id: counts[m.id] + _copies(jobs[0], rooms[m.id], len(jobs)) for m in hosts}
        level = min(divide_up(total, len(hosts)) - rule.max_skew, *most.values())
        pins = [m for m in hosts for _ in range(level - counts[m.id])]
        if level < 1 or len(pins) > len(jobs) or not all(api.HOSTNAME in m.labels for m in pins):
            continue
        cap = level + rule.max_skew
        placed = min(len(jobs), sum(max(0, min(cap, n) - counts[name]) for name, n in most.items()))
        for job in jobs[placed:]:
            reason = "the nodes have no room for it within its topology spread"
            changed[job.id] = job.model_copy(update={"withheld": reason})
        for job, host in zip(jobs, pins, strict=False):
            selector = job.selector | {api.HOSTNAME: [host.labels[api.HOSTNAME]]}
            changed[job.id] = job.model_copy(update={"selector": selector})
        for job in running[id]:
            changed[job.id] = job.model_copy(update={"movable": False, "preemptible": False})
        update = {"max_per_machine": cap, "min_placed": len(running[id]) + placed}
        groups[id] = groups[id].model_copy(update=update)
    records = {
        key: [changed.get(job.id, job) for job in getattr(instance, key)]
        for key in ("jobs", "running")
    }
    return instance.model_copy(update=records | {"groups": list(groups.values())})


def _selected_machines(job: Job, machines: list[Machine]) -> list[Machine]:
    """The machines that the job's selector allows, whether or not it could run there."""
    of_any_type = job.model_copy(update={"gpu_type": None, "gpu_units": 0})
    return [machine for machine in machines if excluding_rule(of_any_type, machine) != "selector"]


def _copies(job: Job, room: Room, most: int) -> int:
    """How many copies of the job the room holds."""
    if excluding_rule(job, room.machine):
        return 0
    room = replace(room, gpu_slots=list(room.gpu_slots), resources=dict(room.resources))
    for count in range(most):
        emptiest = sorted(range(len(room.gpu_slots)), key=room.gpu_slots.__getitem__, reverse=True)
        slots = emptiest[: job.gpu_count]
        if slot_fault(job, room.machine, slots) or room.shortfall(job, slots):
            return count
        room.take(job, slots)
    return most
