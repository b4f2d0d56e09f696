"""Kubernetes priorities, which are ranks, as the factors that an instance takes."""

from collections.abc import Sequence

from fragpack.formats.kubernetes import api
from fragpack.formats.kubernetes.dump import Dump
from fragpack.formats.kubernetes.notes import Notes

_BUILT_IN = {"system-cluster-critical": 2_000_000_000, "system-node-critical": 2_000_001_000}
_STEP = 10
# Wider, and the costs of the lowest rank would be lost in the rounding of the highest.
_WIDEST_RATIO = 10_000


def priority_factors(batch: Sequence[api.Pod], dump: Dump, notes: Notes) -> dict[str, float]:
    """By pod: 1 for the batch's lowest priority, and ten times as much for each step up."""
    classes = _class_values(dump)
    values = {}
    for pod in batch:
        name, value = pod.spec.priority_class_name, pod.spec.priority
        if value is None and name not in classes:
            notes.untidy("pod", pod.id, "of a PriorityClass that is not in the dump: priority 0")
        values[pod.id] = classes.get(name, 0) if value is None else value
    ranks = sorted(set(values.values()))
    step = min(_STEP, _WIDEST_RATIO ** (1 / max(1, len(ranks) - 1)))
    factors = {value: round(step**rank, 6) for rank, value in enumerate(ranks)}
    return {id: factors[value] for id, value in values.items()}


def _class_values(dump: Dump) -> dict[str, int]:
    """By name; the empty name is the default class. A submitted pod shows its class's value."""
    values = dict(_BUILT_IN)
    for pod in dump.pods.values():
        if pod.spec.priority_class_name and pod.spec.priority is not None:
            values[pod.spec.priority_class_name] = pod.spec.priority
    classes = dump.priority_classes
    values |= {name: found.value for name, found in classes.items()}
    values[""] = min((found.value for found in classes.values() if found.global_default), default=0)
    return values
