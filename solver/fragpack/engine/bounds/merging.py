"""Merging jobs into items and machines into pools, in ways that only make a problem easier."""

from bisect import bisect_left
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from fragpack.engine.bounds.job_side import JobSide
from fragpack.engine.bounds.plain_units import PlainUnits
from fragpack_heuristics.arrays import NONE, Bools, Floats, Ints, first_places, group_rows, part_of
from fragpack_heuristics.parameters import BoundSizes
from fragpack_heuristics.rules import Spread

_BUCKET_RATIOS = (1.02 ** (1.25 ** np.arange(-16, 30))).tolist()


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
    plain: PlainUnits, jobs: Ints, eligible: Bools, most: int, *, arriving: bool = False
) -> Items:
    """Pool like jobs until about `most` items are left. `eligible` is [job, set of machines].

    With `arriving`, an item stands only for jobs that enter a machine. The groups whose cap per
    machine can bind are then kept apart, if that leaves few enough items.
    """
    problem = plain.problem
    of_job, caps = np.full(len(problem.jobs), NONE), _binding_caps(plain)
    of_job[jobs] = item = _alike(plain, jobs, eligible, most)
    # Members that stay where they run may be over their cap.
    capped = (caps[problem.jobs.group[jobs]] > 0) & (arriving | (problem.jobs.home[jobs] == NONE))
    group = np.where(capped, problem.jobs.group[jobs], NONE)
    parts, first, part, size = np.unique(
        item * len(caps) + group + 1, return_index=True, return_inverse=True, return_counts=True
    )
    if arriving and len(parts) <= most:
        of_job[jobs] = item = part
    seats = np.where(group[first] == NONE, size, np.minimum(size, caps[group[first]]))
    jobs = jobs[np.argsort(item, kind="stable")]
    starts, shapes = first_places(of_job[jobs]), problem.jobs.shape[jobs]
    return Items(
        of_job=of_job,
        count=np.bincount(item),
        demand=np.minimum.reduceat(problem.shapes.demand[shapes], starts),
        fewest_units=np.minimum.reduceat(plain.units[shapes], starts),
        most_units=np.maximum.reduceat(plain.units[shapes], starts),
        slot_count=problem.shapes.slot_count[shapes[starts]],
        eligible=np.logical_or.reduceat(eligible[jobs], starts),
        per_machine=np.bincount(item[first], seats).astype(np.int64),
    )


def _binding_caps(plain: PlainUnits) -> Ints:
    """Per group and then for no group, its cap per machine; 0 if no machine has room for more."""
    problem = plain.problem
    groups, caps = problem.groups, np.zeros(len(problem.groups) + 1, np.int64)
    capped = groups.kind == Spread.MAX_PER_MACHINE
    caps[groups.owner[capped]] = groups.size[capped]
    jobs = np.flatnonzero(caps[problem.jobs.group])
    shapes = problem.jobs.shape[jobs]
    fewest = np.where(plain.units[shapes] > 0, plain.units[shapes], np.inf).min(1, initial=np.inf)
    gpu = np.where(np.isfinite(fewest), fewest, 0) * problem.shapes.slot_count[shapes]
    share = np.maximum(
        (problem.shapes.demand[shapes] / np.maximum(problem.machines.free.max(0), 1)).max(1),
        gpu / max(problem.machines.gpu.max(), 1),
    )
    can_bind = share * (caps[problem.jobs.group[jobs]] + 1) <= 1 + 1e-9
    members = np.bincount(problem.jobs.group[jobs[can_bind]], minlength=len(caps))
    return np.where(members > caps, caps, 0)


def _alike(plain: PlainUnits, jobs: Ints, eligible: Bools, most: int) -> Ints:
    """Number the jobs by what they ask and where they may go, as finely as `most` allows."""
    if not len(jobs):
        return jobs
    problem = plain.problem
    places, _ = group_rows(np.packbits(eligible[jobs], axis=1))
    _, first, exact = np.unique(
        places * len(problem.shapes) + problem.jobs.shape[jobs],
        return_index=True,
        return_inverse=True,
    )
    shapes, places = problem.jobs.shape[jobs[first]], places[first]
    demand, units = problem.shapes.demand[shapes], plain.units[shapes]
    slot_count = problem.shapes.slot_count[shapes]
    number, first = group_rows(demand, units, slot_count, places)
    if len(first) > most:
        sizes, examples = group_rows(demand, units, slot_count)
        amounts = np.log1p(np.column_stack([demand, units])[examples])
        # Each GPU unit that merging hides comes off the bound; a resource only if it runs short.
        amounts[:, : demand.shape[1]] /= BoundSizes.RESOURCE_COARSENESS

        def numbers_at(ratio: float) -> Ints:
            buckets, _ = group_rows(np.floor(amounts / np.log(ratio)), slot_count[examples])
            keys = buckets[sizes]
            if ratio < 4 and places.max() < most:  # Else jobs merge wherever they may go.
                keys = keys + len(examples) * places
            return np.unique(keys, return_inverse=True)[1]

        finest = bisect_left(_BUCKET_RATIOS[:-1], True, key=lambda r: numbers_at(r).max() < most)
        number = numbers_at(_BUCKET_RATIOS[finest])
    return number[exact]


def resident_kinds(job_side: JobSide, items: Items, most: int) -> Ints:
    """Number the running jobs that share a price for staying, as finely as `most` allows."""
    problem, jobs = job_side.problem, job_side.problem.running
    item, shapes, submission = (
        items.of_job[jobs],
        problem.jobs.shape[jobs],
        job_side.submission[jobs],
    )
    out = job_side.cost[submission] / np.bincount(job_side.submission)[submission]
    columns = [
        problem.shapes.demand[shapes],
        problem.shapes.gpu_size[shapes],
        problem.jobs.move_cost[jobs],
        out,
    ]
    amounts, stage = np.column_stack(columns), problem.jobs.stage[jobs]
    for keys in (
        (item, amounts, stage, problem.jobs.limit_set[jobs]),
        (item, np.floor(8 * np.log1p(amounts)), stage),
        (item, np.floor(np.log1p(amounts))),
        (item, job_side.needed[jobs]),
    ):
        kind, first = group_rows(*keys)
        if len(first) <= most:
            break
    return kind


def grid_step(amounts: Ints, most_nodes: int) -> int:
    """The units per node: exact if few nodes do, else the coarser step that rounds off least."""
    exact = max(int(np.gcd.reduce(amounts)), 1)
    finest = (int(amounts.max()) + most_nodes - 1) // most_nodes
    if exact >= finest:
        return exact
    steps = np.unique(np.linspace(finest, 1.5 * finest, 64).astype(np.int64))
    amounts, weight = np.unique(amounts, return_counts=True)
    return int(steps[((amounts % steps[:, None]).astype(float) @ weight).argmin()])


def pools(plain: PlainUnits, most: int, require_time: Callable[[], None]) -> list[Ints]:
    """Split the machines into about `most` pools, each of whole classes of one GPU kind.

    A pool is credited with its best member's shares, so the split that saves the most such
    over-credit is made first.
    """
    number, first = plain.problem.machines.classes
    parts = (
        list(np.arange(len(first))[:, None])
        if len(first) <= most
        else _split(plain, most, require_time)
    )
    pool = part_of(parts)[number]
    return np.split(np.argsort(pool, kind="stable"), np.bincount(pool).cumsum()[:-1])


def _split(plain: PlainUnits, most: int, require_time: Callable[[], None]) -> list[Ints]:
    """The classes of each pool."""
    machines = plain.problem.machines
    number, first = machines.classes
    count, slots = np.bincount(number), plain.slots[first]
    amounts = np.unique(np.linspace(0, slots.max(), 21).astype(np.int64))
    shares = plain.usable_shares(first, amounts)
    exposure = np.zeros_like(shares)
    at = np.minimum(amounts.searchsorted(slots), len(amounts) - 1)
    np.add.at(exposure, (np.arange(len(first))[:, None], at), slots * count[:, None].astype(float))
    gpu = slots.sum(1) + 1.0
    features = [
        *machines.free[first].T,
        gpu,
        machines.profile[first],
        *(machines.free[first].T / gpu),
    ]

    def best_split(pool: Ints) -> tuple[float, list[Ints]]:
        best: tuple[float, list[Ints]] = (-1.0, [pool])
        require_time()
        step = len(pool) // BoundSizes.SAMPLED_CLASSES + 1
        for feature in features if len(pool) > 1 else ():
            ordered = pool[np.argsort(feature[pool], kind="stable")]
            sample = ordered[::step]
            left = _running_credit(shares[sample], exposure[sample])
            right = _running_credit(shares[sample[::-1]], exposure[sample[::-1]])[::-1]
            # Where no split saves credit, even halves at least pool less CPU and memory.
            cut = np.arange(1, len(sample))
            even = 1e-9 * (left[-1] + 1) * np.minimum(cut, cut[::-1])
            saved = step * (left[-1] - left[:-1] - right[1:] + even)
            if saved.max() > best[0]:
                best = (float(saved.max()), np.split(ordered, [step * (saved.argmax() + 1)]))
        return best

    kinds = machines.gpu_kind[first]
    found = [np.flatnonzero(kinds == kind) for kind in np.unique(kinds)]
    splits = [best_split(pool) for pool in found]
    while len(found) < most:
        pick = max(range(len(found)), key=lambda n: splits[n][0])
        halves = splits.pop(pick)[1]
        del found[pick]
        found += halves
        splits += map(best_split, halves)
    return found


def _running_credit(shares: Floats, exposure: Floats) -> Floats:
    """The credit that the first 1, 2, ... classes would get as one pool."""
    return (np.maximum.accumulate(shares) * exposure.cumsum(0)).sum(1)
