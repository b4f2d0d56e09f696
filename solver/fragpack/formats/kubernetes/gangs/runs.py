"""The pods of one run in a manifest start together, also where no scheduler's gang says so."""

from collections.abc import Iterable, Mapping
from typing import NamedTuple

from fragpack.formats.builder import GroupFields
from fragpack.formats.kubernetes.drafts import Draft
from fragpack.formats.kubernetes.gangs.gang import PodGang
from fragpack.formats.kubernetes.gangs.groups import JobGroups
from fragpack.formats.notes import Notes


class PodRun(NamedTuple):
    id: str
    least: int
    """How many of its pods suffice, if not all."""
    pods: list[str]


def add_runs(
    runs: Iterable[PodRun], groups: JobGroups, drafts: Mapping[str, Draft], notes: Notes
) -> None:
    """After the rules that the pods state, since those bind and a pod has only one group."""
    for run in runs:
        members = [drafts[id] for id in run.pods if id in drafts]
        if len(members) < 2 or any(member.gang for member in members):
            continue
        least = min(run.least or len(members), len(members))
        gang = PodGang(run.id, binds=True)
        for member in members:
            member.gang = gang
        if least < 2 or groups.add(run.id, members, GroupFields(min_placed=least)):
            continue
        if any(
            member.pod.spec.scheduler_name not in ("", "default-scheduler") for member in members
        ):
            for member in members:
                member.unmodelled += ("affinity or spread among other pods than its gang's",)
            continue
        notes.untidy("workload", run.id, "with affinity or spread of its own: it may start in part")
        for id in {member.group for member in members if member.group and not run.least}:
            if all(each.gang is gang for each in groups.members[id]):
                groups.rules[id].min_placed = len(groups.members[id])
