"""A plan and its certificate in what an operator counts: GPUs, machines and money."""

import math

from fragpack.model.phrases import IN_GPUS, QUOTA_DIMENSIONS, Phrases
from fragpack.model.quotas import GPU_UNITS, OF_RESOURCE
from fragpack.model.units import UNKNOWN, Units
from fragpack.operating.certificate import Certificate, StageLimit
from fragpack.operating.summary import Summary
from fragpack.operating.tallies import QuotaTally
from fragpack.report.content.choices import services_met
from fragpack.wording import amount, counted, gpus, joined


def headline(summary: Summary) -> str:
    """Such as "12 of 16 GPUs served, 1.5 stranded; 4 of 6 machines in use, priced at $900"."""
    tally, after = summary.tally, summary.after
    machines = f"{after.machines_used:,} of {counted(summary.machines, 'machine')} in use"
    if after.price is not None:
        machines += f", priced at {Phrases(summary.units).price(after.price)}"
        machines += f" ({after.machines_unpriced:,} unpriced)" if after.machines_unpriced else ""
    services = f"{services_met(summary.services)}; " if summary.services else ""
    if not summary.gpus:
        return services + machines
    figures = []
    if tally.gpus_asked:
        figures.append(f"{IN_GPUS.part_of('gpu', tally.gpus_served, tally.gpus_asked)} served")
    losses = {"evicted": tally.gpus_evicted} if tally.gpus_evicted else {}
    losses["stranded"] = summary.gpus_stranded
    for what, value in losses.items():
        # Only the first figure names its unit.
        figures.append(f"{amount(value) if figures else gpus(value)} {what}")
    return f"{services}{', '.join(figures)}; {machines}"


def guarantees(summary: Summary) -> list[str]:
    """What the bounds prove, a sentence each; perhaps nothing."""
    proved = summary.certificate
    first = (summary.stages[0].rank, summary.stages[0].kind) if summary.stages else None
    earlier = "is as good at the earlier stages"
    lines = [
        _of_stage(limit, rival_plan(summary, "" if (limit.rank, limit.kind) == first else earlier))
        for limit in proved.stages
    ]
    rival = rival_plan(summary, "is as good at every stage" if summary.stages else "")
    if proved.more_gpus is not None:
        unless = ""
        if proved.places_jobs_without_gpu:
            unless = ", short of turning away jobs without GPU"
        lines.append(f"No {rival} serves {_more_than(proved.more_gpus, 'more GPU')}{unless}.")
    if savings := _savings(proved, Phrases(summary.units)):
        lines.append(f"Without a loss elsewhere, no {rival_plan(summary)} {joined(savings, 'or')}.")
    return lines


def rival_plan(summary: Summary, condition: str = "") -> str:
    """The plans that a bound is about: such as "plan that keeps the reservations"."""
    conditions = filter(None, ("keeps the reservations" if summary.reservations else "", condition))
    return f"plan that {clauses}" if (clauses := " and ".join(conditions)) else "plan"


def _of_stage(limit: StageLimit, rival: str) -> str:
    verb, noun = {
        "unserved": ("serves", "more GPU"),
        "entitled": ("serves", "more entitled GPU"),
        "evicted": ("evicts", "fewer GPU"),
    }[limit.kind]
    return f"No {rival} {verb} {_more_than(limit.gpus, noun)} of rank {limit.rank}."


def _savings(proved: Certificate, phrases: Phrases) -> list[str]:
    savings = []
    if (machines := proved.fewer_machines) is not None:
        saves = f"saves more than {counted(machines, 'machine')}"
        savings.append(saves if machines else "uses fewer machines")
    if (price := proved.lower_price) is not None:
        most = phrases.price(price, bound=1) + ("" if phrases.units.currency else " in price")
        savings.append(f"saves more than {most}" if price else "costs less")
    if proved.fewer_stranded_gpus is not None:
        savings.append(f"strands {_more_than(proved.fewer_stranded_gpus, 'fewer GPU')}")
    return savings


def _more_than(value: float, noun: str) -> str:
    """Such as "more than 3 more GPUs", or for 0, "more GPUs"."""
    if not value:
        return f"{noun}s"
    return f"more than {_rounded_up(value)} {noun}{'' if _rounded_up(value) == '1' else 's'}"


def _rounded_up(value: float) -> str:
    """To two decimals. Rounding down could make the sentence false."""
    return amount(max(math.ceil(value * 100 - 1e-7), 1) / 100)


def quota_use(row: QuotaTally, units: Units = UNKNOWN) -> str:
    """Such as "6 of 8 GPUs (and 2 reserved), 1 of 2 disruptions"."""
    phrases, parts = Phrases(units), []
    for key, cap in row.caps.items():
        used = row.used[key]
        if key not in QUOTA_DIMENSIONS:
            parts.append(f"{used:,} of {cap:,} {key.removeprefix(OF_RESOURCE)}")
            continue
        dimension, words, size = QUOTA_DIMENSIONS[key], phrases, 1
        if key == GPU_UNITS and row.gpu_size and not phrases.knows("gpu"):
            words, size = IN_GPUS, row.gpu_size
        counts = (used / size, cap / size) if size > 1 else (used, cap)
        parts.append(words.part_of(dimension, *counts))
        if key == GPU_UNITS and row.idle_reserves:
            parts[-1] += f" (and {words.amount('gpu', row.idle_reserves / size).figure} reserved)"
    return ", ".join(parts) or "no cap"
