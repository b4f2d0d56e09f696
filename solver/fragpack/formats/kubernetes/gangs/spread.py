"""Required topology spread over hostnames, among pods that select just one another.

A pin leaves the scheduler one node to compare, so it checks nothing, and the plan must.
"""

from collections import Counter, defaultdict
from collections.abc import Mapping
from typing import NamedTuple

from fragpack.formats.kubernetes import api
from fragpack.formats.kubernetes.drafts import Draft
from fragpack.formats.kubernetes.gangs.groups import Groups, is_like
from fragpack.formats.kubernetes.labels import PodIndex
from fragpack.model import Instance, Job
from fragpack.model.jobs import as_names
from fragpack.model.room import Room, excluding_rule


class HostSpread(NamedTuple):
    group: str
    rule: api.Spread


def add_spreads(groups: Groups, drafts: Mapping[str, Draft], index: PodIndex) -> list[HostSpread]:
    """Allow `maxSkew` pods on a node, which is safe whatever the emptiest node has."""
    carriers: dict[tuple[str, str, tuple[api.Requirement, ...]], list[tuple[Draft, api.Spread]]]
    carriers = defaultdict(list)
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
            carriers[metadata.namespace, rule.model_dump_json(), needs].append((draft, rule))
    spreads = []
    for (namespace, _, needs), pairs in carriers.items():
        members, rule = [draft for draft, _ in pairs], pairs[0][1]
        ids, cap = {member.id for member in members}, {"max_per_machine": rule.max_skew}
        is_own_group = not any(member.group for member in members)
        if index.matching(namespace, needs) != ids or not groups.add(
            f"{min(ids)}/peers", members, cap
        ):
            for member in members:
                member.unmodelled += ("topology spread constraints",)
        elif is_own_group and all(is_like(member, members[0]) for member in members):
            spreads.append(HostSpread(members[0].group, rule))
    return spreads


def with_higher_levels(instance: Instance, spreads: list[HostSpread]) -> Instance:
    """Where there are more pods than that, fill every node to a level, and allow as many more.

    The pods are then placed all or none, since the level must be reached on every node.
    """
    if not spreads:
        return instance
    waiting, groups = defaultdict(list), {group.id: group for group in instance.groups}
    for job in instance.jobs:
        waiting[job.group].append(job)
    changed: dict[str, Job] = {}
    for id, rule in spreads:
        jobs = waiting[id]
        if not jobs or any(job.withheld for job in jobs) or rule.node_affinity_policy != "Honor":
            continue
        hosts = [
            machine
            for machine in instance.machines
            if all(machine.labels.get(k) in as_names(v) for k, v in jobs[0].selector.items())
        ]
        running = [job for job in instance.running if job.group == id]
        counts, total = Counter(job.machine for job in running), len(jobs) + len(running)
        if total <= len(hosts) * rule.max_skew or len(hosts) < max(1, rule.min_domains):
            continue
        rooms = {machine.id: Room.of(machine) for machine in hosts}
        for other in instance.running:
            if other.machine in rooms:
                rooms[other.machine].take(other, other.slots)
        most = {
            name: counts[name] + _copies(jobs[0], room, len(jobs)) for name, room in rooms.items()
        }
        level = min(-(-total // len(hosts)) - rule.max_skew, *most.values())
        ties = [m for m in hosts for _ in range(level - counts[m.id])]
        if level < 1 or len(ties) > len(jobs) or not all(api.HOSTNAME in m.labels for m in ties):
            continue
        cap = level + rule.max_skew
        placed = min(len(jobs), sum(max(0, min(cap, n) - counts[name]) for name, n in most.items()))
        for job in jobs[placed:]:
            reason = "the nodes have no room for it within its topology spread"
            changed[job.id] = job.model_copy(update={"withheld": reason})
        for job, host in zip(jobs, ties, strict=False):
            selector = job.selector | {api.HOSTNAME: [host.labels[api.HOSTNAME]]}
            changed[job.id] = job.model_copy(update={"selector": selector})
        for job in running:
            changed[job.id] = job.model_copy(update={"movable": False, "preemptible": False})
        update = {"max_per_machine": cap, "min_placed": len(running) + placed}
        groups[id] = groups[id].model_copy(update=update)
    records = {
        key: [changed.get(job.id, job) for job in getattr(instance, key)]
        for key in ("jobs", "running")
    }
    return instance.model_copy(update=records | {"groups": list(groups.values())})


def _copies(job: Job, room: Room, most: int) -> int:
    """How many copies of the job the room holds."""
    if excluding_rule(job, room.machine):
        return 0
    units = job.units_on(room.machine.gpu_type)
    for count in range(most):
        slots = [s for s, free in enumerate(room.gpu_slots) if free >= units][: job.gpu_count]
        if len(slots) < job.gpu_count or room.shortfall(job, slots):
            return count
        room.take(job, slots)
    return most
