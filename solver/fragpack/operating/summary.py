"""The figures that describe a plan: the cluster before it and after it, and how good it is."""

from fragpack.checker import Cluster, objective_of
from fragpack.model import Instance, Objective, Plan, Weights, costs
from fragpack.model.fields import Record


class Usage(Record):
    """How much of a cluster is taken. What is free on a cordoned machine is not counted free."""

    gpu_allocated: int
    """GPU units that jobs hold."""
    gpu_allocation: float | None
    """Those as a share of all GPU units; None on a cluster without any."""
    machines_used: int
    machines_free: int
    whole_gpus_free: int


class Summary(Record):
    """A plan in figures. "Before" is the cluster as it stands, with the whole batch left out."""

    jobs: int
    placed: int
    unplaced: int
    moves: int
    machines: int
    gpus: int
    before: Usage
    after: Usage
    objective_before: Objective
    objective: Objective
    weights: Weights
    status: str
    lower_bound: float | None
    gap: float | None
    found_by: str
    stop_reason: str
    seconds: float


def summarize(instance: Instance, plan: Plan) -> Summary:
    """Describe a legal plan. An objective that it states in full is taken as it stands."""
    before, after = Cluster(instance), Cluster(instance, plan).require_legal()
    weights = costs.resolve_weights(instance, plan.weights)
    unstated = Objective.model_fields.keys() - plan.objective.model_fields_set
    if not any(group.near_labels for group in instance.groups):
        unstated.discard("scatter")  # It is 0, and older plans leave it out.
    return Summary(
        jobs=len(instance.jobs),
        placed=len(plan.placements),
        unplaced=len(plan.unplaced),
        moves=len(plan.moves),
        machines=len(instance.machines),
        gpus=sum(len(machine.gpu_slots) for machine in instance.machines),
        before=usage_of(before),
        after=usage_of(after),
        objective_before=objective_of(before, weights),
        objective=objective_of(after, weights) if unstated else plan.objective,
        weights=Weights(**weights),
        status=plan.status,
        lower_bound=plan.lower_bound,
        gap=plan.gap,
        found_by=plan.found_by,
        stop_reason=plan.stop_reason,
        seconds=plan.seconds,
    )


def usage_of(cluster: Cluster) -> Usage:
    rooms = cluster.rooms.values()
    open_rooms = [room for room in rooms if room.machine.schedulable]
    capacity = sum(sum(room.machine.gpu_slots) for room in rooms)
    allocated = capacity - sum(sum(room.gpu_slots) for room in rooms)
    return Usage(
        gpu_allocated=allocated,
        gpu_allocation=allocated / capacity if capacity else None,
        machines_used=sum(room.jobs > 0 for room in rooms),
        machines_free=sum(room.jobs == 0 for room in open_rooms),
        whole_gpus_free=sum(
            0 < free == size
            for room in open_rooms
            for free, size in zip(room.gpu_slots, room.machine.gpu_slots, strict=True)
        ),
    )
