"""A purchase in the user's terms: its instance and plan, what is full, and who is left out."""

from itertools import count

import numpy as np

from fragpack.engine.compiling import changeable_jobs, compile_instance, extra_resources
from fragpack.engine.explanations.reasons import Diagnosis
from fragpack.engine.explanations.shortages import Reason
from fragpack.engine.solving.plans import checked_plan
from fragpack.model import InputError, Instance, Plan, Unplaced, costs
from fragpack.model.fields import MAX_MACHINES
from fragpack.sizing.market import Market, Purchase
from fragpack.sizing.results import BoughtKind
from fragpack_heuristics.arrays import NONE, Floats, Ints, rank_among_equals
from fragpack_heuristics.core import State
from fragpack_heuristics.problem import Layout


def require_within_limit(market: Market, purchase: Purchase) -> None:
    if (machines := market.owned + int(purchase.bought.sum())) > MAX_MACHINES:
        raise InputError(
            f"the jobs need about {machines:,} machines, and the limit is {MAX_MACHINES:,}; "
            "is the catalogue in the instance's units?"
        )


def order_of(market: Market, bought: Ints) -> dict[str, int]:
    return {kind.id: n for kind, n in zip(market.kinds, bought.tolist(), strict=True) if n}


def left_out(purchase: Purchase) -> Ints:
    return np.flatnonzero(purchase.layout.machine == NONE)


class Delivery:
    def __init__(self, market: Market, purchase: Purchase) -> None:
        self._market, self._purchase = market, purchase
        self._state = State(market.stocked(purchase.stock), purchase.layout)
        self._kind = market.originals(purchase.stock) - market.owned
        """Per machine of the stock; negative for an owned one."""
        self._bought = np.flatnonzero((self._kind >= 0) & (self._state.job_counts > 0))

    def instance(self) -> Instance:
        """Names skip those that owned machines have, as after an earlier purchase."""
        market, machines = self._market, list(self._market.instance.machines)
        taken, number = {machine.id for machine in machines}, rank_among_equals(self._kind)
        for at in np.flatnonzero(self._purchase.bought).tolist():
            kind = market.kinds[at]
            example = kind.machine(kind.id)
            names = (name for n in count() if (name := f"{kind.id}-{n}") not in taken)
            for place in number[self._bought[self._kind[self._bought] == at]].tolist():
                labels = market.racks.labels_of(at, place)
                changes = {"id": next(names)} | ({"labels": labels} if labels else {})
                machines.append(example.model_copy(update=changes))
        return market.instance.model_copy(update={"machines": machines})

    def plan(self, instance: Instance) -> Plan:
        """The checked plan, with the objective that the instance itself defines."""
        market, found = self._market, self._purchase.layout
        weights = costs.resolve_weights(instance)
        problem, batch = compile_instance(instance, weights), len(instance.jobs)
        index = {job.id: batch + at for at, job in enumerate(changeable_jobs(instance))}
        jobs = [*range(batch), *(index[job.id] for job in changeable_jobs(market.offer))]
        machine = np.append(np.arange(len(self._kind)), NONE)
        machine[self._bought] = market.owned + np.arange(len(self._bought))
        layout = Layout.untouched(problem)
        width = min(layout.slots.shape[1], found.slots.shape[1])
        layout.machine[jobs], layout.turn[jobs] = machine[found.machine], found.turn
        layout.slots[jobs, :width] = found.slots[:, :width]
        return checked_plan(instance, problem, layout, weights, found_by="size")

    def kinds(self) -> list[BoughtKind]:
        market, bought = self._market, self._purchase.bought
        return [
            BoughtKind(
                kind=kind.id,
                count=int(bought[at]),
                price=kind.price,
                cost=market.price_of(bought * (np.arange(len(bought)) == at)),
                most=kind.most,
                in_use=self.in_use(at),
            )
            for at, kind in enumerate(market.kinds)
            if bought[at]
        ]

    def in_use(self, kind: int | None = None) -> dict[str, float]:
        """Per resource, the share that is taken on the bought machines, or those of one kind."""
        problem, rooms = self._state.problem, self._state.rooms
        machines = self._bought if kind is None else self._bought[self._kind[self._bought] == kind]

        def total(resources: Ints, slots: Ints) -> Floats:
            return np.append(slots[machines].sum(dtype=float), resources[machines].sum(0, float))

        names = ["gpu_units", "cpu_units", "memory_units", *extra_resources(self._market.offer)]
        asked = np.append(problem.gpu_size.any(), problem.demand.any(0))
        columns = names, asked, total(problem.free, problem.slots), total(rooms.free, rooms.slots)
        return {
            name: float(1 - free / capacity)
            for name, is_asked, capacity, free in zip(*columns, strict=True)
            if is_asked and capacity
        }

    def unplaced(self) -> list[Unplaced]:
        """With the reason why buying more would not help."""
        market, problem = self._market, self._market.problem
        if not len(jobs := left_out(self._purchase).tolist()):
            return []
        on_offer = Diagnosis(market.offer, problem, Layout.untouched(problem))
        spare = self._purchase.stock + 1
        state = State(market.stocked(spare), market.laid_on(spare, self._purchase))
        examples = (market.owned + spare.cumsum() - 1).tolist()
        reasons: dict[object, Reason] = {}
        rows = []
        for at in jobs:
            job = market.instance.jobs[at]
            key = (problem.shape[at], job.group, problem.limit_set[at], job.withheld)
            if key not in reasons:
                fitting = np.flatnonzero(market.copies[problem.shape[at]]).tolist()
                kinds = [k for k in fitting if state.closing_limit(at, examples[k]) == NONE]
                if fitting:
                    reasons[key] = self._why_not_on(kinds, job.group)
                else:
                    reasons[key] = _fits_no_kind(on_offer.reason(at))
            rows.append(Unplaced(job=job.id, reason=reasons[key].code, detail=reasons[key].detail))
        return rows

    def _why_not_on(self, kinds: list[int], group: str | None) -> Reason:
        market = self._market
        if not kinds:
            return Reason("quota", "fits a kind, but not within its quotas")
        left = (market.most - self._purchase.bought)[kinds]
        sold = ", ".join(f"{market.kinds[k].id!r} ({market.kinds[k].most})" for k in kinds)
        if left.max() < (market.largest_gang if group else 1):
            return Reason("most", f"`most` runs out for every kind that it fits: {sold}")
        if group is not None:
            racks = "".join(f", {n} to a {label!r}" for label, n in market.racks.limits.items())
            return Reason(
                "group_rule", f"no place was found for group {group!r} on new machines{racks}"
            )
        return Reason("passed_over", "fits a kind, but the search was stopped before it was placed")


def _fits_no_kind(reason: Reason) -> Reason:
    """From the reason on the owned machines and one of each kind."""
    if reason.code == "withheld":
        return reason
    if reason.code in ("too_big", "excluded"):
        return Reason("no_kind", f"{reason.detail} (over the owned machines and one of each kind)")
    return Reason("no_kind", "fits no kind, and the owned machines that suit it have no place left")
