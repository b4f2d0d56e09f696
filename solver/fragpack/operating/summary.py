"""The figures that describe a plan: the cluster before it and after it, and how good it is."""

import math
from typing import Any, ClassVar

from pydantic import Field, SerializerFunctionWrapHandler, model_serializer

from fragpack.checker import Cluster, objective_of, stages_of
from fragpack.model import Instance, Machine, Objective, Plan, Stage, Weights, costs
from fragpack.model.default_weights import resolve_weights
from fragpack.model.errors import require_type
from fragpack.model.fields import Record
from fragpack.model.units import UNKNOWN, Units
from fragpack.model.variants import has_variants
from fragpack.model.workload import with_workload_types
from fragpack.operating.certificate import Certificate, Prover
from fragpack.operating.gpus import GpuScale, JobTable
from fragpack.operating.service_summary import ServiceSummary, service_summaries
from fragpack.operating.shape_summary import ChosenShape, chosen_shapes
from fragpack.operating.tallies import QuotaTally, RankTally, Tallies, Tally
from fragpack.operating.teams import ClaimTally, Team, Teams


class Usage(Record):
    """How much of a cluster is taken. What is free on a cordoned machine is not counted free."""

    gpu_allocated: int
    """GPU units that jobs hold."""
    gpu_allocation: float | None
    """Those as a share of all GPU units; None on a cluster without any."""
    machines_used: int
    machines_free: int
    whole_gpus_free: int
    price: float | None = None
    """Of the machines in use; None if no machine has a price."""
    machines_unpriced: int = 0
    """The machines in use that `price` leaves out, because they have none."""


class WithChoices(Record):
    """As data, it has the keys about shapes, services and teams only where they say something."""

    _CHOICE_KEYS: ClassVar[tuple[str, ...]]

    @model_serializer(mode="wrap")
    def _without_absent_choices(self, dump: SerializerFunctionWrapHandler) -> dict[str, Any]:
        absent = [key for key in self._CHOICE_KEYS if getattr(self, key) in (None, [])]
        return {key: value for key, value in dump(self).items() if key not in absent}


class Summary(WithChoices):
    """A plan in figures. "Before" is the cluster as it stands, with the whole batch left out."""

    _CHOICE_KEYS = ("shapes", "services", "teams", "claims")

    jobs: int
    """One with shapes is one job in any of them. Replicas are not jobs."""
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
    evictions: int = 0
    stages: list[Stage] = Field(default_factory=list)
    tally: Tally = Field(default_factory=Tally)
    by_rank: list[RankTally] = Field(default_factory=list)
    by_quota: list[QuotaTally] = Field(default_factory=list)
    gpus_stranded_before: float = 0
    gpus_stranded: float = 0
    """The fragmentation estimate, in GPUs."""
    certificate: Certificate = Field(default_factory=Certificate)
    reservations: int = 0
    """With any, the status, the bounds and the certificate are about plans that keep them."""
    units: Units = UNKNOWN
    shapes: list[ChosenShape] = Field(default_factory=list)
    services: list[ServiceSummary] = Field(default_factory=list)
    teams: list[Team] = Field(default_factory=list)
    claims: ClaimTally | None = None


def summarize(instance: Instance, plan: Plan, after: Cluster | None = None) -> Summary:
    """Describe a legal plan. An objective that it states in full is taken as it stands.

    `after` is the checker's cluster for the plan, if that is at hand.
    """
    require_type("instance", instance, Instance)
    instance = with_workload_types(instance)
    after = after or Cluster(instance, plan).require_legal()
    before, instance = Cluster(after.instance), after.instance
    weights = resolve_weights(instance, plan.weights)
    unstated = Objective.model_fields.keys() - plan.objective.model_fields_set
    if not any(group.near_labels or group.apart_labels for group in after.instance.groups):
        unstated.discard("scatter")  # It is 0, and older plans leave it out.
    if not any(machine.price for machine in instance.machines):
        unstated.discard("price")
    if not (varies := has_variants(instance.jobs)):
        unstated.discard("preference")
    objective = objective_of(after, weights) if unstated else plan.objective
    objective_before = objective_of(before, weights)
    scale = GpuScale(instance)
    batch = JobTable.of(instance.jobs, after, scale)
    submitted = batch.as_submitted(scale) if varies else batch
    tallies, teams = Tallies(after, scale, submitted), Teams(after, scale, submitted)
    stranded = scale.stranded(after, objective.fragmentation)
    return Summary(
        jobs=len(submitted.jobs),
        placed=int(submitted.on_cluster.sum()),
        unplaced=len(plan.unplaced),
        moves=len(plan.moves),
        machines=len(instance.machines),
        gpus=sum(len(machine.gpu_slots) for machine in instance.machines),
        before=usage_of(before),
        after=usage_of(after),
        objective_before=objective_before,
        objective=objective,
        weights=Weights(**weights),
        status=plan.status,
        lower_bound=plan.lower_bound,
        gap=plan.gap,
        found_by=plan.found_by,
        stop_reason=plan.stop_reason,
        seconds=plan.seconds,
        evictions=len(plan.evictions),
        stages=plan.stages
        or (stages_of(after) if costs.stage_keys(instance, after.claims) else []),
        tally=tallies.in_all(),
        by_rank=tallies.by_rank(),
        by_quota=tallies.by_quota(),
        gpus_stranded_before=scale.stranded(before, objective_before.fragmentation),
        gpus_stranded=stranded,
        certificate=Prover(after, scale, batch, objective, weights).certificate(plan, stranded),
        reservations=len(plan.reservations),
        units=instance.units,
        shapes=chosen_shapes(after, plan) if varies else [],
        services=service_summaries(after, plan),
        teams=teams.top_down(),
        claims=teams.claims(plan.evictions),
    )


def usage_of(cluster: Cluster) -> Usage:
    rooms = cluster.rooms.values()
    open_rooms = [room for room in rooms if room.machine.schedulable]
    capacity = sum(sum(room.machine.gpu_slots) for room in rooms)
    allocated = capacity - sum(sum(room.gpu_slots) for room in rooms)
    priced = any(room.machine.price is not None for room in rooms)
    prices = [room.machine.price for room in rooms if room.jobs and priced]
    return Usage(
        price=math.fsum(price or 0.0 for price in prices) if priced else None,
        machines_unpriced=prices.count(None),
        gpu_allocated=allocated,
        gpu_allocation=allocated / capacity if capacity else None,
        machines_used=sum(room.jobs > 0 for room in rooms),
        machines_free=sum(room.jobs == 0 for room in open_rooms),
        whole_gpus_free=sum(
            0 < free == size and _is_offered_whole(room.machine, slot)
            for room in open_rooms
            if any(room.gpu_slots)
            for slot, (free, size) in enumerate(
                zip(room.gpu_slots, room.machine.gpu_slots, strict=True)
            )
        ),
    )


def _is_offered_whole(machine: Machine, slot: int) -> bool:
    """A card that offers only smaller instances is no whole GPU, even when it is idle."""
    if (
        not machine.offers
        or (offers := machine.offers[slot]) is None
        or not (cut := machine.cut_by)
    ):
        return True
    return any(cut.profiles[offer.profile].size == cut.slices for offer in offers)
