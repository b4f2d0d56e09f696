"""Situations from public reports on GPU schedulers, each with an optimum that can be argued."""

import pytest

import fragpack
from fragpack.model import Instance
from small_cases import job, machine

GIB = 2**30
CASES = {}


def case(optimum):
    def register(fields):
        weights = {"fragmentation": 1, "unserved": 10, "activation": 0, "migration": 1}
        defaults = {"workload_types": [], "weights": weights | {"waiting": 1, "lateness": 1}}
        CASES[fields.__name__] = (Instance(**defaults | fields()), optimum)

    return register


def octet(id):
    return machine(id, [100] * 8, cpu_units=128, memory_units=512)


def running(id, where, slots, units=100, **fields):
    return job(id, units, gpu_count=len(slots), machine=where, slots=list(slots), **fields)


@case(optimum=0)
def two_halves():
    # On one GPU they leave a whole one. Apart, they leave two halves that no type can use.
    return {
        "machines": [machine("node")],
        "jobs": [job("half", 50, count=2)],
        "workload_types": [{"gpu_units": units, "probability": 0.5} for units in (75, 100)],
    }


@case(optimum=180)
def cards_do_not_pool():
    # 1,600 units would hold 88 jobs, but each of 16 GPUs holds five: one of 81 is out, 10 x 18.
    return {"machines": [octet("a"), octet("b")], "jobs": [job("shard", 18, count=81)]}


@case(optimum=0)
def cpu_strands_gpu():
    # Beside the GPU, the CPU job would leave 4 cores to a job that needs 8. Elsewhere, both run.
    return {
        "machines": [machine("gpu", [100]), machine("plain", [])],
        "jobs": [job("crunch", 0, cpu_units=12), job("train", 100, cpu_units=8)],
        "workload_types": [{"cpu_units": 8, "gpu_units": 100, "probability": 1}],
    }


@case(optimum=0)
def first_fit_trap():
    # All three run only if the singles keep off the one machine that can take the pair.
    return {
        "machines": [machine("double"), machine("single", [100], count=2)],
        "jobs": [job("one", 100, count=2), job("pair", 100, gpu_count=2)],
    }


@case(optimum=400)
def uneven_leftovers():
    # 10 + 30 units are free, but the job needs 20 on each of two GPUs. Left out: 10 x 40.
    return {
        "machines": [machine("node", [40, 40])],
        "running": [running("most", "node", [0], 30), running("some", "node", [1], 10)],
        "jobs": [job("pair", 20, gpu_count=2)],
    }


@case(optimum=70)
def memory_in_bytes():
    # Leaving a job out costs 300 or more, and placing all leaves 70 of 300 units free. The two
    # large jobs are one byte too many for either machine together, so each takes one. Beside
    # 48 GiB, "narrow" has memory for one small job at most, and must take one, as "wide" cannot
    # hold all three. The 30-unit one fits (60 and 40 overfill its GPU or memory). That leaves both
    # machines with less than 16 GiB, so no workload type can use any of the 70.
    sizes = [(48 * GIB + 1, 50), (48 * GIB, 50), (16 * GIB + 1, 60), (32 * GIB - 1, 40)]
    return {
        "machines": [
            machine("wide", memory_units=96 * GIB),
            machine("narrow", [100], memory_units=64 * GIB + 1),
        ],
        "jobs": [
            job(f"job{at}", units, memory_units=memory)
            for at, (memory, units) in enumerate([*sizes, (16 * GIB, 30)])
        ],
        "workload_types": [
            {"memory_units": 16 * GIB, "gpu_units": 50, "probability": 0.6},
            {"memory_units": 32 * GIB, "gpu_units": 100, "probability": 0.4},
        ],
    }


@case(optimum=80)
def deadline_beats_tidiness():
    # One of the two fits. The urgent one strands 40, has waited 3 x 5, and leaves the other at
    # 10 + 15: 80. The tidy one leaves the urgent one at 10 + 3 x 20 waiting + 3 x 13 late: 109.
    urgent = job("urgent", 60, priority=3, arrival=95, duration=10, deadline=112, unserved_cost=1)
    return {
        "machines": [machine("node", [100])],
        "jobs": [job("tidy", 100, unserved_cost=1), urgent],
        "workload_types": [{"gpu_units": 100, "probability": 1}],
        "now": 100,
        "next_batch": 115,
    }


@case(optimum=7500)
def mixed_cards():
    # 30 GB fit once into 40 and twice into 80. The fourth job is out, at its larger size: 10 x 750.
    return {
        "machines": [machine(size, [1000], gpu_type=size) for size in ("40G", "80G")],
        "jobs": [job("model", {"40G": 750, "80G": 375}, count=4)],
    }


@case(optimum=16_000)
def gang_all_or_nothing():
    # One machine is wholly free. The gang needs two, so the loner runs: 2 x 10 x 800 are out.
    return {
        "machines": [octet("a"), octet("b"), octet("c")],
        "running": [running("on-a", "a", [0]), running("on-b", "b", [0])],
        "jobs": [
            job("rank", 100, gpu_count=8, count=2, group="gang"),
            job("loner", 100, gpu_count=8),
        ],
        "groups": [{"id": "gang", "min_placed": 2}],
    }


@case(optimum=2)
def two_moves_admit():
    # 1, 2 and 1 GPUs are free, and the new job needs 4. One move frees at most 3 on a machine:
    # only "b" has room for a pair. Two do it: a's pair goes to "b", and its single to "c".
    loads = {"a": [range(4), (4, 5), (6,)], "b": [range(4), (4, 5)], "c": [range(4), (4, 5), (6,)]}
    return {
        "machines": [octet(name) for name in loads],
        "running": [
            running(f"{name}{len(slots)}", name, slots, movable=True)
            for name, load in loads.items()
            for slots in load
        ],
        "jobs": [job("quad", 100, gpu_count=4)],
    }


def zoned(id, slots, **fields):
    return machine(id, slots, labels={"zone": id[0]}, **fields)


def weighed(**weights):
    return {"weights": {"fragmentation": 0, "unserved": 10, "activation": 0} | weights}


def chat(demand, *shapes, **fields):
    service = {"id": "chat", "demand": demand, "gpu_units": 100, "shapes": shapes}
    return {"jobs": [], "services": [service | {"unserved_cost": 100} | fields]}


@case(optimum=3)
def a_second_shape_leaves_the_scarce_card():
    shapes = [{"gpu_type": "new"}, {"gpu_type": "old", "gpu_count": 2, "cost": 3}]
    return weighed(preference=1) | {
        "machines": [machine("m", [100], gpu_type="new"), machine("n", gpu_type="old")],
        "jobs": [job("easy", 100, shapes=shapes), job("fussy", 100, gpu_type="new")],
    }


@case(optimum=8)
def a_shape_over_machines_costs_once():
    shapes = [{"gpu_count": 6}, {"gpu_count": 2, "machine_count": 3, "cost": 4}]
    machines = [machine("m", count=3)]
    return weighed(preference=2) | {"machines": machines, "jobs": [job("wide", 100, shapes=shapes)]}


@case(optimum=13)
def replicas_of_two_kinds():
    # 120 + 50 for 9 + 4 beats two fast ones for 18, and four slow ones for 16.
    machines = [
        machine("fast", [100], gpu_type="fast", price=9, count=2),
        machine("slow", [100], gpu_type="slow", price=4, count=4),
    ]
    shapes = [{"gpu_type": "fast", "throughput": 120}, {"gpu_type": "slow", "throughput": 50}]
    return weighed(price=1) | chat(160, *shapes) | {"machines": machines}


@case(optimum=4)
def four_zones_survive_for_less_than_two():
    # Three replicas must outlast a loss: one in each zone, as two zones would need six machines.
    machines = [zoned(zone, [100], count=3) for zone in "abcd"]
    service = chat(30, {"throughput": 10}, survive="zone")
    return weighed(activation=1) | service | {"machines": machines}


@case(optimum=500)
def a_service_runs_though_it_cannot_survive():
    # All of it is met now and none after the loss, so half of 10 x 100 is paid.
    machines = [zoned("a", [100, 100]), zoned("b", [])]
    return weighed() | chat(10, {"throughput": 10}, survive="zone") | {"machines": machines}


@case(optimum=1000)
def a_full_zone_holds_the_others_back():
    # Zone c takes one, so a and b may have two each: one of six is out.
    return weighed() | {
        "machines": [zoned("a", [100] * 4), zoned("b", [100] * 4), zoned("c", [100])],
        "jobs": [job("web", 100, count=6, group="g")],
        "groups": [{"id": "g", "spread": {"label": "zone", "max_skew": 1}}],
    }


@case(optimum=14)
def apart_as_far_as_there_is_room():
    # Five on two zones go three and two: 7 x (3 - 1).
    return weighed(scatter=7) | {
        "machines": [zoned(zone, [100] * 5) for zone in "ab"],
        "jobs": [job("web", 100, count=5, group="g")],
        "groups": [{"id": "g", "apart_labels": ["zone"]}],
    }


def cut(id, cards=1, **fields):
    return machine(id, [800] * cards, geometry="A100-80GB", **fields)


def sliced(id, profile, **fields):
    return {"id": id, "profile": profile} | fields


@case(optimum=1000)
def seven_compute_slices_are_nine_of_memory():
    return {
        "machines": [cut("m")],
        "jobs": [sliced("half", "3g.40gb", count=2), sliced("small", "1g.10gb")],
    }


@case(optimum=0)
def a_3g_leaves_the_only_start_of_a_4g():
    return {
        "machines": [cut("m")],
        "jobs": [sliced("half", "3g.40gb")],
        "workload_types": [{"profile": "4g.40gb", "probability": 1}],
    }


@case(optimum=100)
def seven_small_instances_strand_an_eighth():
    return {
        "machines": [cut("m")],
        "jobs": [sliced("small", "1g.10gb", count=7)],
        "workload_types": [{"profile": "1g.10gb", "probability": 1}],
    }


@case(optimum=1)
def a_move_within_the_card_admits_a_4g():
    small = sliced("small", "1g.10gb", machine="m", slots=[0], starts=[1], movable=True)
    return {"machines": [cut("m")], "jobs": [sliced("half", "4g.40gb")], "running": [small]}


@case(optimum=50)
def many_cards_are_counted_by_their_state():
    # A card holds one 4g, and a 3g beside it: 400 of each fill 50 machines of eight.
    return weighed(activation=1) | {
        "machines": [cut("m", 8, count=80)],
        "jobs": [sliced("three", "3g.40gb", count=400), sliced("four", "4g.40gb", count=400)],
    }


@case(optimum=20)
def cpu_binds_before_the_slices_do():
    # A machine's 16 cores hold three jobs of five, though its cards would hold fourteen.
    return weighed(activation=1) | {
        "machines": [cut("m", 2, count=150)],
        "jobs": [sliced("small", "1g.10gb", cpu_units=5, count=60)],
    }


@pytest.mark.parametrize("method", ["cpsat", "auto"])
@pytest.mark.parametrize("name", CASES)
def test_the_optimum_is_reached_and_proved(name, method):
    instance, optimum = CASES[name]
    plan = fragpack.solve(instance, method, time_limit=120)
    assert plan.objective.total == pytest.approx(optimum)
    assert (plan.status, plan.warnings) == ("optimal", [])
    assert fragpack.check(instance, plan)
