"""A sizing in a buyer's words."""

from collections import defaultdict

from fragpack.model.phrases import Phrases
from fragpack.report.content.blocks import Listing
from fragpack.report.content.choices import Chosen
from fragpack.report.content.idleness import share_text
from fragpack.report.formatting import percent
from fragpack.sizing.history.results import WaitSizing
from fragpack.sizing.results import GrowthStep, Sizing
from fragpack.wording import MISSING, counted, listed

# A resource with less than this share in use is not what sets the count.
_BINDING_SHARE = 0.8
AnySizing = Sizing | WaitSizing
_RESOURCES = {"gpu_units": "GPU", "cpu_units": "CPU", "memory_units": "memory"}


def money(value: float, result: AnySizing, *, down: bool = False) -> str:
    """With as many decimals as the prices have. A bound is rounded down, so that it stays true."""
    prices = [result.cost, *(kind.price for kind in result.kinds)]
    return phrases_of(result).money(value, prices, bound=-1 if down else 0)


def phrases_of(result: AnySizing) -> Phrases:
    return Phrases(result.instance.units)


def order_text(buy: dict[str, int]) -> str:
    return ", ".join(f"{count:,} × {kind}" for kind, count in buy.items()) or "nothing"


def resource_name(resource: str) -> str:
    return _RESOURCES.get(resource, resource)


def headline(result: AnySizing) -> str:
    if not result.buy:
        return "Buy nothing"
    machines = counted(sum(result.buy.values()), "machine")
    return phrases_of(result).per_period(f"Buy {machines} for {money(result.cost, result)}")


def findings(result: Sizing) -> list[str]:
    """Who is placed, what is proved, what binds, and how racks are formed; a sentence each."""
    return [
        *_placed(result),
        *_services(result),
        *_proved(result),
        *_binding(result),
        *racks(result),
    ]


def _placed(result: Sizing) -> list[str]:
    if not result.jobs:
        return [] if result.instance.services else ["No job is waiting."]
    jobs = counted(result.jobs, "job")
    placed = "The job" if result.jobs == 1 else f"All {jobs}"
    if result.placed < result.jobs:
        placed = f"{result.placed:,} of {jobs}"
    owned = f", with {counted(result.owned, 'owned machine')}" if result.owned else ""
    moves = f" and {counted(result.moves, 'move')}" if result.moves else ""
    return [f"{placed} placed{owned}{moves}."]


def _services(result: Sizing) -> list[str]:
    if not (count := len(result.instance.services)):
        return []
    return [f"{count - len(result.plan.shortfalls):,} of {counted(count, 'service')} met."]


def _proved(result: Sizing) -> list[str]:
    if not result.buy:
        return []
    falls_short = result.unplaced or result.plan.shortfalls
    rival = "purchase that places as much" if falls_short else "purchase"
    if result.lower_bound >= result.cost:
        return [f"No {rival} costs less: that is proved."]
    if not result.lower_bound:
        return ["No least cost was proved in the time."]
    least = phrases_of(result).per_period(money(result.lower_bound, result, down=True))
    return [f"No {rival} costs less than {least}: a gap of {percent(result.gap, 2)}."]


def _binding(result: Sizing) -> list[str]:
    if result.binding is None:
        return []
    shares = sorted(result.in_use.items(), key=lambda pair: -pair[1])
    name, share = resource_name(result.binding), shares[0][1]
    if share < _BINDING_SHARE:
        fullest = f"the fullest, {name}, is {percent(share)} in use"
        return [f"No resource binds: {fullest}. The jobs' sizes and rules set the count."]
    then = ""
    if len(shares) > 1:
        second, its_share = shares[1]
        then = f", then {resource_name(second)} at {percent(its_share)}"
    return [f"What binds is {name}: {percent(share)} of what is bought is in use{then}."]


def racks(result: AnySizing) -> list[str]:
    return [
        f"Bought machines share one new {label!r}; --rack-size limits that."
        if size is None
        else f"Bought machines come in new values of {label!r}, up to {size:,} of one kind in each."
        for label, size in result.rack_sizes.items()
    ]


def choices_of(result: Sizing) -> Chosen:
    """Why a service is short is told of all that is on sale, not only of what is bought."""
    shapes, services = Chosen.of(result.instance, result.plan)
    causes = {row.job: row.model_dump(exclude={"job"}) for row in result.unplaced if services}
    return Chosen(shapes, [row.model_copy(update=causes.get(row.service)) for row in services])


def order_listing(result: AnySizing) -> Listing:
    """The last columns say how much of each resource is in use."""
    header = ["Kind", "Count", *map(phrases_of(result).per_period, ("Price", "Cost"))]
    used = result.in_use if isinstance(result, Sizing) else {}
    header += ["Memory" if name == "memory_units" else resource_name(name) for name in used]
    rows = [
        [
            kind.kind,
            f"{kind.count:,} (most)" if kind.count == kind.most else f"{kind.count:,}",
            money(kind.price, result),
            money(kind.cost, result),
            *(percent(kind.in_use.get(name)) for name in used),
        ]
        for kind in result.kinds
    ]
    return Listing(header, rows)


def alternatives_listing(result: Sizing) -> Listing:
    rows = []
    for row in result.alternatives:
        if row.cost is None:
            more = row.unplaced - len(result.unplaced)
            jobs = counted(more, "more job" if result.unplaced else "job") if more > 0 else None
            lost = "more demand" if result.instance.services else jobs or "weightier jobs"
            rows.append([row.without, MISSING, MISSING, f"{lost} left out"])
        else:
            cost = money(row.cost, result)
            rows.append([row.without, cost, _rise(row.cost, result), order_text(row.buy)])
    return Listing(
        ["Without", phrases_of(result).per_period("Cost"), "More", "Next best mix"], rows, (0, 3)
    )


def growth_listing(result: AnySizing) -> Listing:
    steps = result.growth
    columns = {"Growth": [f"+{100 * step.growth:,.6g}%" for step in steps]}
    if any(step.jobs for step in steps) or not result.instance.services:
        columns["Jobs"] = [f"{step.jobs:,}" for step in steps]
    for name, base in steps[0].demand.items() if steps else ():
        columns[name[0].upper() + name[1:]] = [_demand(step.demand[name], base) for step in steps]
    if any(step.share is not None for step in steps):
        columns["In time"] = [share_text(step.share or 0.0) for step in steps]
    if any(step.unplaced for step in steps):
        title = "Left out or short" if result.instance.services else "Left out"
        columns[title] = [f"{step.unplaced:,}" for step in steps]
    titles = (phrases_of(result).per_period("Cost"), "More", "At least", "Buy")
    priced = [_priced(step, result) for step in steps]
    columns |= {title: [row[at] for row in priced] for at, title in enumerate(titles)}
    note = ""
    if steps and steps[0].demand:
        asked = "asked for" if isinstance(result, Sizing) else "in use on average, if no job waited"
        note = f"A type's column has the GPUs {asked}. Whole jobs may add more than the step says."
    return Listing.of_columns(columns, words=(len(columns) - 1,), note=note)


def _priced(step: GrowthStep, result: AnySizing) -> tuple[str, str, str, str]:
    if step.is_missed:
        return "missed", MISSING, MISSING, f"nearest: {order_text(step.buy)}"
    rise = _rise(step.cost, result) if step.growth else MISSING
    least = money(step.lower_bound, result, down=True)
    return money(step.cost, result), rise, least, order_text(step.buy)


def _demand(gpus: float, base: float) -> str:
    figure = f"{round(gpus, 1):,g}"
    return f"{figure} (+{gpus / base - 1:.0%})" if gpus > base > 0 else figure


def unplaced_listing(result: AnySizing, most_named: int) -> Listing:
    jobs = defaultdict(list)
    services = {service.id for service in result.instance.services}
    for row in result.unplaced:
        if row.job not in services:
            jobs[row.detail].append(row.job)
    rows = [[listed(names, most_named), detail] for detail, names in jobs.items()]
    return Listing(
        ["Left out", "Why"], rows, (0, 1), unshown=[names[most_named:] for names in jobs.values()]
    )


def _rise(cost: float, result: AnySizing) -> str:
    return f"+{percent(cost / result.cost - 1)}" if cost >= result.cost > 0 else MISSING
