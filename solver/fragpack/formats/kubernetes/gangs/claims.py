"""Pods that their claims tie together: those of a compute domain, and those that share a claim."""

from collections import Counter, defaultdict
from collections.abc import Collection, Mapping, Sequence

from fragpack.formats.builder import GroupFields
from fragpack.formats.kubernetes import api
from fragpack.formats.kubernetes.drafts import Draft
from fragpack.formats.kubernetes.eligibility import Selectors
from fragpack.formats.kubernetes.gangs.groups import JobGroups
from fragpack.formats.kubernetes.gangs.networks import Networks
from fragpack.formats.kubernetes.gpus.schemes import CLIQUE_LABEL
from fragpack.formats.notes import Notes


def add_claim_ties(
    groups: JobGroups,
    drafts: Collection[Draft],
    selectors: Selectors,
    networks: Networks,
    notes: Notes,
) -> None:
    """After the other rules for groups, since these have a way round a clash."""
    sharers, domains = defaultdict(list), defaultdict(list)
    for draft in drafts:
        if draft.shared_claim:
            sharers[draft.shared_claim].append(draft)
        if draft.compute_domain:
            domains[draft.compute_domain].append(draft)
    for id, members in sharers.items():
        _add_shared_claim(groups, id, members)
    if not domains:
        return
    labels = selectors.labels.items()
    clique_of = {node: own[CLIQUE_LABEL] for node, own in labels if CLIQUE_LABEL in own}
    busy = {draft.host for draft in drafts if draft.gpus or draft.compute_domain}
    for id, members in domains.items():
        # The driver also runs where there is no NVLink between nodes, and so no clique.
        reaches = set(map(selectors.allowed_nodes, members))
        allowed = frozenset().union(*reaches).intersection(clique_of)
        if not allowed or _add_domain(groups, id, members, clique_of, networks):
            continue
        # A job has one group, so the plan cannot be left to choose.
        allowed = allowed.intersection(*reaches) or allowed
        sizes = Counter(clique_of[node] for node in allowed)
        idle = Counter(clique_of[node] for node in allowed - busy)
        best = max(sorted(sizes), key=lambda clique: (idle[clique], sizes[clique]))
        busy.update(sorted(n for n in allowed - busy if clique_of[n] == best)[: len(members)])
        for member in members:
            _keep_in(member, [best])
        reading = "whose pods have other rules as a group: kept to the clique with most idle nodes"
        notes.untidy("compute domain", id, reading)


def _add_shared_claim(groups: JobGroups, id: str, members: Sequence[Draft]) -> None:
    """One of them asks for the devices, so none starts without it, or away from it."""
    if (group := groups.shared_by(members)) and len(groups.members[members[0].group]) == len(
        members
    ):
        group.min_placed = len(members)
    if not groups.add(id, members, GroupFields(same_label=api.HOSTNAME, min_placed=len(members))):
        for member in members:
            member.unmodelled += ("a DRA claim that it shares across groups of pods",)


def _add_domain(
    groups: JobGroups,
    id: str,
    members: Sequence[Draft],
    clique_of: Mapping[str, str],
    networks: Networks,
) -> bool:
    """False if a group would have to state it, and cannot."""
    if all(member.segment for member in members):
        return True  # Its topology slices say how it spans cliques.
    if hosts := {member.host for member in members} - {""}:
        for member in members:
            own = [member.host] if member.host else hosts
            if cliques := sorted({clique_of[node] for node in own if node in clique_of}):
                _keep_in(member, cliques)
        return True
    if group := groups.shared_by(members):
        if group.same_label and networks.is_within(group.same_label, CLIQUE_LABEL):
            return True
        is_wider = group.same_label and networks.is_within(CLIQUE_LABEL, group.same_label)
        if is_wider and len(groups.members[members[0].group]) == len(members):
            group.same_label = CLIQUE_LABEL
    return len(members) == 1 or groups.add(id, members, GroupFields(same_label=CLIQUE_LABEL))


def _keep_in(member: Draft, cliques: Sequence[str]) -> None:
    within = api.Requirement(CLIQUE_LABEL, "In", tuple(cliques))
    member.node_rules += (api.NodeSelector.any_of([within]),)
