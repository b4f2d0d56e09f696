"""Gangs as groups. Where a group cannot say the same, it says something stricter."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping
from typing import Any

from fragpack.formats.builder import GroupFields
from fragpack.formats.kubernetes.drafts import Draft
from fragpack.formats.kubernetes.gangs.forms import GangFinder
from fragpack.formats.kubernetes.gangs.gang import ANYWHERE, Locality, PodGang, unmodelled
from fragpack.formats.kubernetes.gangs.networks import Networks
from fragpack.formats.notes import Notes


class JobGroups:
    """A job has one group, so two rules must have the same members or none in common."""

    def __init__(self) -> None:
        self.rules: dict[str, GroupFields] = {}
        self.members: dict[str, list[Draft]] = {}

    def add(self, name: str, members: Collection[Draft], rules: GroupFields) -> bool:
        """State the rules in the members' group, or in a new one. False if they clash with it."""
        id, *other_groups = {member.group for member in members}
        if other_groups:
            return False
        group = self.rules[id] if id else self._new_group(name, members)
        old, new = group.stated(), rules.stated()
        if group.max_per_machine and rules.max_per_machine:
            most = min(group.max_per_machine, rules.max_per_machine)
            old["max_per_machine"] = new["max_per_machine"] = most
        clashes = any(old.get(key, value) != value for key, value in new.items())
        if clashes or len(self.members[old["id"]]) != len(members):
            return False
        self.rules[old["id"]] = GroupFields(**old | new)
        return True

    def shared_by(self, members: Collection[Draft]) -> GroupFields | None:
        """The group that all of them are in, perhaps with others."""
        id, *other_groups = {member.group for member in members}
        return None if other_groups else self.rules.get(id)

    def submissions(self, drafts: Iterable[Draft]) -> list[list[Draft]]:
        """Gangs and single pods, in the order of their priorities and then of their queue."""
        together = defaultdict(list)
        for draft in sorted(drafts, key=lambda draft: (-draft.rank, draft.turn_in_queue)):
            is_in_gang = draft.group and self.rules[draft.group].min_placed
            together[draft.group if is_in_gang else draft].append(draft)
        return list(together.values())

    def _new_group(self, id: str, members: Collection[Draft]) -> GroupFields:
        while id in self.rules:
            id += "'"
        self.rules[id], self.members[id] = GroupFields(id), list(members)
        for member in members:
            member.group = id
        return self.rules[id]


def add_gangs(
    groups: JobGroups,
    drafts: Mapping[str, Draft],
    forms: GangFinder,
    networks: Networks,
    notes: Notes,
) -> None:
    for gang, pods in forms.gangs():
        members = sorted((drafts[p.id] for p in pods if p.id in drafts), key=_by_index)
        for member in members:
            member.gang = gang
        if not members:
            continue
        rules = _topology_rules(gang, members, networks, notes)
        least = _least(gang, members, notes)
        if rules.segment and members[0].pod.submitted:
            least = len(members)  # Which pods form a segment is settled.
        if least > 1:
            rules.min_placed = least
        has_rules = bool(rules.stated())
        gang.binds = has_rules or any(role.topology.unmodelled for role in gang.roles)
        if has_rules:
            groups.add(gang.id, members, rules)


def _by_index(draft: Draft) -> list[tuple[int, str]]:
    """Controllers put a pod's index in its name. Shorter numbers come first: 9, and then 10."""
    return [(len(part) if part.isdigit() else 0, part) for part in re.split(r"[-/]", draft.id)]


def _least(gang: PodGang, members: list[Draft], notes: Notes) -> int:
    """The fewest members that give each role its minimum, whichever members they are."""
    spare = min(
        (len(role.pods) - role.minimum for role in gang.roles if role.minimum), default=len(members)
    )
    waiting = [member for member in members if not member.host]
    if spare < 0 and waiting:
        notes.untidy("gang", gang.id, "with fewer pods than its minimum: none is placed")
        for member in waiting:
            member.waits_for = f"its gang {gang.id} has fewer pods than its minimum"
    if gang.is_disrupted_whole and len(waiting) < len(members):
        spare = 0
        if len(members) > 1:
            for member in members:
                member.can_move = False
    return len(members) - max(0, spare)


def _topology_rules(
    gang: PodGang, members: list[Draft], networks: Networks, notes: Notes
) -> GroupFields:
    by_id, whole = {member.id: member for member in members}, ANYWHERE
    parts: list[tuple[Locality, list[Draft]]] = []
    for role in gang.roles:
        if role.topology != ANYWHERE and (own := [by_id[p.id] for p in role.pods if p.id in by_id]):
            if len(own) == len(members):
                whole += role.topology
            else:
                parts.append((role.topology, own))
    if whole == ANYWHERE and not parts:
        return GroupFields()
    for _, size in whole.slices:
        for number, member in enumerate(members):
            member.segment = str(number // size)
    whole += _of_parts(parts, members, gang, notes)
    rules = GroupFields(near_labels=list(whole.preferred) or None)
    labels = whole.required
    if narrowest := [a for a in labels if all(a == b or networks.is_within(a, b) for b in labels)]:
        rules.same_label = narrowest[0]
    elif labels:
        whole += unmodelled("required topology levels that do not nest")
    if whole.slices:
        (label, size), *nested = whole.slices
        if fault := "of several sizes or levels" if nested else _slice_fault(size, members):
            whole += unmodelled(f"topology slices {fault}")
        else:
            rules.segment = {"label": label, "size": size}
            for member in members:
                member.can_move = False  # A swap would keep the counts but break the slices.
    for member in members:
        member.unmodelled += whole.unmodelled
        member.segment = member.segment if rules.segment else ""
    return rules


def _of_parts(
    parts: list[tuple[Locality, list[Draft]]], members: list[Draft], gang: PodGang, notes: Notes
) -> Locality:
    """The rules of parts of a gang, as rules of all of it."""
    total = sum((topology for topology, _ in parts), ANYWHERE)
    if total.slices:
        return total + unmodelled("topology slices in a part of its gang")
    bound = [own for topology, own in parts if topology.required]
    ids = [member.id for own in bound for member in own]
    is_even = len({len(own) for own in bound}) == 1 and len(ids) == len(set(ids)) == len(members)
    if is_even and len(total.required) == 1 and not _slice_fault(len(bound[0]), members):
        for number, own in enumerate(bound):
            for member in own:
                member.segment = str(number)
        slices = ((total.required[0], len(bound[0])),)
        return Locality((), total.preferred, slices, total.unmodelled)
    if bound and not all(member.host for member in members):
        notes.untidy("gang", gang.id, "whose parts each need one domain: all of it is kept in one")
    return total


def _slice_fault(size: int, members: list[Draft]) -> str:
    """A group only counts pods, so they must be alike, and all be placed at once."""
    if len(members) % size:
        return "whose size does not divide its gang"
    if len({bool(member.host) for member in members}) > 1:
        return "of a gang that partly runs"
    first = members[0]
    is_alike = first.host or all(is_like(member, first) for member in members)
    return "" if is_alike else "of unlike pods"


def is_like(one: Draft, other: Draft) -> bool:
    """Whether either fits wherever the other does."""

    def rules(draft: Draft) -> tuple[Any, ...]:
        spec = draft.pod.spec
        return (
            draft.request,
            draft.gpus,
            draft.ways,
            draft.devices,
            draft.node_rules,
            spec.node_selector,
            spec.node_affinity,
            spec.tolerations,
        )

    return not (one.tries_in_order or other.tries_in_order) and rules(one) == rules(other)
