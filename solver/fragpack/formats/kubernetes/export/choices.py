"""The placements that a pin would not settle, since something else chooses what the pod takes."""

from collections import defaultdict
from collections.abc import Iterator

from fragpack.formats.kubernetes import marks, origins
from fragpack.formats.kubernetes.export.instances import unsure_instances
from fragpack.formats.legal_plan import LegalPlan
from fragpack.model import InputError, Job, Machine
from fragpack.model.room import Room
from fragpack.model.variants import Variant, in_shape, service_of


def open_choices(plan: LegalPlan) -> Iterator[tuple[str, str]]:
    """The id of each such job, and why."""
    leaving = [*plan.evictions, *(plan.running[move.job.id] for move in plan.moves)]
    gone, vacated = {job.id for job in leaving}, {job.machine for job in leaving}
    staying = defaultdict(list)
    for running in plan.running.values():
        if running.id not in gone:
            staying[running.machine].append(running)

    def left_out(job: Job, machine: Machine, cause: str) -> tuple[str, str]:
        if job.id in gone:
            raise InputError(f"pod {job.id!r} cannot move, as {cause}; defrag with --pin for it")
        if machine.id in vacated:
            raise InputError(
                f"the plan makes room for pod {job.id!r}, but {cause}; "
                "plan without that pod, or without moves and evictions"
            )
        return job.id, cause

    for spot, cause in unsure_instances(plan):
        yield left_out(spot.job, spot.machine, cause)
    for job, machine, *_ in plan.placements:
        if service_of(job):
            yield job.id, "it is a new replica of a service, which no pod stands for"
        elif origins.seen(job, origins.AWAITS_FLAVOR):
            yield job.id, "Kueue has yet to choose its flavor"
        elif origins.seen(job, origins.GATED_BY_KUEUE):
            yield job.id, "Kueue has yet to lift its gate"
        elif not isinstance(job, Variant) or origins.seen(job, origins.SHAPES_OF_CARDS):
            continue
        elif not origins.seen(job, origins.FIRST_AVAILABLE):
            yield job.id, "no pin chooses among its shapes"
        else:
            # Pods bind in no fixed order, so this one may find the node at its emptiest.
            room = Room.of(machine)
            for running in staying[machine.id]:
                room.take(running, running.slots, running.starts)
            if not any(_has_cards(room, in_shape(job.of, shape)) for shape in range(job.shape)):
                continue
            cause = "the scheduler could grant an earlier firstAvailable request on its node"
            yield left_out(job, machine, cause)


def _has_cards(room: Room, job: Job) -> bool:
    card = room.machine.card
    free = sum(units >= job.units_on_card(card) for units in room.gpu_slots)
    limits = {key for key in job.selector if key.startswith(marks.CARDS_LABEL)}
    return job.accepts_card(card) and limits <= room.machine.labels.keys() and free >= job.gpu_count
