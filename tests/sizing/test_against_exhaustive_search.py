"""Tiny markets with every rule, against trying every plan on every machine that could be bought."""

from random import Random

import pytest

import fragpack
from exhaustive import legal_plans
from fragpack import Instance
from fragpack.model import costs
from fragpack.sizing.run import size_in
from fragpack_heuristics.core import COMPILED
from incumbents import run_of, tuned
from random_instances import fleet_instance
from small_cases import machine

pytestmark = pytest.mark.filterwarnings("ignore::fragpack.InputWarning")
SEEDS = range(24 if COMPILED else 4)


def tiny_sizing(seed):
    """The first machine is owned, and the others are the kinds. Each kind has a rack of its own."""
    rng, whole = Random(seed), fleet_instance(seed, whole=seed % 2 == 0, moves=seed % 3 == 0)
    owned, *others = whole.machines
    kinds = [
        machine.model_dump(exclude_unset=True)
        | {"price": rng.choice([0, 3, 4, 7.5, 10]), "labels": {"rack": f"r{at + 1}"}}
        | ({"most": rng.randint(0, 2)} if rng.random() < 0.4 else {})
        for at, machine in enumerate(others)
    ]
    running = [job for job in whole.running if job.machine == owned.id][: 1 + seed % 3]
    groups = [group.model_copy(update={"min_placed": 0, "segment": None}) for group in whole.groups]
    jobs = whole.jobs[:3]
    for at, group in enumerate(whole.groups):
        if sum(job.group == group.id for job in jobs) >= max(group.min_placed, 2):
            groups[at] = group
    return whole.replace(machines=[owned], jobs=jobs, running=running, groups=groups), kinds


def outcome(instance, plan, slot):
    """What each rank leaves out, the highest first, and then the price."""
    out = {row.job for row in plan.unplaced}
    worth = costs.Losses(Instance(machines=[machine("largest", [slot])], jobs=[])).fresh
    used = {row.machine for row in (*plan.placements, *plan.moves)}
    lost = [
        sum(worth(j) for j in instance.jobs if j.rank == rank and j.id in out)
        for rank in sorted({job.rank for job in instance.jobs}, reverse=True)
    ]
    return (*lost, sum(machine.price or 0 for machine in instance.machines if machine.id in used))


def best_outcome(instance, kinds):
    """Also returns the size of the largest GPU, which the worth of a job depends on."""
    running = [job.model_copy(update={"preemptible": False}) for job in instance.running]
    enough = len(instance.jobs) + sum(job.movable for job in running)
    stock = [
        {key: value for key, value in kind.items() if key != "most"}
        | {"count": kind.get("most", enough)}
        for kind in kinds
    ]
    slot = max([instance.largest_slot, *(units for kind in kinds for units in kind["gpu_slots"])])
    stocked = instance.replace(machines=[*instance.machines, *stock], running=running)
    stocked = stocked.replace(workload_types=[])
    return min(outcome(stocked, plan, slot) for _, plan in legal_plans(stocked)), slot


@pytest.mark.parametrize("seed", SEEDS)
def test_the_least_cost_is_found_and_proved(seed):
    instance, kinds = tiny_sizing(seed)
    best, slot = best_outcome(instance, kinds)
    result = fragpack.size(instance, kinds, at_once=True, work_limit=5)
    assert fragpack.check(result.instance, result.plan)
    assert outcome(result.instance, result.plan, slot) == pytest.approx(best)
    assert (result.cost, result.lower_bound, result.status) == (best[-1], best[-1], "optimal")
    assert (result.plan.evictions, result.warnings) == ([], [])

    # As on larger markets: all patterns without the exact model, and then only generated ones.
    for limits in ({"small_stock": -1}, {"small_stock": -1, "most_listed_items": -1}):
        rough = size_in(run_of(tuned(sizing=limits), work_limit=0.05), instance, kinds)
        assert fragpack.check(rough.instance, rough.plan)
        assert rough.warnings == []
        if outcome(rough.instance, rough.plan, slot)[:-1] == pytest.approx(best[:-1]):
            assert rough.lower_bound <= best[-1] <= rough.cost


@pytest.mark.parametrize("seed", SEEDS[:10])
def test_a_further_kind_never_makes_it_dearer(seed):
    instance, kinds = tiny_sizing(seed)
    extra = {"id": "extra", "cpu_units": 9, "memory_units": 30, "gpu_slots": [100], "price": 5}
    fewer, more = (
        fragpack.size(instance, k, at_once=True, work_limit=5) for k in (kinds, [*kinds, extra])
    )
    assert more.cost <= fewer.cost or more.unplaced != fewer.unplaced
    assert outcome(more.instance, more.plan, 100) <= outcome(fewer.instance, fewer.plan, 100)
