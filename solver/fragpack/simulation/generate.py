"""Seeded synthetic instances, in thousandths of a core, MiB, thousandths of a GPU and seconds."""

import math
import random
from collections import Counter
from collections.abc import Iterator
from itertools import accumulate
from typing import Annotated, Any, NamedTuple

from pydantic import Field

from fragpack.formats.validation import validate
from fragpack.model import InputError, Instance, Job, Machine, WorkloadType
from fragpack.model.fields import MAX_JOBS, MAX_MACHINES, MAX_SERVICES, Cost, PositiveAmount, Record
from fragpack.model.jobs import GpuSizes, demand_fields
from fragpack.model.room import Room, excluding_rule, slot_fault
from fragpack.model.units import STANDARD
from fragpack.simulation.made_up_choices import ChoiceDrawer

_CORE = 1000
_SLOT = 1000
_GIB = 1024
_BATCH_INTERVAL = 1800
_MEDIAN_DURATION = 3600
_TRIES_TO_RUN = 30
_QUOTAS_PER_CAPACITY = 1.25
_GANG_SIZES = (2, 2, 4, 4, 8)
_ZONES = 3
_TEAMS = 4


class _Hardware(NamedTuple):
    gpu_type: str
    gpus: int
    cores: int
    gib: int
    share: float


# Common server builds, and a mix in which most jobs are small and most GPU goes to large ones.
_HARDWARE = (
    _Hardware("A100", 8, 96, 768, 0.35),
    _Hardware("H100", 8, 112, 1024, 0.15),
    _Hardware("A100", 4, 48, 384, 0.15),
    _Hardware("L4", 4, 48, 192, 0.15),
    _Hardware("T4", 2, 32, 128, 0.20),
)
_FAST = ["A100", "H100"]
_WORKLOAD = (
    # name, probability, cores, GiB, GPU units, GPUs, GPU types
    ("prepare", 0.06, 8, 32, 0, 0, None),
    ("etl", 0.03, 24, 96, 0, 0, None),
    ("notebook", 0.10, 2, 8, 150, 1, None),
    ("embed", 0.11, 3, 12, 250, 1, None),
    ("serve", 0.09, 4, 16, 350, 1, None),
    ("serve", 0.12, 4, 24, 500, 1, None),
    ("evaluate", 0.07, 6, 32, 600, 1, None),
    ("render", 0.07, 8, 32, 800, 1, None),
    ("tune", 0.19, 10, 48, 1000, 1, None),
    ("tune", 0.06, 16, 96, 1000, 1, _FAST),
    ("train", 0.05, 20, 128, 1000, 2, None),
    ("train", 0.03, 40, 256, 1000, 4, _FAST),
    ("pretrain", 0.02, 88, 640, 1000, 8, _FAST),
)
_GEOMETRIES = {"A100": "A100-80GB", "H100": "H100-80GB"}
_ON_CUT_CARDS = (
    # name, share, cores, GiB, profile
    ("notebook", 0.35, 1, 8, "1g.10gb"),
    ("embed", 0.10, 2, 16, "1g.20gb"),
    ("serve", 0.25, 3, 16, "2g.20gb"),
    ("serve", 0.17, 4, 32, "3g.40gb"),
    ("evaluate", 0.09, 6, 40, "4g.40gb"),
    ("tune", 0.04, 10, 64, "7g.80gb"),
)
_Share = Annotated[float, Field(ge=0, le=1)]


class _Recipe(Record):
    machines: Annotated[int, Field(ge=1, le=MAX_MACHINES)]
    load: Cost
    running: _Share
    deadlines: _Share
    gangs: _Share
    rack_size: PositiveAmount | None
    arrival_span: Cost
    ranks: Annotated[int, Field(ge=1, le=MAX_JOBS)]
    teams: Annotated[int, Field(ge=0, le=MAX_MACHINES)]
    guarantees: _Share
    preemptible: _Share
    multi_node: _Share
    shapes: _Share
    services: Annotated[int, Field(ge=0, le=MAX_SERVICES)]
    zones: PositiveAmount | None
    spread: _Share
    mig: _Share
    seed: int


def generate(
    machines: int = 20,
    *,
    load: float = 0.9,
    running: float = 0.0,
    deadlines: float = 0.0,
    gangs: float = 0.0,
    rack_size: int | None = None,
    arrival_span: float = 0.0,
    ranks: int = 1,
    teams: int = 0,
    guarantees: float = 0.0,
    preemptible: float = 0.0,
    multi_node: float = 0.0,
    shapes: float = 0.0,
    services: int = 0,
    zones: int | None = None,
    spread: float = 0.0,
    mig: float = 0.0,
    seed: int = 0,
) -> Instance:
    """Make up a cluster and a batch. The same arguments give the same instance.

    Args:
        machines: how many machines, of a few common builds.
        load: the GPU that the batch asks for, as a share of the cluster's.
        running: the share of the cluster's GPU that scattered running jobs hold, if they fit.
        deadlines: the share of jobs with a deadline. The next batch is then in half an hour.
        gangs: the share of whole-GPU jobs that belong to all-or-nothing gangs of 2 to 8.
        rack_size: machines to a rack. Half of the gangs must then stay within one.
        arrival_span: the seconds over which jobs arrive, each with a duration, for a timed replay.
        ranks: how many ranks the jobs are spread over, from 0 up.
        teams: how many teams there are. Their GPU quotas are equal, but their demand is not.
        guarantees: the share of the cluster's GPU that is guaranteed to the teams, 4 by default, in
            equal parts. They then have no caps, and what one has borrowed is preemptible.
        preemptible: the share of jobs that may be evicted while they run. They have rank 0.
        multi_node: the share of jobs of four or more GPUs that span 2 to 8 machines.
        shapes: the share of whole-GPU jobs, outside gangs, that can also run in other shapes.
        services: how many services there are. Beside the batch, they want a fifth of the GPUs.
        zones: how many zones there are; by default 3 with `services` or `spread`, and else none.
            With two or more, every other service must survive the loss of one.
        spread: the share of jobs on part of a GPU that are in groups spread over the zones.
        mig: the share of the A100 and H100 machines whose cards are cut. Jobs with profiles then
            ask for as large a share of the GPU as those machines have.
        seed: seeds every random choice.
    """
    return _Generator(validate(_Recipe, locals(), "generate")).instance()


class _Generator:
    def __init__(self, recipe: _Recipe) -> None:
        self.recipe = recipe
        self.random = random.Random(recipe.seed)
        self.zones = recipe.zones or (_ZONES if recipe.services or recipe.spread else 0)
        self.teams = recipe.teams or (_TEAMS if recipe.guarantees else 0)
        self.machines = self._with_some_cut(list(self._machines()))
        self.size_of = GpuSizes(self.machines)
        self.capacity = sum(sum(machine.gpu_slots) for machine in self.machines)
        self.workload = _workload(self.machines)

    def instance(self) -> Instance:
        jobs, groups = self._batch()
        running = self._running()
        choices = ChoiceDrawer(self.random, self.machines)
        choices.add_shapes(jobs, self.recipe.shapes)
        groups += choices.spread_groups(jobs, self.recipe.spread)
        services = choices.services(self.recipe.services)
        times = self._add_times(jobs)
        self._add_owners([*jobs, *running, *services])
        for service in services:
            service.pop("preemptible", None)
        data = {
            "machines": self.machines,
            "running": running,
            "jobs": jobs,
            "groups": groups,
            "workload_types": [kind for _, kind in self.workload],
            **times,
        }
        if services:
            data["services"] = services
        if self.recipe.guarantees:
            data["quotas"] = self._guarantees(running)
        elif self.teams:
            data["quotas"] = self._quotas()
        return validate(Instance, data | {"units": STANDARD}, "generate")

    def _machines(self) -> Iterator[Machine]:
        count, rack_size = self.recipe.machines, self.recipe.rack_size
        builds = self.random.choices(_HARDWARE, [build.share for build in _HARDWARE], k=count)
        for number, build in enumerate(sorted(builds, key=_HARDWARE.index)):
            rack = number // (rack_size or 1)
            labels = {"rack": f"rack-{rack}"} if rack_size else {}
            # Whole racks go to the zones in turn, so that each zone has some of each build.
            labels |= {"zone": f"zone-{rack % self.zones}"} if self.zones else {}
            yield Machine(
                id=f"{build.gpu_type.lower()}-{number:0{len(str(count - 1))}}",
                cpu_units=build.cores * _CORE,
                memory_units=build.gib * _GIB,
                gpu_slots=[_SLOT] * build.gpus,
                gpu_type=build.gpu_type,
                labels=labels,
            )

    def _with_some_cut(self, machines: list[Machine]) -> list[Machine]:
        able = [at for at, machine in enumerate(machines) if machine.gpu_type in _GEOMETRIES]
        for at in self.random.sample(able, math.ceil(self.recipe.mig * len(able))):
            name = str(machines[at].gpu_type)
            cut = {"gpu_type": f"{name}/mig", "geometry": _GEOMETRIES[name]}
            machines[at] = machines[at].model_copy(update=cut)
        return machines

    def _draw(self) -> tuple[str, WorkloadType]:
        shares = [kind.probability for _, kind in self.workload]
        return self.random.choices(self.workload, shares)[0]

    def _batch(self) -> tuple[list[dict[str, Any]], list[dict[str, Any]]]:
        jobs: list[dict[str, Any]] = []
        groups: list[dict[str, Any]] = []
        wanted = self.recipe.load * self.capacity
        mean_size = sum(kind.probability * self.size_of(kind) for _, kind in self.workload)
        if wanted / mean_size > MAX_JOBS:
            raise InputError(f"generate: load: that is more than the limit of {MAX_JOBS:,} jobs")
        whole_gpu_jobs = gang_members = 0
        while wanted > 0:
            name, kind = self._draw()
            size, fields = 1, demand_fields(kind)
            if kind.gpu_units == _SLOT:
                whole_gpu_jobs += 1
                if gang_members < self.recipe.gangs * whole_gpu_jobs:
                    size = self.random.choice(_GANG_SIZES)
                    groups.append(self._gang(len(groups), size))
                    fields["group"] = groups[-1]["id"]
                    whole_gpu_jobs += size - 1
                    gang_members += size
            if size == 1 and kind.gpu_count >= 4 and self._happens(self.recipe.multi_node):
                fields |= self._multi_machine_fields()
            jobs += [fields | {"id": f"{name}-{n}"} for n in range(len(jobs), len(jobs) + size)]
            wanted -= size * fields.get("machine_count", 1) * self.size_of(kind)
        return jobs, groups

    def _gang(self, number: int, size: int) -> dict[str, Any]:
        label = "rack" if self.recipe.rack_size and number % 2 == 0 else None
        return {"id": f"gang-{number}", "min_placed": size, "same_label": label}

    def _happens(self, share: float) -> bool:
        """An option that is off draws nothing, so that it changes no seed's instance."""
        return share > 0 and self.random.random() < share

    def _multi_machine_fields(self) -> dict[str, Any]:
        fields: dict[str, Any] = {"machine_count": self.random.choice(_GANG_SIZES)}
        if self.recipe.rack_size:
            fields[self.random.choice(("same_label", "near_labels"))] = "rack"
        return fields

    def _add_owners(self, jobs: list[dict[str, Any]]) -> None:
        """Give each job, or each gang as one, its rank and its team."""
        ranks, teams = self.recipe.ranks, self.teams
        shares = list(accumulate(1 / (team + 1) for team in range(teams)))
        of_gang: dict[str, dict[str, Any]] = {}
        for job in jobs:
            owner: dict[str, Any] = {"rank": self.random.randrange(ranks)} if ranks > 1 else {}
            if self._happens(self.recipe.preemptible):
                owner = {"preemptible": True}
            if teams:
                [team] = self.random.choices(range(teams), cum_weights=shares)
                owner["quotas"] = [f"team-{team}"]
            _give(job, owner, of_gang)

    def _quotas(self) -> list[dict[str, Any]]:
        teams = self.teams
        cap = math.ceil(_QUOTAS_PER_CAPACITY * self.capacity / teams / _SLOT) * _SLOT
        return [{"id": f"team-{team}", "gpu_units": cap} for team in range(teams)]

    def _guarantees(self, running: list[dict[str, Any]]) -> list[dict[str, Any]]:
        """Return the quotas, and let the running jobs beyond them be evicted."""
        each = math.floor(self.recipe.guarantees * self.capacity / self.teams / _SLOT) * _SLOT
        held = Counter[str]()
        for job in (job for job in running if job["slots"]):
            [team] = job["quotas"]
            held[team] += self.size_of(Job.model_construct(**job))
            if held[team] > each:
                job["preemptible"] = True
        return [{"id": f"team-{team}", "guarantee": each} for team in range(self.teams)]

    def _add_times(self, jobs: list[dict[str, Any]]) -> dict[str, float]:
        """Give the jobs their times, and return the instance's own."""
        now, share = self.recipe.arrival_span, self.recipe.deadlines
        if not now and not share:
            return {}
        moments = sorted(math.floor(self.random.uniform(0, now)) for _ in jobs)
        of_gang: dict[str, dict[str, float]] = {}
        for job, arrival in zip(jobs, moments, strict=True):
            duration = math.ceil(_MEDIAN_DURATION * self.random.lognormvariate(0, 1))
            times: dict[str, float] = {"arrival": arrival, "duration": duration}
            if self.random.random() < share:
                times["deadline"] = arrival + duration + self.random.randrange(2 * _BATCH_INTERVAL)
            _give(job, times, of_gang)
        return {"now": now, "next_batch": now + _BATCH_INTERVAL} if share else {"now": now}

    def _running(self) -> list[dict[str, Any]]:
        """Each job on a random machine with room: a cluster that nobody has tidied."""
        rooms = [Room.of(machine) for machine in self.machines]
        wanted = self.recipe.running * self.capacity
        running: list[dict[str, Any]] = []
        misses = 0
        while wanted > 0 and misses < _TRIES_TO_RUN:
            name, kind = self._draw()
            job = Job(id=f"running-{name}-{len(running)}", **demand_fields(kind))
            misses += 1
            for room in self.random.choices(rooms, k=_TRIES_TO_RUN):
                if (slots := _spot(job, room)) is not None:
                    starts = self._starts(job, room, slots)
                    room.take(job, slots, starts)
                    spot = {"machine": room.machine.id, "slots": slots, "starts": starts}
                    running.append(demand_fields(job) | {"id": job.id} | spot)
                    wanted -= self.size_of(job)
                    misses = 0
                    break
        return running

    def _starts(self, job: Job, room: Room, slots: list[int]) -> list[int] | None:
        if not job.profile:
            return None
        return [self.random.choice(room.free_starts(job, slot)) for slot in slots]


def _give(job: dict[str, Any], fields: dict[str, Any], of_gang: dict[str, dict[str, Any]]) -> None:
    """Add fields to a job. A member of a gang gets those that its first member got."""
    if "group" in job:
        fields = of_gang.setdefault(job["group"], fields)
    job.update(fields)


def _workload(machines: list[Machine]) -> list[tuple[str, WorkloadType]]:
    """The kinds of job that this cluster can run, with probabilities that sum to 1."""
    builds = {(m.gpu_type, len(m.gpu_slots)): Room.of(m) for m in machines}.values()
    kept = []
    for name, probability, cores, gib, units, count, types in _WORKLOAD:
        job = Job(
            id=name,
            cpu_units=cores * _CORE,
            memory_units=gib * _GIB,
            gpu_units=units,
            gpu_count=count,
            gpu_type=types,
        )
        if any(_spot(job, room) is not None for room in builds):
            kept.append((job, probability))
    kept += _with_profiles(machines, kept)
    total = math.fsum(probability for _, probability in kept)
    return [
        (job.id, WorkloadType(**demand_fields(job), probability=round(probability / total, 6)))
        for job, probability in kept
    ]


def _with_profiles(
    machines: list[Machine], others: list[tuple[Job, float]]
) -> list[tuple[Job, float]]:
    """Beside the others, they ask for GPU in the proportion that is cut."""
    cut = sum(len(machine.gpu_slots) for machine in machines if machine.geometry)
    whole = sum(len(machine.gpu_slots) for machine in machines) - cut
    if not cut:
        return []
    kinds = [
        (Job(id=name, cpu_units=cores * _CORE, memory_units=gib * _GIB, profile=profile), share)
        for name, share, cores, gib, profile in _ON_CUT_CARDS
    ]
    size_of = GpuSizes(machines)
    own, theirs = (sum(size_of(job) * share for job, share in each) for each in (kinds, others))
    scale = theirs / own * cut / whole if whole else 1
    return [(job, scale * share) for job, share in kinds]


def _spot(job: Job, room: Room) -> list[int] | None:
    """The first slots with room for the job, if the machine can take it."""
    machine, slots = room.machine, room.slots_for(job)[: job.gpu_count]
    if (
        excluding_rule(job, machine)
        or slot_fault(job, machine, slots)
        or room.shortfall(job, slots, None)
    ):
        return None
    return slots
