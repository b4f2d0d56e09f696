"""Kubernetes priorities as ranks, and as weights."""

from collections.abc import Iterable, Sequence

from fragpack.formats.kubernetes import api
from fragpack.formats.kubernetes.drafts import Draft
from fragpack.formats.kubernetes.dump import Dump
from fragpack.formats.notes import Notes

_BUILT_IN = {"system-cluster-critical": 2_000_000_000, "system-node-critical": 2_000_001_000}
_STEP = 10
# With a wider ratio, the lowest priority's costs would be lost in rounding the highest's.
_WIDEST_RATIO = 10_000


class Priorities:
    def __init__(self, dump: Dump, notes: Notes) -> None:
        self._values, self._notes = _class_values(dump), notes
        classes = dump.all(api.PriorityClass)
        self._never = {name for name, c in classes.items() if c.preemption_policy == "Never"}
        if any(classes[name].global_default for name in self._never):
            self._never.add("")

    def of_pod(self, draft: Draft) -> int:
        spec = draft.pod.spec
        if spec.priority is not None:
            return spec.priority
        return self._of_class(spec.priority_class_name, draft)

    def _of_class(self, name: str, draft: Draft) -> int:
        if name not in self._values:
            self._notes.untidy(
                "pod", draft.id, "of a PriorityClass that is not in the dump: priority 0"
            )
        return self._values.get(name, 0)

    def factors(self, batch: Sequence[Draft]) -> dict[str, float]:
        """By pod: 1 for the batch's lowest priority, and ten times as much for each step up."""
        values = {draft.id: self.of_pod(draft) for draft in batch}
        levels = sorted(set(values.values()))
        step = min(_STEP, _WIDEST_RATIO ** (1 / max(1, len(levels) - 1)))
        factors = {value: round(step**level, 6) for level, value in enumerate(levels)}
        return {id: factors[value] for id, value in values.items()}

    def add_ranks(self, drafts: Iterable[Draft]) -> None:
        """A gang's own priority counts before its pods'."""
        for draft in drafts:
            gang = draft.gang
            if gang and gang.priority is not None:
                draft.rank = gang.priority
            elif gang and gang.priority_class:
                draft.rank = self._of_class(gang.priority_class, draft)
            else:
                draft.rank = self.of_pod(draft)
            draft.priority = draft.rank

    def never_preempts(self, draft: Draft) -> bool:
        spec, gang = draft.pod.spec, draft.gang
        if gang and (gang.never_preempts or gang.priority_class in self._never - {""}):
            return True
        if spec.preemption_policy:
            return spec.preemption_policy == "Never"
        return spec.priority_class_name in self._never


def share_ranks(groups: Iterable[list[Draft]]) -> None:
    """Members have one rank: the one under which the fewest pods are evicted."""
    for members in groups:
        running = [member.rank for member in members if member.host]
        rank = max(running) if running else min(member.rank for member in members)
        for member in members:
            member.rank = rank


def _class_values(dump: Dump) -> dict[str, int]:
    """By name; the empty name is the default class. A submitted pod shows its class's value."""
    values = dict(_BUILT_IN)
    for pod in dump.pods.values():
        if pod.spec.priority_class_name and pod.spec.priority is not None:
            values[pod.spec.priority_class_name] = pod.spec.priority
    classes = dump.all(api.PriorityClass)
    values |= {name: found.value for name, found in classes.items()}
    values[""] = min((found.value for found in classes.values() if found.global_default), default=0)
    return values
