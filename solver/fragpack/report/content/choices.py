"""The tables of what a plan chose: the shapes of jobs, and the replicas of services."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from fragpack.checker import Cluster
from fragpack.model import Instance, Plan
from fragpack.model.phrases import IN_UNITS, Phrases
from fragpack.operating.service_summary import ReplicaSet, ServiceSummary, service_summaries
from fragpack.operating.shape_summary import ChosenShape, chosen_shapes
from fragpack.report.content.blocks import Listing
from fragpack.report.formatting import percent
from fragpack.wording import MISSING, counted, joined, listed, number

_MAX_ZONES = 6


class Chosen(NamedTuple):
    """As a summary has them, for results that have none."""

    shapes: list[ChosenShape]
    services: list[ServiceSummary]

    @classmethod
    def of(cls, instance: Instance, plan: Plan) -> "Chosen":
        if not instance.has_choices:
            return cls([], [])
        cluster = Cluster(instance, plan)
        return cls(chosen_shapes(cluster, plan), service_summaries(cluster, plan))


def in_later_shapes(shapes: Sequence[ChosenShape]) -> list[ChosenShape]:
    return [row for row in shapes if row.shape]


def shapes_listing(shapes: Sequence[ChosenShape]) -> Listing:
    """A row for the jobs that run alike. Those in later shapes come first, in case it is cut."""
    alike = defaultdict(list)
    for row in shapes:
        alike[row.shape, row.runs_as].append(row.job)
    ordered = sorted(alike.items(), key=lambda pair: (not pair[0][0], -len(pair[1])))
    rows = [(listed(jobs), str(shape), runs_as) for (shape, runs_as), jobs in ordered]
    return Listing(("Jobs with shapes", "Shape", "Runs as"), rows, words=(0, 2))


def services_met(services: Sequence[ServiceSummary]) -> str:
    """Such as "2 of 3 services met"."""
    met = sum(not row.unmet for row in services)
    return f"{met:,} of {counted(len(services), 'service')} met"


def unmet_text(unmet: Mapping[str, float]) -> str:
    """From each service's unmet share: such as "1 of 2 met; short: chat by 25.0%"."""
    met = list(unmet.values()).count(0)
    return f"{met:,} of {len(unmet):,} met{short_text(unmet)}"


def short_text(unmet: Mapping[str, float]) -> str:
    ordered = sorted(unmet.items(), key=lambda pair: -pair[1])
    short = [f"{name} by {percent(share)}" for name, share in ordered if share]
    return f"; short: {listed(short)}" if short else ""


def shortest_first(services: Sequence[ServiceSummary]) -> list[ServiceSummary]:
    """So that no cut in a list hides one that is short."""
    return sorted(services, key=lambda row: -row.unmet)


def services_listing(services: Sequence[ServiceSummary], phrases: Phrases) -> Listing:
    columns = {"Service": [row.service for row in services]}
    columns["Replicas"] = [number(row.replicas) for row in services]
    figures = list(map(_throughputs, services))
    columns["Demand"] = [demand for demand, _, _ in figures]
    columns["Throughput"] = [throughput for _, throughput, _ in figures]
    if any(row.survive for row in services):
        columns["After worst loss"] = [left for _, _, left in figures]
    if any(row.price is not None for row in services):
        prices = [_rounded(row.price or 0.0) for row in services]
        columns[phrases.per_period("Price")] = [phrases.money(price, prices) for price in prices]
    if any(row.preference for row in services):
        columns["Preference"] = [number(row.preference) for row in services]
    return Listing.of_columns(columns)


def _rounded(price: float) -> float:
    """A share of a price has endless decimals. None is rounded to nothing."""
    return round(price, 2) if price >= 0.1 else float(f"{price:.2g}")


def _throughputs(row: ServiceSummary) -> list[str]:
    """The demand, the throughput and what outlasts a loss, with the digits that keep them apart."""
    values = (row.demand, row.throughput, row.after_worst_loss or 0.0)
    demand, now, left = IN_UNITS.amounts("gpu", *(float(f"{value:.12g}") for value in values))
    return [demand.figure, now.figure, left.figure if row.survive else MISSING]


def replicas_listing(services: Sequence[ServiceSummary]) -> Listing:
    """A row for each service and shape."""
    rows = []
    for service in services:
        alike = defaultdict(list)
        for each in service.by_shape_and_zone:
            alike[each.shape, each.runs_as].append(each)
        rows += [(service, sets) for sets in alike.values()]
    columns = {
        "Replicas of": [service.service for service, _ in rows],
        "Shape": ["running" if s[0].shape is None else str(s[0].shape) for _, s in rows],
        "Each runs as": [sets[0].runs_as for _, sets in rows],
        "Count": [number(sum(each.replicas for each in sets)) for _, sets in rows],
        "Throughput": [number(sum(each.throughput for each in sets)) for _, sets in rows],
    }
    if labels := sorted({_label_name(service) for service, _ in rows} - {""}):
        columns[f"By {joined(labels, 'or')}"] = [
            _zones_text(sets) if service.zone_label else MISSING for service, sets in rows
        ]
    return Listing.of_columns(columns, words=(0, 2, 5))


def _label_name(service: ServiceSummary) -> str:
    return (service.zone_label or "").split("/")[-1]


def _zones_text(sets: Sequence[ReplicaSet]) -> str:
    return listed([f"{each.zone or 'none'} ({each.replicas:,})" for each in sets], _MAX_ZONES)


def supply_text(row: ServiceSummary) -> str:
    """Such as "serves 300 of 400, and 200 after the loss of one zone"."""
    demand, now, left = _throughputs(row)
    loss = f", and {left} after the loss of one {_label_name(row)}" if row.survive else ""
    return f"serves {now} of {demand}{loss}"
