"""Seeded instances that use every feature, and are small enough for exhaustive search."""

from itertools import combinations
from random import Random

from fragpack.model import COMPONENTS, Instance, Machine, RunningJob
from fragpack.model.geometry import BUILT_IN_GEOMETRIES
from fragpack.model.room import Room

GPU_TYPES = ("A", "B")
RACKS = ("r1", "r2")


def tiny_instance(seed, groups=False, moves=False):
    """Up to three machines and five jobs to decide on, optionally with groups and moves."""
    rng = Random(f"{seed} {groups} {moves}")
    names = ["g1", "g2"][: rng.randint(1, 2)] if groups else []
    machines = _with_twins(rng, "m", rng.choice([2, 2, 3]), lambda: _machine(rng))
    running = _running(rng, machines, names, movable=rng.randint(2, 3) if moves else 0)
    batch_size = rng.randint(0, 2) if moves else rng.randint(3, 5)
    jobs = _with_twins(rng, "j", batch_size, lambda: _job(rng, names))
    members = [job.get("group") for job in (*jobs, *running)]
    return Instance(
        machines=machines,
        jobs=jobs,
        running=running,
        groups=[_group(rng, name, members.count(name)) for name in names],
        workload_types=None if rng.random() < 0.15 else _workload_types(rng),
        incompatible_types=rng.choice(["skip", "stranded"]),
        weights=_weights(rng),
        now=10,
        next_batch=rng.choice([None, 14, 22.5]),
        max_moves=rng.choice([None, None, 1, 2]) if moves else None,
    )


def _with_twins(rng, prefix, count, draw):
    """Records of which some are alike, since solvers merge those."""
    records = []
    for number in range(count):
        record = records[-1] if records and rng.random() < 0.3 else draw()
        records.append(record | {"id": f"{prefix}{number}"})
    return records


def _sometimes(rng, chance, **fields):
    return {name: value for name, value in fields.items() if rng.random() < chance}


def _machine(rng):
    slots = rng.choice([[], [100], [100, 100], [100, 100], [100, 60], [80, 100, 100], [100] * 3])
    return {
        "cpu_units": rng.choice([6, 8, 12, 16]),
        "memory_units": rng.choice([16, 24, 48]),
        "gpu_slots": slots,
        "gpu_type": rng.choice(GPU_TYPES) if slots else None,
        **_sometimes(rng, 0.8, labels={"rack": rng.choice(RACKS)}),
        **_sometimes(rng, 0.6, resources={"nic": 2}, activation_cost=rng.choice([0, 2.5, 30])),
        **_sometimes(rng, 0.08, taints=["spot"], schedulable=False),
    }


def _demand(rng):
    demand = {"cpu_units": rng.choice([0, 1, 2, 3, 5]), "memory_units": rng.choice([0, 4, 7, 12])}
    if rng.random() < 0.15:
        return demand
    units = rng.choice([20, 30, 40, 50, 50, 70, 100, 100])
    if rng.random() < 0.15:
        units = rng.choice([{"A": units, "B": units // 2}, {"B": units}])
    return demand | {
        "gpu_units": units,
        "gpu_count": rng.choice([1, 1, 1, 1, 2, 2, 3]),
        **_sometimes(rng, 0.15, gpu_type=rng.choice(["A", "B", ["A", "B"]])),
    }


def _job(rng, groups):
    return {
        **_demand(rng),
        **_sometimes(rng, 0.3, priority=rng.choice([0.5, 2, 3]), arrival=rng.choice([2, 7.5])),
        **_sometimes(rng, 0.4, duration=rng.choice([3, 8]), deadline=rng.choice([12, 20, 30])),
        **_sometimes(rng, 0.2, unserved_cost=rng.choice([0, 1, 7.25, 400]), resources={"nic": 1}),
        **_sometimes(rng, 0.1, selector={"rack": rng.choice([*RACKS, list(RACKS)])}),
        **_sometimes(rng, 0.4, tolerations=["spot"]),
        **(_sometimes(rng, 0.75, group=rng.choice(groups)) if groups else {}),
    }


def _running(rng, machines, groups, movable, draw=None):
    """Jobs that fit where they run, though perhaps against a selector, taint or group."""
    rooms = [Room.of(Machine(**machine)) for machine in machines]
    running, wanted = [], movable + rng.randint(0, 2)
    for _ in range(10 * wanted):
        room = rng.choice(rooms)
        fields = (draw() if draw else _job(rng, groups)) | {
            "id": f"r{len(running)}",
            "machine": room.machine.id,
        }
        job = RunningJob(**fields)
        choices = combinations(range(len(room.gpu_slots)), job.gpu_count)
        spots = [list(slots) for slots in choices if room.shortfall(job, slots, None) is None]
        sized = not job.gpu_count or (
            job.units_on_card(room.card) and job.card_memory_needed <= room.card.memory
        )
        if spots and sized and len(running) < wanted:
            slots = rng.choice(spots)
            room.take(job, slots, None)
            moving = {"movable": len(running) < movable, "move_cost": rng.choice([0, 0.5, 1, 4])}
            running.append(fields | moving | {"slots": slots})
    return running


def _group(rng, name, size):
    return {
        "id": name,
        **_sometimes(rng, 0.7, min_placed=rng.randint(size // 2, size)),
        **_sometimes(rng, 0.4, max_per_machine=rng.choice([1, 1, 2]), same_label="rack"),
    }


def _workload_types(rng):
    shares = [rng.random() for _ in range(rng.choice([0, 1, 2, 3, 4, 5]))]
    whole = sum(shares) / rng.choice([1, 0.8])
    return [_demand(rng) | {"probability": share / whole} for share in shares]


def _weights(rng):
    given, names = (
        rng.choice([0, 0.5, 1, 1]),
        [name for name in COMPONENTS if name not in ("price", "preference")],
    )
    return _sometimes(rng, given, **{n: rng.choice([0, 0.3, 1, 1, 2, 10]) for n in names})


def busy_instance(seed, machine_count=12):
    """Too large to prove quickly: an overfull cluster with groups and a few movable jobs."""
    rng = Random(seed)
    names = [f"g{number}" for number in range(machine_count // 3)]
    machines = _with_twins(rng, "m", machine_count, lambda: _machine(rng))
    running = _running(rng, machines, names, movable=3)
    jobs = _with_twins(rng, "j", 5 * machine_count, lambda: _job(rng, rng.choice([names, []])))
    members = [job.get("group") for job in (*jobs, *running)]
    groups = [_group(rng, name, members.count(name)) for name in names]
    return Instance(machines=machines, jobs=jobs, running=running, groups=groups)


def fleet_instance(seed, whole=False, moves=False, machine_count=None):
    """Ranks, quotas, eviction and topology mixed; tiny by default. `whole` shares no GPU."""
    rng = Random(f"fleet {seed} {whole} {moves}")
    scale = 1 if machine_count is None else machine_count // 2
    names = [f"g{number}" for number in range(rng.randint(0, 2) * scale)]
    machines = _with_twins(rng, "m", machine_count or rng.choice([2, 2, 3]), lambda: _machine(rng))
    for machine in machines if whole else ():
        machine["gpu_slots"] = [100] * len(machine["gpu_slots"])

    def draw():
        job = _job(rng, rng.choice([names, names, []]))
        return job | {"gpu_units": 100} if whole and job.get("gpu_units") else job

    running = _running(rng, machines, names, movable=scale * rng.randint(1, 2), draw=draw)
    jobs = _with_twins(rng, "j", scale * rng.randint(2, 3 if moves else 4), draw)
    rank_of = {name: rng.randint(0, 2) for name in names}
    for job in (*jobs, *running):
        job["rank"] = rank_of.get(job.get("group"), rng.randint(0, 1) + (job in jobs))
        job["quotas"] = [name for name in ("q1", "q2") if rng.random() < 0.4]
        job |= _sometimes(rng, 0.04, withheld="not ours")
        job.pop("unserved_cost") if job.get("unserved_cost") == 0 else None
    for job in running:
        job |= {"movable": moves and job["movable"], "preemptible": rng.random() < 0.7}
        job |= _sometimes(rng, 0.3, evict_cost=rng.choice([1, 30.5, 500]))
    members = [job.get("group") for job in (*jobs, *running)]
    return Instance(
        machines=machines,
        jobs=jobs,
        running=running,
        groups=[_fleet_group(rng, name, members.count(name)) for name in names],
        quotas=[_quota(rng, name, scale) for name in ("q1", "q2")],
        workload_types=_workload_types(rng),
        weights=_weights(rng),
        max_moves=rng.choice([None, 1]) if moves else None,
    )


def _fleet_group(rng, name, size):
    segment = {"label": "rack", "size": 1 if size % 2 else 2}
    rules = _sometimes(rng, 0.3, same_gpu_type=True, segment=segment, near_labels=["rack"])
    return _group(rng, name, size) | rules


def _quota(rng, name, scale):
    caps = {
        "gpu_units": scale * rng.choice([0, 100, 150, 300]),
        "disruptions": rng.randint(0, scale),
    }
    rare = {"cpu_units": 5 * scale, "memory_units": 12 * scale, "gpu_type": rng.choice(GPU_TYPES)}
    return {"id": name} | _sometimes(rng, 0.5, **caps) | _sometimes(rng, 0.2, **rare)


def mixed_instance(seed):
    """Tiny, with every rule at once. Few values of each key make ties and coincidences common."""
    rng = Random(f"mixed {seed}")
    slots = rng.choice([[100], [100], [100, 100], [100, 60]])
    priced, sized, timed = (rng.random() < 0.3 for _ in range(3))

    def machine():
        own = rng.choice([slots, slots, slots, [100], []])
        return {
            "cpu_units": rng.choice([4, 4, 8]),
            "memory_units": 8,
            "gpu_slots": own,
            **_sometimes(
                rng, 0.85, gpu_type=rng.choice(GPU_TYPES), labels={"rack": rng.choice(RACKS)}
            ),
            **_sometimes(rng, 0.2, resources={"nic": 1}, activation_cost=rng.choice([0, 2.5])),
            **_sometimes(rng, 0.04, taints=["spot"], schedulable=False),
            **_sometimes(rng, 0.9 * priced, price=rng.choice([1.1, 2.3, 5.5])),
            **_sometimes(rng, 0.9 * sized, gpu_memory=rng.choice([24, 40, 80])),
        }

    names, whole = ["g1", "g2"][: rng.choice([0, 1, 1, 2])], rng.random() < 0.4

    def job():
        units = 100 if whole else rng.choice([30, 50, 50, 60, 100])
        by_type = [{"A": units}, {"B": units}, {"A": units, "B": 100 if whole else 50}]
        gpu = {
            "gpu_units": rng.choice([units] * 4 + by_type),
            "gpu_count": rng.choice([1, 1, 1, 2]),
            **_sometimes(rng, 0.2 * sized, min_gpu_memory=40),
        }
        if sized and not whole and rng.random() < 0.5:
            gpu |= {"gpu_units": rng.choice([0, 0, 30]), "gpu_memory": rng.choice([8, 20, 40])}
        return {
            "cpu_units": rng.choice([0, 1, 1, 3]),
            **(gpu if rng.random() < 0.75 else {}),
            "quotas": [name for name in ("q1", "q2") if rng.random() < 0.35],
            **(_sometimes(rng, 0.6, group=rng.choice(names)) if names else {}),
            **_sometimes(rng, 0.3, priority=rng.choice([0.5, 2, 3])),
            **_sometimes(
                rng, 0.1, memory_units=5, gpu_type=rng.choice(GPU_TYPES), resources={"nic": 1}
            ),
            **_sometimes(rng, 0.08, unserved_cost=rng.choice([0, 7.25]), selector={"rack": "r1"}),
            **_sometimes(rng, 0.08, arrival=rng.choice([-2, 3]), deadline=4, tolerations=["spot"]),
            **_sometimes(rng, 0.03, withheld="not ours"),
            **_sometimes(rng, 0.8 * timed, duration=rng.choice([2, 5, 9, 20])),
            **_sometimes(rng, 0.5 * timed, arrival=rng.choice([-1, -4, -30])),
        }

    machines = _with_twins(rng, "m", rng.choice([1, 2, 2, 3]), machine)
    running = _running(rng, machines, names, movable=rng.choice([0, 0, 1, 2]), draw=job)[:3]
    jobs = _with_twins(rng, "j", rng.randint(1, 5 - len(running) // 2), job)
    ranks = rng.choice([1, 2, 3])
    rank_of = {name: rng.randrange(ranks) for name in names}
    for each in (*jobs, *running):
        each["rank"] = rank_of.get(each.get("group"), rng.randrange(ranks))
    for each in running:
        each |= _sometimes(rng, timed, started=-1)
        each |= _sometimes(
            rng, 0.5 - 0.3 * timed, preemptible=True, evict_cost=rng.choice([0, 1, 30.5])
        )
    members = [each.get("group") for each in (*jobs, *running)]
    return Instance(
        machines=machines,
        jobs=jobs,
        running=running,
        groups=[_fleet_group(rng, name, members.count(name)) for name in names],
        quotas=[_quota(rng, name, 1) for name in ("q1", "q2")],
        workload_types=rng.choice([None, [], _workload_types(rng)]),
        incompatible_types=rng.choice(["skip", "stranded"]),
        weights=rng.choice([{}, _weights(rng)]),
        **_sometimes(rng, 0.4, now=0, next_batch=5, max_moves=1),
    )


def choice_instance(seed):
    """A `mixed_instance` with shapes, services and spread."""
    rng, given = Random(f"choices {seed}"), mixed_instance(seed)
    data = given.model_dump(exclude_defaults=True)
    machines, running, groups = data["machines"], data.get("running", []), data.get("groups", [])
    whole = all(job.gpu_units in (0, 100) for job in (*given.jobs, *given.running))
    for machine, zone in zip(machines, rng.choice(["abc", "aba", "ab "]), strict=False):
        machine["labels"] = machine.get("labels", {}) | ({"zone": zone} if zone.strip() else {})

    def shape():
        gpu = {"gpu_units": 100 if whole else rng.choice([50, 60, 100]), "gpu_count": 1}
        gpu |= _sometimes(rng, 0.2, gpu_type=rng.choice(GPU_TYPES), gpu_count=2)
        cpu = {"gpu_units": 0, "gpu_memory": 0, "min_gpu_memory": 0, "cpu_units": 4}
        return (gpu if rng.random() < 0.8 else cpu) | _sometimes(
            rng, 0.4, cost=rng.choice([1, 7.5])
        )

    services = []
    for name in ["s1", "s2"][: rng.choice([0, 0, 1, 1, 1, 2])]:
        throughputs = [rng.choice([40, 50, 100, 100 / 3]) for _ in range(rng.randint(1, 2))]
        services.append(
            {
                "id": name,
                "demand": rng.choice([50, 100, 100, 130]),
                "shapes": [shape() | {"throughput": each} for each in throughputs],
                "rank": rng.choice([0, 0, 1, 2]),
                **_sometimes(rng, 0.5 * (len(machines) > 1), survive="zone"),
                **_sometimes(rng, 0.3, unserved_cost=rng.choice([0, 3, 400]), quotas=["q1"]),
            }
        )
    for job in running if services else ():
        if rng.random() < 0.4:
            job |= {"service": rng.choice(services)["id"], "throughput": rng.choice([30, 50, 100])}
    jobs = data["jobs"] = data["jobs"][: 4 - len(services)]
    for at, job in enumerate(jobs):
        if at and rng.random() < 0.25 and job.get("group") == jobs[at - 1].get("group"):
            jobs[at] = jobs[at - 1] | {"id": job["id"]}
        elif rng.random() < 0.5:
            spans = 0.3 * ("group" not in job)
            shapes = [shape() | _sometimes(rng, spans, machine_count=2) for _ in range(2)]
            job["shapes"] = [{}, *shapes][rng.randint(0, 1) : rng.randint(2, 3)]
            job |= _sometimes(rng, spans, same_label="rack", near_labels=["zone"])
    for group in groups:
        size = sum(job.get("group") == group["id"] for job in (*jobs, *running))
        group["min_placed"] = min(group.get("min_placed", 0), size)
        group.pop("segment", None) if size % 2 or not size else None
        spread = {"label": "zone", "max_skew": rng.choice([1, 1, 2])}
        spread |= _sometimes(rng, 0.3, values=rng.choice([["a", "b"], ["a", "d"]]))
        group |= _sometimes(rng, 0.5, spread=spread, apart_labels=[rng.choice(["zone", "rack"])])
        for rule in ("same_label", "same_gpu_type") if rng.random() < 0.6 else ():
            group.pop(rule, None)
    weights = data.get("weights", {}) | _sometimes(rng, 0.4, preference=rng.choice([0, 1, 20]))
    return Instance(**data | {"services": services, "weights": weights})


def lending_instance(seed):
    """A `mixed_instance`, at times with choices, whose quotas lend and reclaim in a tree."""
    rng = Random(f"lending {seed}")
    given = choice_instance(seed) if seed % 4 == 3 else mixed_instance(seed)
    data = given.model_dump(exclude_defaults=True)
    for job in data.get("running", []):
        job |= _sometimes(rng, 0.6, preemptible=True)
    return Instance(**_with_a_tree(rng, data, 100))


def busy_lending_instance(seed, machine_count=12):
    """As `lending_instance`, but too large for exhaustive search, and with jobs that end."""
    rng, given = Random(f"busy lending {seed}"), busy_choice_instance(seed, machine_count)
    data = given.model_dump(exclude_defaults=True)
    for job in (*data["jobs"], *data.get("running", [])):
        job |= _sometimes(rng, 0.7, preemptible=True)
    return Instance(**_with_a_tree(rng, data, 100 * machine_count // 4))


def _with_a_tree(rng, data, step):
    """Teams `a` and `b` in a department, and `c` beside it. Amounts are a few steps."""
    parents = {"all": None, "dept": "all", "a": "dept", "b": "dept", "c": "all"}
    quotas = []
    for name, parent in parents.items():
        quota = {"id": name, "parent": parent}
        quota |= _sometimes(
            rng, 0.7 if len(name) == 1 else 0.25, guarantee=step * rng.randint(0, 3)
        )
        quota |= _sometimes(rng, 0.3, reserved=rng.choice([step // 2, step, 2 * step]))
        cap = max(step * rng.randint(1, 4), quota.get("guarantee", 0), quota.get("reserved", 0))
        quota |= _sometimes(rng, 0.7 if name == "all" else 0.25, gpu_units=cap)
        quota |= _sometimes(rng, 0.15 * (len(name) == 1), gpu_type=rng.choice(GPU_TYPES))
        quotas.append(quota | _sometimes(rng, 0.07, disruptions=1, resources={"nic": 1}))
    team_of = {}
    for job in (*data["jobs"], *data.get("running", []), *data.get("services", [])):
        team = rng.choice("abc")
        if service := job.get("service", "demand" in job and job["id"]):
            team = team_of.setdefault(service, team)
        elif job.get("group") and rng.random() < 0.9:
            team = team_of.setdefault(job["group"], team)
        job["quotas"] = [
            *job.get("quotas", [])[: rng.random() < 0.3],
            *[team][: rng.random() < 0.9],
        ]
    return data | {"quotas": [*data.get("quotas", []), *quotas]}


def plainly_staged_choice_instance(seed):
    return _plainly_staged(choice_instance(seed))


def plainly_staged_lending_instance(seed):
    return _plainly_staged(lending_instance(seed))


def _plainly_staged(instance):
    """No job is old and no eviction is free, so that a plan's stages are those of the core."""
    running = [
        job.model_copy(update={"evict_cost": job.evict_cost or 7}) for job in instance.running
    ]
    return instance.model_copy(update={"patience": False, "running": running})


def busy_choice_instance(seed, machine_count=12):
    """As `choice_instance`, but too large for exhaustive search, and with jobs that end."""
    rng = Random(f"busy choices {seed}")
    given = fleet_instance(
        seed, whole=seed % 2 == 0, moves=seed % 3 == 0, machine_count=machine_count
    )
    data = given.model_dump(exclude_defaults=True)
    for at, machine in enumerate(data["machines"]):
        machine["labels"] = machine.get("labels", {}) | {"zone": "abc"[at % 3]}

    def shape():
        gpu = {
            "gpu_units": rng.choice([50, 100]) if seed % 2 else 100,
            "gpu_count": rng.choice([1, 1, 2]),
        }
        return gpu | _sometimes(rng, 0.5, gpu_type=rng.choice(GPU_TYPES), cost=rng.choice([1, 7.5]))

    data["services"] = [
        {
            "id": f"s{number}",
            "demand": rng.choice([100, 150, 330]),
            "shapes": [shape() | {"throughput": rng.choice([40, 75, 100])} for _ in range(2)],
            "rank": rng.randint(0, 2),
            **_sometimes(rng, 0.5, survive="zone", quotas=["q1"]),
        }
        for number in range(rng.randint(1, 2))
    ]
    for job in data.get("running", []):
        job |= _sometimes(rng, 0.7, duration=rng.choice([3, 8]))
        job |= {"service": "s0", "throughput": 60} if rng.random() < 0.3 else {}
    for job in data["jobs"]:
        job |= _sometimes(rng, 0.8, duration=rng.choice([3, 8]), arrival=rng.choice([-20, 0, 4]))
        if rng.random() < 0.5:
            spans = 0.4 * ("group" not in job)
            job["shapes"] = [shape() | _sometimes(rng, spans, machine_count=2) for _ in range(3)]
    for group in data.get("groups", []):
        spread = {"label": "zone", "max_skew": rng.choice([1, 2])}
        if rng.random() < 0.6:
            kept = {"id": group["id"], "min_placed": group.get("min_placed", 0) // 2}
            group.clear()
            group |= kept | _sometimes(rng, 0.7, spread=spread, apart_labels=["zone"])
    return Instance(**data | _sometimes(rng, 0.5, now=0))


# Few slices keep exhaustive search quick. As on real cards, the last is no start of the smallest.
SMALL_CARD = {
    "slices": 4,
    "profiles": {
        "one": {"size": 1, "starts": [0, 1, 2]},
        "two": {"size": 2, "starts": [0, 2]},
        "odd": {"size": 2, "starts": [1]},
        "all": {"size": 4, "starts": [0]},
    },
}


def cut_instance(seed):
    """A `mixed_instance`, at times with choices or lending, in which some cards are cut."""
    given = (mixed_instance, mixed_instance, choice_instance, lending_instance)[seed % 4](seed)
    data = given.model_dump(exclude_defaults=True)
    data["jobs"] = data["jobs"][: 4 - len(data.get("running", [])) // 2 - 2 * ("services" in data)]
    return _with_cut_cards(Random(f"cut {seed}"), data, SMALL_CARD)


def busy_cut_instance(seed, machine_count=12):
    """As `cut_instance`, but with real cards, and too large for exhaustive search."""
    draw = busy_lending_instance if seed % 2 else busy_choice_instance
    data = draw(seed // 2, machine_count).model_dump(exclude_defaults=True)
    geometry = BUILT_IN_GEOMETRIES["A100-80GB"].model_dump()
    return _with_cut_cards(Random(f"busy cut {seed}"), data, geometry)


def plainly_staged_cut_instance(seed):
    return _plainly_staged(cut_instance(seed))


def _with_cut_cards(rng, data, geometry):
    """The type `A` is cut, and at times all are. Jobs that run there get instances or go."""
    profiles, types = geometry["profiles"], rng.choice([["A"], ["A", "B", None]])
    pairs = [(name, start) for name, each in profiles.items() for start in each["starts"]]
    for machine in data["machines"]:
        if machine.get("gpu_type") in types and (slots := machine.get("gpu_slots")):
            machine |= {"geometry": "card", "gpu_slots": [100] * len(slots)}
            offers = [rng.choice([None, rng.sample(pairs, rng.randint(0, 4))]) for _ in slots]
            machine |= _sometimes(rng, 0.2, offers=offers)

    def cut(demand):
        for key in ("gpu_units", "gpu_memory", "min_gpu_memory", "gpu_type"):
            demand.pop(key, None)
        demand["profile"] = rng.choice([*profiles, *list(profiles)[:2]])
        demand["gpu_count"] = demand.get("gpu_count") or 1

    for owner in (*data["jobs"], *data.get("services", []), *(data.get("workload_types") or [])):
        for demand in owner.get("shapes") or [owner]:
            wants_gpu = demand.get("gpu_units") or demand.get("gpu_memory")
            if wants_gpu and rng.random() < (0.6 if len(types) == 1 else 0.95):
                cut(demand)
    data |= {"geometries": {"card": geometry}}
    machines = Instance(machines=data["machines"], geometries=data["geometries"], jobs=[]).machines
    rooms, running = {machine.id: Room.of(machine) for machine in machines}, []
    for fields in data.get("running", []):
        room = rooms[fields["machine"]]
        if room.holders and fields.get("slots"):
            cut(fields)
            free = [room.free_starts(RunningJob(**fields), slot) for slot in fields["slots"]]
            if not all(free):
                continue
            fields["starts"] = list(map(rng.choice, free))
            room.take(RunningJob(**fields), fields["slots"], fields["starts"])
        running.append(fields)
    members = [job.get("group") for job in (*data["jobs"], *running)]
    for group in data.get("groups", []):
        size = members.count(group["id"])
        group["min_placed"] = min(group.get("min_placed", 0), size)
        if size % 2 or not size:
            group.pop("segment", None)
    return Instance(**data | {"running": running})
