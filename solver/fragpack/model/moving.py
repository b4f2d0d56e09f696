"""Which GPUs a running job may move to, where it does not say."""

from collections import defaultdict

from fragpack.model.instance import Instance
from fragpack.model.jobs import RunningJob, as_names
from fragpack.model.workload import with_workload_types


def on_their_own_cards(instance: Instance) -> Instance:
    """A running job that does not say which GPUs it accepts gets those that it has."""
    cards = {machine.id: machine.card for machine in instance.machines if any(machine.gpu_slots)}
    sizes: dict[str | None, set[int]] = defaultdict(set)
    for card in cards.values():
        sizes[card.gpu_type].add(card.memory)

    def kept(job: RunningJob) -> RunningJob:
        card, changes = cards.get(job.machine), dict[str, object]()
        if card is None or not job.gpu_count or not job.movable:
            return job
        if len(sizes) > 1 and not job.gpu_type:
            changes["gpu_type"] = card.gpu_type or [""]
        if card.memory > min(sizes[card.gpu_type]) and not job.card_memory_needed:
            changes["min_gpu_memory"] = card.memory
        lists_others = isinstance(job.gpu_units, dict) or len(as_names(job.gpu_type)) > 1
        return job.model_copy(update=changes) if changes and not lists_others else job

    if (running := list(map(kept, instance.running))) == instance.running:
        return instance
    # The workload types are still those of the jobs as they were given.
    return with_workload_types(instance).model_copy(update={"running": running})
