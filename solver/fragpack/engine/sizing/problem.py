"""Sizing as a placement problem: each kind is a machine, and only its price counts."""

import math
from collections.abc import Mapping, Sequence
from copy import copy
from typing import NamedTuple, Self

import numpy as np

from fragpack.engine.compiling import compile_instance, expanded
from fragpack.engine.sizing.racks import Racks
from fragpack.model import Instance, Weights, costs
from fragpack.model.catalogue import MachineKind
from fragpack.model.jobs import without_evictions
from fragpack.model.quotas import without_guarantees
from fragpack.model.schedule import with_all_arrived
from fragpack.model.variants import submitted_id
from fragpack_heuristics.arrays import (
    NONE,
    Bools,
    Ints,
    first_places,
    floats,
    group_rows,
    looked_up,
    owners,
    rank_among_equals,
)
from fragpack_heuristics.core import Rooms, State
from fragpack_heuristics.presolve import needs_with_hope, never_placed
from fragpack_heuristics.problem import Cost, Layout, Problem
from fragpack_heuristics.rules import Spread

_ONLY_PRICES = dict.fromkeys(Weights.model_fields, 0.0) | {"price": 1.0}


class Purchase(NamedTuple):
    """A legal layout on a stock. Only the machines that it uses are bought."""

    stock: Ints
    layout: Layout
    bought: Ints
    cost: Cost
    """What each rank leaves out, and then the price in the problem's unit."""
    waiting: Bools
    """Per job, whether it is left out, and no others meet its need."""

    @property
    def is_complete(self) -> bool:
        """Whether it places every job that any purchase could."""
        return not any(self.cost.stages)

    def serves_as_well_as(self, other: "Purchase") -> bool:
        return self.cost._replace(total=0).compare(other.cost) <= 0


class SizingProblem:
    """`problem` has the owned machines, which are free, and then one machine of each kind.

    Every rank is a stage, so that placing jobs comes before any price. Nothing is evicted. A stock
    is a count for each kind; its problem has the owned machines, and then those, kind by kind.
    """

    def __init__(
        self,
        instance: Instance,
        kinds: Sequence[MachineKind],
        rack_size: int | Mapping[str, int] | None = None,
    ) -> None:
        self.instance, self.kinds, self.owned = instance, kinds, len(instance.machines)
        with_options = expanded(instance, may_grow=True)
        self.racks = Racks(with_options, kinds, rack_size)
        self.offer = _offer(with_options, kinds, self.racks)
        """The instance that `problem` is compiled from."""
        self.problem = _with_last_stage(compile_instance(self.offer, _ONLY_PRICES), self.offer)
        self.machines_on_sale = self.problem.machines.take(slice(self.owned, None))
        self.prices = np.array([kind.price for kind in kinds], float)
        self.most = np.array([math.inf if k.most is None else k.most for k in kinds], float)
        rooms, shapes = Rooms(self.problem), np.arange(len(self.problem.shapes))
        copies = [rooms.copies_by_machine(shape)[self.owned :] for shape in shapes.tolist()]
        eligible = self.problem.eligible(shapes[:, None], self.owned + np.arange(len(kinds)))
        self.copies: Ints = np.reshape(copies, eligible.shape).astype(np.int64) * eligible
        """[shape, kind]: how many such jobs one machine takes."""
        loose = self.problem.groups.loose
        members = np.bincount(self.problem.jobs.group + 1, minlength=len(loose) + 1)[1:]
        self.largest_gang = int(members[~loose].max(initial=1))
        problem, hopeless = self.problem, self.hopeless()
        needs = problem.choices.needs.costing(needs_with_hope(problem, hopeless))
        self.problem = problem.replace(
            jobs=problem.jobs.replace(stage_cost=problem.jobs.stage_cost * ~hopeless),
            choices=problem.choices.replace(needs=needs),
        )

    def without(self, kind: int) -> Self:
        """The same sizing problem, in which one kind is sold out."""
        sizing = copy(self)
        sizing.most = np.where(np.arange(len(self.most)) == kind, 0, self.most)
        return sizing

    def unranked(self) -> Self:
        """For when every job can be placed: a search then has to value them all alike."""
        sizing, problem = copy(self), self.problem
        stage, wanted = np.minimum(problem.jobs.stage, 0), problem.jobs.stage_cost > 0
        choices, needs = problem.choices, problem.choices.needs
        least = needs.demand.copy()
        np.minimum.at(least, choices.need, choices.supply)
        in_jobs = (needs.stage_cost > 0) * needs.demand / least
        sizing.problem = problem.replace(
            jobs=problem.jobs.replace(stage=stage, stage_cost=wanted.astype(float)),
            choices=choices.replace(needs=needs.replace(stage=0 * needs.stage, stage_cost=in_jobs)),
        )
        return sizing

    def hopeless(self) -> Bools:
        """Per job, whether no purchase places it, even if it comes first."""
        return never_placed(self.stocked(self.within_most(self.largest_gang)))

    def cannot_match(self, purchase: Purchase) -> bool:
        """Whether that purchase places a job that none of these kinds could."""
        hopeless = self.hopeless()
        hopeless &= ~looked_up(needs_with_hope(self.problem, hopeless), self.problem.need, False)
        return bool((hopeless & (purchase.layout.machine != NONE)).any())

    def left_out(self, purchase: Purchase) -> Ints:
        """One job stands for a job with shapes, and for a service that is short."""
        jobs, need = np.flatnonzero(purchase.waiting), self.problem.need
        return np.sort(jobs[first_places(np.where(need[jobs] == NONE, -1 - jobs, need[jobs]))])

    def order_of(self, bought: Ints) -> dict[str, int]:
        return {kind.id: n for kind, n in zip(self.kinds, bought.tolist(), strict=True) if n}

    def within_most(self, stock: Ints | int) -> Ints:
        return np.minimum(stock, self.most).astype(np.int64)

    def takers(self, jobs: Bools) -> Ints:
        """Per kind, how many of these jobs fit it."""
        counts = np.bincount(self.problem.jobs.shape[jobs], minlength=len(self.copies))
        return counts @ (self.copies > 0)

    def most_useful(self, known: Purchase) -> Ints:
        """Per kind, as many machines as some best purchase has at most, given this one."""
        most = self.takers((self.problem.jobs.stage_cost > 0) | self.problem.jobs.may_move)
        if known.is_complete:
            affordable = self.price_of(known.bought) * (1 + 1e-12) / self.prices.clip(1e-200)
            most = np.where(self.prices > 0, np.minimum(most, affordable), most).astype(np.int64)
        return self.within_most(most * ~self._dominated())

    def _dominated(self) -> Bools:
        """Per kind, whether another is unlimited, no dearer, no smaller, and alike to all rules."""
        kinds, dominated = self.machines_on_sale, np.zeros(len(self.kinds), bool)
        # A rack holds one kind, so its machines cannot be replaced one by one.
        if self.racks.limits:
            return dominated
        alike, _ = group_rows(kinds.profile, self.problem.groups.domain[1:, self.owned :].T)
        size = kinds.free.sum(1, float) + kinds.gpu
        for kind in np.lexsort((-size, self.prices)).tolist():
            if self.most[kind] == math.inf and not dominated[kind]:
                worse = (self.prices >= self.prices[kind]) & kinds.no_roomier_than(kind)
                dominated |= worse & (alike == alike[kind]) & (np.arange(len(alike)) != kind)
        return dominated

    def sufficient(self, known: Purchase) -> Ints:
        """A stock that holds a best purchase, with the racks that it may leave part empty."""
        most, period = self.most_useful(known), self.racks.period
        racked = most * period
        if len(self.racks.limits) == 1:
            # Two racks that are at most half full can be merged.
            racked = np.minimum(racked, 2 * most + period)
        return np.maximum(self.within_most(racked), known.stock)

    def price_of(self, bought: Ints) -> float:
        # Rounded, so that three at 0.1 cost 0.3.
        return float(f"{math.fsum(self.prices * bought):.15g}")

    def originals(self, stock: Ints) -> Ints:
        """Per machine of a stock's problem, the machine of `problem` that it is a copy of."""
        counts = np.append(np.ones(self.owned, np.int64), stock)
        return owners(counts)

    def stocked(self, stock: Ints) -> Problem:
        problem, original = self.problem, self.originals(stock)
        stocked, number = problem.with_machines(original), rank_among_equals(original)
        domain = stocked.groups.domain.copy()
        domain[0] = np.arange(len(original))
        for scope, label in self._racked_scopes().items():
            lacking = [False] * self.owned + [label not in kind.labels for kind in self.kinds]
            first_of_rack = np.arange(len(original)) - number % self.racks.limits[label]
            new = np.array(lacking)[original]
            domain[scope, new] = problem.machine_count + first_of_rack[new]
        return stocked.replace(groups=stocked.groups.replace(domain=domain))

    def _racked_scopes(self) -> dict[int, str]:
        groups, scopes = self.problem.groups, {}
        for at, group in enumerate(self.offer.groups if self.racks.limits else ()):
            labels = {
                Spread.SAME_LABEL: group.same_label,
                Spread.SEGMENT: group.segment.label if group.segment else None,
            }
            for spread in groups.spreads(at):
                if (label := labels.get(groups.kind[spread])) in self.racks.limits:
                    scopes[int(groups.scope[spread])] = str(label)
        return scopes

    def purchase(self, stock: Ints, state: State) -> Purchase:
        """What a state on this stock buys, on the least stock that keeps its racks."""
        state.drop_spare_replicas()
        kind = self.originals(stock)[self.owned :] - self.owned
        in_use = state.job_counts[self.owned :] > 0
        period, number = self.racks.period, rank_among_equals(kind)
        rack = np.cumsum(number % period == 0) - 1
        kept = np.append(np.ones(self.owned, bool), np.bincount(rack, in_use)[rack] > 0)
        layout = state.layout()
        layout.machine[:] = looked_up(kept.cumsum() - 1, layout.machine, NONE)
        least = np.bincount(kind[kept[self.owned :]], minlength=len(stock))
        bought = np.bincount(kind[in_use], minlength=len(stock))
        return Purchase(
            least, layout, bought, state.cost(), state.wanted(np.arange(len(layout.machine)))
        )

    def laid_on(self, stock: Ints, purchase: Purchase) -> Layout:
        """A purchase's layout on another stock. The jobs of a missing machine are left out."""
        original, layout = self.originals(purchase.stock), purchase.layout.copy()
        number, machines = rank_among_equals(original), self.originals(stock)
        exists = number < np.bincount(machines, minlength=self.problem.machine_count)[original]
        place = np.where(exists, machines.searchsorted(original) + number, NONE)
        layout.machine[:] = looked_up(place, layout.machine, NONE)
        return layout


def _offer(instance: Instance, kinds: Sequence[MachineKind], racks: Racks) -> Instance:
    machines = [machine.model_copy(update={"price": None}) for machine in instance.machines]
    for at, kind in enumerate(kinds):
        # No owned machine can have an empty id.
        changes = {"id": "", "labels": racks.labels_of(at)}
        machines.append(kind.model_copy(update=changes))
    running = without_evictions(instance.running)
    groups = [
        racks.with_its_zones(group).model_copy(update={"near_labels": [], "apart_labels": []})
        for group in instance.groups
    ]
    return with_all_arrived(instance).model_copy(
        update={
            "machines": machines,
            "running": running,
            "quotas": without_guarantees(instance.quotas),
            "groups": groups,
            "workload_types": [],
            "patience": False,
        }
    )


def _with_last_stage(problem: Problem, instance: Instance) -> Problem:
    """The lowest rank gets a stage too, and no job is worth nothing."""
    batch = problem.jobs.home == NONE
    worth = np.zeros(len(batch))
    losses, services = costs.Losses(instance), {each.id: each for each in instance.services}
    worth[batch] = list(map(losses.fresh, instance.jobs))
    least = worth[worth > 0].min() if worth.any() else 1.0
    stage = np.where(batch & (problem.jobs.stage == NONE), problem.stage_count, problem.jobs.stage)
    worth, choices = np.maximum(worth, least) * batch, problem.choices
    first = [problem.jobs_of_option(option) for option in choices.start[:-1].tolist()]
    served = [services.get(submitted_id(instance.jobs[jobs[0]])) for jobs in first]
    whole = [
        max(losses.of_service(service), least) if service else worth[jobs].sum()
        for jobs, service in zip(first, served, strict=True)
    ]
    needs = choices.needs.replace(
        stage=stage[[jobs[0] for jobs in first]], stage_cost=floats(whole)
    )
    return problem.replace(
        jobs=problem.jobs.replace(stage=stage, stage_cost=worth),
        choices=choices.replace(needs=needs),
        offset=Cost((0.0,) * (problem.stage_count + 1), 0.0),
    )
