"""The pods of a compute domain need one NVLink clique. Where it can, the plan chooses which."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from itertools import cycle

from fragpack.formats.builder import GroupFields
from fragpack.formats.kubernetes import api, marks
from fragpack.formats.kubernetes.drafts import Draft
from fragpack.formats.kubernetes.eligibility import Selectors
from fragpack.formats.kubernetes.gangs.free_room import FreeRoom
from fragpack.formats.kubernetes.gangs.groups import JobGroups
from fragpack.formats.kubernetes.gangs.networks import Networks
from fragpack.formats.kubernetes.gpus.schemes import CLIQUE_LABEL
from fragpack.formats.notes import Notes

# Each group of a LeaderWorkerSet is a replica, which talks to no other.
_REPLICA_LABELS = ("leaderworkerset.sigs.k8s.io/name", "leaderworkerset.sigs.k8s.io/group-index")
_ANY_TAINT = (api.Toleration("", "Exists"),)


class Cliques:
    def __init__(
        self,
        groups: JobGroups,
        selectors: Selectors,
        networks: Networks,
        free_room: FreeRoom,
        notes: Notes,
    ) -> None:
        self._groups, self._selectors, self._networks = groups, selectors, networks
        self._free_room, self._notes = free_room, notes
        labels = selectors.labels.items()
        self._clique_of = {node: own[CLIQUE_LABEL] for node, own in labels if CLIQUE_LABEL in own}
        self._label_of: dict[frozenset[tuple[str, str]], str] = {}

    def add_domains(self, drafts: Iterable[Draft]) -> None:
        """After the other rules for groups, since this has a way round a clash."""
        domains = defaultdict(list)
        for draft in drafts:
            if draft.compute_domain:
                replica = filter(None, map(draft.pod.metadata.labels.get, _REPLICA_LABELS))
                domains["/".join((draft.compute_domain, *replica))].append(draft)
        for id, members in domains.items():
            # The driver also runs where there is no NVLink between nodes, and so no clique.
            reaches = set(map(self._reach, members))
            allowed = frozenset().union(*reaches).intersection(self._clique_of)
            if allowed and not self._add_as_it_is(id, members):
                self._add_beside_others(id, members, allowed.intersection(*reaches) or allowed)

    def _reach(self, draft: Draft) -> frozenset[str]:
        """A flavor of Kueue may yet add the toleration that a pod needs for any clique."""
        nodes = self._selectors.allowed_nodes(draft)
        return self._widest_reach(draft) if nodes.isdisjoint(self._clique_of) else nodes

    def _widest_reach(self, draft: Draft) -> frozenset[str]:
        queue = draft.pod.metadata.mark(marks.KUEUE_QUEUE, marks.KUEUE_WORKLOAD)
        is_queued = draft.gated_by_kueue or (queue and not draft.pod.submitted)
        return self._selectors.allowed_nodes(draft, _ANY_TAINT if is_queued else ())

    def _add_as_it_is(self, id: str, members: Sequence[Draft]) -> bool:
        """False if a group would have to state it, and cannot."""
        groups, clique_of, is_within = self._groups, self._clique_of, self._networks.is_within
        if all(member.segment for member in members):
            return True  # Its topology slices say how it spans cliques.
        if hosts := {member.host for member in members} - {""}:
            for member in members:
                own = [member.host] if member.host else hosts
                if cliques := sorted({clique_of[node] for node in own if node in clique_of}):
                    member.require(api.Requirement(CLIQUE_LABEL, "In", tuple(cliques)))
            return True
        if (group := groups.shared_by(members)) and group.same_label:
            if is_within(group.same_label, CLIQUE_LABEL):
                return True
            is_whole = len(groups.members[members[0].group]) == len(members)
            if is_whole and is_within(CLIQUE_LABEL, group.same_label):
                group.same_label = CLIQUE_LABEL
        return len(members) == 1 or groups.add(id, members, GroupFields(same_label=CLIQUE_LABEL))

    def _add_beside_others(self, id: str, members: Sequence[Draft], nodes: frozenset[str]) -> None:
        """A job has one group, so no rule can be for just these members."""
        cliques, roomy = defaultdict(list), defaultdict(list)
        for node in sorted(nodes):
            cliques[self._clique_of[node]].append(node)
            if self._free_room.has_room(node, members[-1]):
                roomy[self._clique_of[node]].append(node)
        ranked = sorted(cliques, key=lambda name: (-len(roomy[name]), -len(cliques[name]), name))
        if not self._add_to_gang(members, [cliques[name] for name in ranked], roomy[ranked[0]]):
            for member in members:
                member.require(api.Requirement(CLIQUE_LABEL, "In", (ranked[0],)))
            reading = "whose pods have other rules as a group: kept to the clique with most room"
            self._notes.untidy("compute domain", id, f"{reading}, also by size")
        if len(roomy[ranked[0]]) >= len(members):
            for node, member in zip(roomy[ranked[0]], members, strict=False):
                self._free_room.take(node, member)

    def _add_to_gang(
        self, members: Sequence[Draft], cliques: Sequence[list[str]], roomy: Sequence[str]
    ) -> bool:
        """Keep the whole gang to one clique and the nodes that are lent to it, for its launcher.

        The cliques with most room come first, and `roomy` are the nodes with room in the first.
        """
        if (group := self._groups.shared_by(members)) is None:
            return False
        wider, has_room = group.same_label, self._free_room.has_room
        helpers = [each for each in self._groups.members[members[0].group] if each not in members]
        if not helpers or any(each.host or each.gpus or each.compute_domain for each in helpers):
            return False
        if wider and not self._networks.is_within(CLIQUE_LABEL, wider):
            return False
        values = {node: self._clique_of[node] for nodes in cliques for node in nodes}
        lent = self._lent_nodes(helpers, cliques, wider)
        if len(roomy) >= len(members):
            # The one clique that is sure to do must not be lost to this stricter rule.
            own = [node for node, clique in lent.items() if clique == values[roomy[0]]]
            for helper in helpers:
                reach = self._selectors.allowed_nodes(helper)
                outside = (has_room(node, helper) for node in own if node in reach)
                inside = (has_room(node, helper, members[-1]) for node in roomy if node in reach)
                if not (any(outside) or any(inside)):
                    return False
        group.same_label = self._label_for(values | lent) if lent else CLIQUE_LABEL
        for member in members if lent else ():
            member.require(api.Requirement(api.NODE_NAME, "NotIn", tuple(sorted(lent))))
        return True

    def _lent_nodes(
        self, helpers: Sequence[Draft], cliques: Sequence[list[str]], wider: str | None
    ) -> dict[str, str]:
        """The clique for each other node that the helpers may use, within the `wider` label."""
        labels, by_area = self._selectors.labels, defaultdict(list)
        for first, *_ in cliques:
            by_area[labels[first].get(wider or "")].append(self._clique_of[first])
        # One node is enough for a lone launcher, so the cliques take turns.
        turns = {area: cycle(own[:1] if helpers[1:] else own) for area, own in by_area.items()}
        others = set[str]().union(*map(self._widest_reach, helpers)).difference(*cliques)
        return {
            node: next(turns[area])
            for node in sorted(others, key=lambda n: (not self._free_room.has_room(n, *helpers), n))
            if (area := labels[node].get(wider or "")) in turns
        }

    def _label_for(self, values: dict[str, str]) -> str:
        name = f"{marks.CLIQUE_AND_LENT}{len(self._label_of) + 1}"
        label = self._label_of.setdefault(frozenset(values.items()), name)
        for node, value in values.items():
            self._selectors.labels[node][label] = value
        return label
