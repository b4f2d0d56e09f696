"""Which GPUs a running job may move to, where it does not say."""

from collections import defaultdict
from typing import TypeVar

from fragpack.model.instance import Instance
from fragpack.model.jobs import Job, RunningJob, as_names
from fragpack.model.workload import with_workload_types

_Job = TypeVar("_Job", bound=Job)
# The key of `origin` that lists the fields which a job did not state itself.
_KEPT = "kept for moves"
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
        if len(sizes) > 1 and not job.gpu_type:
            changes["gpu_type"] = card.gpu_type or [""]
        if card.memory > min(sizes[card.gpu_type]) and not job.card_memory_needed:
            changes["min_gpu_memory"] = card.memory
        lists_others = isinstance(job.gpu_units, dict) or len(as_names(job.gpu_type)) > 1
        if not changes or lists_others:
            return job
        origin = (job.origin or {}) | {_KEPT: " ".join(changes)}
        return job.model_copy(update=changes | {"origin": origin})

    if (running := list(map(kept, instance.running))) == instance.running:
        return instance
    # The workload types are still those of the jobs as they were given.
    return with_workload_types(instance).model_copy(update={"running": running})


def keeps_its_cards(job: Job) -> bool:
    return _KEPT in (job.origin or ())


def as_submitted(job: _Job) -> _Job:
    """Without what `on_their_own_cards` gave it."""
    if not keeps_its_cards(job):
        return job
    origin = dict(job.origin or {})
    kept = origin.pop(_KEPT).split()
    changes = {name: Job.model_fields[name].default for name in _CARD_RULES if name in kept}
    return job.model_copy(update=changes | {"origin": origin or None})


def on_any_cards(instance: Instance) -> Instance:
    """The reverse of `on_their_own_cards`."""
    return instance.model_copy(update={"running": list(map(as_submitted, instance.running))})
