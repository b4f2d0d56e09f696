"""What the default weights promise, of greedy plans and of the best ones."""

import pytest

import fragpack
from exhaustive import legal_plans
from fragpack.checker import Cluster
from fragpack.model.room import excluding_rule
from random_instances import tiny_instance
from replay_instances import cluster, job

SEEDS = range(20)


def fits(job, room):
    roomiest = sorted(range(len(room.gpu_slots)), key=room.gpu_slots.__getitem__, reverse=True)
    slots = roomiest[: job.gpu_count]
    return len(slots) == job.gpu_count and not (
        excluding_rule(job, room.machine) or room.shortfall(job, slots, None)
    )


def total(instance, plan):
    return fragpack.check(instance, plan).objective.total


def best_plan(instance):
    return min(legal_plans(instance), key=lambda pair: pair[0])[1]


def with_defaults(seed, weights=None, **kinds):
    instance = tiny_instance(seed, **kinds)
    jobs = [j.model_copy(update={"unserved_cost": j.unserved_cost or None}) for j in instance.jobs]
    return instance.replace(weights=weights or {}, jobs=jobs[:4])


@pytest.mark.parametrize(
    "given", [{}, {"fragmentation": 50}, {"activation": 1e4}, {"unserved": 500}]
)
@pytest.mark.parametrize("seed", SEEDS)
def test_no_job_that_fits_is_left_out(seed, given):
    instance = with_defaults(seed, given)
    for plan in (fragpack.solve(instance, "greedy"), *([] if given else [best_plan(instance)])):
        after = Cluster(instance, plan)
        left_out = [j for j in instance.jobs if j.id not in after.placed]
        assert not any(fits(j, room) for j in left_out for room in after.rooms.values())


def test_a_low_unserved_weight_is_not_outweighed_by_the_default_activation():
    instance = cluster([job("a", 10)], slots=[100] * 8, weights={"unserved": 10})
    assert fragpack.solve(instance, "greedy").unplaced == []


@pytest.mark.parametrize("seed", SEEDS)
def test_machines_are_filled_before_new_ones_are_opened(seed):
    instance = with_defaults(seed)
    after = Cluster(instance, best_plan(instance))
    used = [room for room in after.rooms.values() if room.jobs]
    for placed in (j for j in instance.jobs if j.id in after.placed):
        own = after.rooms[after.spots[placed.id][0]]
        if own.jobs == 1 and own.machine.activation_cost:
            assert not any(fits(placed, room) for room in used if room is not own)


def test_greedy_fills_a_machine_even_where_that_strands_its_gpus():
    # The job takes the last CPU of the machine in use, and none of its seven GPUs is usable then.
    running = [job("r", cpu_units=32, machine="m1", slots=[0])]
    types = [{"gpu_units": 100, "cpu_units": 1, "probability": 1}]
    jobs = [job("a", 0, cpu_units=32)]
    instance = cluster(jobs, 2, [100] * 8, running=running, workload_types=types)
    assert fragpack.solve(instance, "greedy").placements[0].machine == "m1"


@pytest.mark.parametrize(("sliver", "moves"), [(9, 0), (30, 1)])
def test_a_move_must_gain_a_tenth_of_a_gpu(sliver, moves):
    # Moving the small job fills the other slot, whose sliver no workload type can use.
    running = [
        job("large", 100 - sliver, machine="m0", slots=[0]),
        job("small", sliver, machine="m0", slots=[1], movable=True),
    ]
    types = [{"gpu_units": 50, "probability": 1}]
    instance = cluster([], slots=[100, 100], running=running, workload_types=types)
    assert len(best_plan(instance).moves) == moves


@pytest.mark.parametrize("seed", SEEDS)
def test_nothing_moves_for_a_trivial_gain(seed):
    instance = with_defaults(seed, moves=True)
    running = [j.model_copy(update={"move_cost": 1}) for j in instance.running]
    instance = instance.replace(running=running, jobs=[])
    best, still = best_plan(instance), fragpack.Plan(placements=[])
    free_moves = instance.replace(weights={"migration": 0})
    gain = total(free_moves, still) - total(free_moves, best)
    assert gain >= len(best.moves) * instance.largest_slot / 10
