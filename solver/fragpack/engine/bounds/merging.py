"""Merging jobs into items, in ways that can only make a problem easier."""

from bisect import bisect_left
from dataclasses import dataclass

import numpy as np

from fragpack.engine.bounds.demand import Demand
from fragpack_heuristics.arrays import NONE, Bools, Ints, first_places, group_rows
from fragpack_heuristics.problem import Problem
from fragpack_heuristics.rules import Spread

_BUCKET_RATIOS = (1.02 ** (1.25 ** np.arange(-16, 30))).tolist()
# Every GPU unit that merging hides comes off the bound; CPU and memory only where they run short.
_COARSER_RESOURCES = 32


@dataclass(frozen=True)
class Items:
    """Jobs that share a dual price. An item asks for the least that any of its jobs does."""

    of_job: Ints
    """NONE for a job that is no item."""
    count: Ints
    demand: Ints
    fewest_units: Ints
    """[item, GPU kind]: the room that it needs."""
    most_units: Ints
    """[item, GPU kind]: the free GPU, and so the fragmentation, that it can take away."""
    slot_count: Ints
    eligible: Bools
    """[item, set of machines]: whether any of its jobs may go there."""
    per_machine: Ints
    """The most of its jobs that their groups let a plan put on one machine."""


def merged_items(
    problem: Problem, jobs: Ints, eligible: Bools, most: int, *, arriving: bool = False
) -> Items:
    """Pool like jobs until about `most` items are left. `eligible` is [job, set of machines].

    With `arriving`, an item stands only for jobs that enter a machine. The groups whose cap per
    machine can bind are then kept apart, if that leaves few enough items.
    """
    of_job, caps = np.full(len(problem.shape), NONE), _binding_caps(problem)
    of_job[jobs] = item = _alike(problem, jobs, eligible, most)
    # Members that stay where they run may be over their cap.
    capped = (caps[problem.group[jobs]] > 0) & (arriving | (problem.home[jobs] == NONE))
    group = np.where(capped, problem.group[jobs], NONE)
    parts, first, part, size = np.unique(
        item * len(caps) + group + 1, return_index=True, return_inverse=True, return_counts=True
    )
    if arriving and len(parts) <= most:
        of_job[jobs] = item = part
    seats = np.where(group[first] == NONE, size, np.minimum(size, caps[group[first]]))
    jobs = jobs[np.argsort(item, kind="stable")]
    starts, shapes = first_places(of_job[jobs]), problem.shape[jobs]
    return Items(
        of_job=of_job,
        count=np.bincount(item),
        demand=np.minimum.reduceat(problem.demand[shapes], starts),
        fewest_units=np.minimum.reduceat(problem.units[shapes], starts),
        most_units=np.maximum.reduceat(problem.units[shapes], starts),
        slot_count=problem.slot_count[shapes[starts]],
        eligible=np.logical_or.reduceat(eligible[jobs], starts),
        per_machine=np.bincount(item[first], seats).astype(np.int64),
    )


def _binding_caps(problem: Problem) -> Ints:
    """Per group and then for no group, its cap per machine; 0 if no machine has room for more."""
    groups, caps = problem.groups, np.zeros(len(problem.groups) + 1, np.int64)
    capped = groups.kind == Spread.MAX_PER_MACHINE
    caps[groups.owner[capped]] = groups.size[capped]
    jobs = np.flatnonzero(caps[problem.group])
    shapes = problem.shape[jobs]
    fewest = np.where(problem.units[shapes] > 0, problem.units[shapes], np.inf).min(
        1, initial=np.inf
    )
    gpu = np.where(np.isfinite(fewest), fewest, 0) * problem.slot_count[shapes]
    share = np.maximum(
        (problem.demand[shapes] / np.maximum(problem.free.max(0), 1)).max(1),
        gpu / max(problem.slots.sum(1).max(), 1),
    )
    can_bind = share * (caps[problem.group[jobs]] + 1) <= 1 + 1e-9
    members = np.bincount(problem.group[jobs[can_bind]], minlength=len(caps))
    return np.where(members > caps, caps, 0)


def _alike(problem: Problem, jobs: Ints, eligible: Bools, most: int) -> Ints:
    """Number the jobs by what they ask and where they may go, as finely as `most` allows."""
    if not len(jobs):
        return jobs
    places, _ = group_rows(np.packbits(eligible[jobs], axis=1))
    _, first, exact = np.unique(
        places * len(problem.demand) + problem.shape[jobs], return_index=True, return_inverse=True
    )
    shapes, places = problem.shape[jobs[first]], places[first]
    demand, units, slot_count = (
        problem.demand[shapes],
        problem.units[shapes],
        problem.slot_count[shapes],
    )
    number, first = group_rows(demand, units, slot_count, places)
    if len(first) > most:
        sizes, examples = group_rows(demand, units, slot_count)
        amounts = np.log1p(np.column_stack([demand, units])[examples])
        amounts[:, : demand.shape[1]] /= _COARSER_RESOURCES

        def numbers_at(ratio: float) -> Ints:
            buckets, _ = group_rows(np.floor(amounts / np.log(ratio)), slot_count[examples])
            keys = buckets[sizes] + len(examples) * places * (ratio < 4 and places.max() < most)
            return np.unique(keys, return_inverse=True)[1]

        finest = bisect_left(_BUCKET_RATIOS[:-1], True, key=lambda r: numbers_at(r).max() < most)
        number = numbers_at(_BUCKET_RATIOS[finest])
    return number[exact]


def resident_kinds(demand: Demand, items: Items, most: int) -> Ints:
    """Number the running jobs that share a price for staying, as finely as `most` allows."""
    problem, jobs = demand.problem, demand.problem.running
    item, shapes, submission = items.of_job[jobs], problem.shape[jobs], demand.submission[jobs]
    out = demand.cost[submission] / np.bincount(demand.submission)[submission]
    columns = [problem.demand[shapes], problem.gpu_size[shapes], problem.move_cost[jobs], out]
    amounts, stage = np.column_stack(columns), problem.stage[jobs]
    for keys in (
        (item, amounts, stage, problem.limit_set[jobs]),
        (item, np.floor(8 * np.log1p(amounts)), stage),
        (item, np.floor(np.log1p(amounts))),
        (item, demand.needed[jobs]),
    ):
        kind, first = group_rows(*keys)
        if len(first) <= most:
            break
    return kind


def grid_step(amounts: Ints, most_nodes: int) -> int:
    """The units per node: exact if few nodes do, else the coarser step that rounds off least."""
    exact, finest = max(int(np.gcd.reduce(amounts)), 1), -(-int(amounts.max()) // most_nodes)
    if exact >= finest:
        return exact
    steps = np.unique(np.linspace(finest, 1.5 * finest, 64).astype(np.int64))
    amounts, weight = np.unique(amounts, return_counts=True)
    return int(steps[((amounts % steps[:, None]).astype(float) @ weight).argmin()])
