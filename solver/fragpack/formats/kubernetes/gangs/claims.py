"""Waiting pods that share a claim start together, on one node."""

from collections import defaultdict
from collections.abc import Iterable, Sequence

from fragpack.formats.builder import GroupFields
from fragpack.formats.kubernetes import api
from fragpack.formats.kubernetes.drafts import Draft
from fragpack.formats.kubernetes.gangs.groups import JobGroups


def add_shared_claims(groups: JobGroups, drafts: Iterable[Draft]) -> None:
    sharers = defaultdict(list)
    for draft in drafts:
        if draft.shared_claim:
            sharers[draft.shared_claim].append(draft)
    for id, members in sharers.items():
        _add_shared_claim(groups, id, members)


def _add_shared_claim(groups: JobGroups, id: str, members: Sequence[Draft]) -> None:
    """One of them asks for the devices, so none starts without it, or away from it."""
    if (group := groups.shared_by(members)) and len(groups.members[members[0].group]) == len(
        members
    ):
        group.min_placed = len(members)
    if not groups.add(id, members, GroupFields(same_label=api.HOSTNAME, min_placed=len(members))):
        for member in members:
            member.unmodelled += ("a DRA claim that it shares across groups of pods",)
