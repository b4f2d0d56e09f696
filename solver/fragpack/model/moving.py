"""Which GPUs and zones a running job may move to, where it does not say."""

import json
from collections import defaultdict
from collections.abc import Collection
from typing import TypeVar

from fragpack.model.instance import Instance
from fragpack.model.jobs import Job, RunningJob, as_names, only_on
from fragpack.model.workload import with_workload_types

_Job = TypeVar("_Job", bound=Job)
# The key of `origin` that lists the fields which a job did not state itself.
_KEPT = "kept for moves"
# And the key with a label, and what its own selector allowed of that.
_KEPT_ZONE = "zone kept for moves"
# And the key with the types that it listed before.
_KEPT_TYPES = "types before moves"
TYPES_INFERRED = "types_inferred"
"""In the `origin` of a job whose types are those that could serve it, and not its own wish."""
_CARD_RULES = ("gpu_type", "min_gpu_memory")


def on_their_own_cards(instance: Instance) -> Instance:
    """A running job that does not say which GPUs it accepts gets those that it has.

    An empty list of types says that it accepts any.
    """
    cards = {machine.id: machine.card for machine in instance.machines if any(machine.gpu_slots)}
    sizes: dict[str | None, set[int]] = defaultdict(set)
    for card in cards.values():
        sizes[card.gpu_type].add(card.memory)

    def kept(job: RunningJob) -> RunningJob:
        card, changes = cards.get(job.machine), dict[str, object]()
        if card is None or not job.gpu_count or not job.movable or job.gpu_type == []:
            return job
        origin = job.origin or {}
        is_inferred = TYPES_INFERRED in origin and not keeps_its_cards(job)
        if len(sizes) > 1 and (is_inferred or not job.gpu_type):
            changes["gpu_type"] = card.gpu_type or [""]
        if card.memory > min(sizes[card.gpu_type]) and not job.card_memory_needed:
            changes["min_gpu_memory"] = card.memory
        lists_others = isinstance(job.gpu_units, dict) or len(as_names(job.gpu_type)) > 1
        if not changes or (lists_others and not is_inferred):
            return job
        origin = origin | {_KEPT: " ".join(changes)}
        if is_inferred and job.gpu_type:
            origin[_KEPT_TYPES] = json.dumps(job.gpu_type)
        return job.model_copy(update=changes | {"origin": origin})

    if (running := list(map(kept, instance.running))) == instance.running:
        return instance
    # The workload types are still those of the jobs as they were given.
    return with_workload_types(instance).model_copy(update={"running": running})


def in_their_own_zones(instance: Instance, drained: Collection[str] = ()) -> Instance:
    """A replica stays in its zone, so that its service survives a loss all through the moves."""
    if not (labels := {each.id: each.survive for each in instance.services if each.survive}):
        return instance
    machines = {machine.id: machine for machine in instance.machines}

    def kept(job: RunningJob) -> RunningJob:
        job = _in_any_zone(job)
        label = labels.get(job.service or "", "")
        zone = machines[job.machine].labels.get(label)
        if not zone or not job.movable or job.machine in drained:
            return job
        origin = (job.origin or {}) | {_KEPT_ZONE: json.dumps([label, job.selector.get(label)])}
        return only_on(job, label, {zone}).model_copy(update={"origin": origin})

    return instance.model_copy(update={"running": list(map(kept, instance.running))})


def keeps_its_cards(job: Job) -> bool:
    return _KEPT in (job.origin or ())


def as_submitted(job: _Job) -> _Job:
    """Without what it was given for moves."""
    return _on_any_cards(_in_any_zone(job))


def _in_any_zone(job: _Job) -> _Job:
    if _KEPT_ZONE not in (job.origin or ()):
        return job
    origin = dict(job.origin or {})
    label, allowed = json.loads(origin.pop(_KEPT_ZONE))
    selector = {
        key: own for key, own in (job.selector | {label: allowed}).items() if own is not None
    }
    return job.model_copy(update={"selector": selector, "origin": origin or None})


def _on_any_cards(job: _Job) -> _Job:
    if not keeps_its_cards(job):
        return job
    origin = dict(job.origin or {})
    kept = origin.pop(_KEPT).split()
    changes = {name: Job.model_fields[name].default for name in _CARD_RULES if name in kept}
    if _KEPT_TYPES in origin:
        changes["gpu_type"] = json.loads(origin.pop(_KEPT_TYPES))
    return job.model_copy(update=changes | {"origin": origin or None})


def on_any_cards(instance: Instance) -> Instance:
    """The reverse of `on_their_own_cards`."""
    return instance.model_copy(update={"running": list(map(_on_any_cards, instance.running))})
