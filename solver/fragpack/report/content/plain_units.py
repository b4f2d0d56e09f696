"""A plan and its certificate in what an operator counts: GPUs, machines and money."""

import math

from fragpack.operating.certificate import Certificate, StageLimit
from fragpack.operating.summary import Summary
from fragpack.operating.tallies import QuotaTally
from fragpack.report.formatting import amount, gpus
from fragpack.wording import counted, joined

_CAP_NAMES = {"gpu_units": "GPU units", "cpu_units": "CPU units", "memory_units": "memory units"}


def headline(summary: Summary) -> str:
    """Such as "12 of 16 GPUs served, 1.5 stranded; 4 of 6 machines in use, priced at 900"."""
    tally, after = summary.tally, summary.after
    machines = f"{after.machines_used:,} of {counted(summary.machines, 'machine')} in use"
    if after.price is not None:
        machines += f", priced at {amount(after.price)}"
        machines += f" ({after.machines_unpriced:,} unpriced)" if after.machines_unpriced else ""
    if not summary.gpus:
        return machines
    figures = []
    if tally.gpus_asked:
        figures.append(f"{amount(tally.gpus_served)} of {gpus(tally.gpus_asked)} served")
    losses = {"evicted": tally.gpus_evicted} if tally.gpus_evicted else {}
    losses["stranded"] = summary.gpus_stranded
    for what, value in losses.items():
        # Only the first figure names its unit.
        figures.append(f"{amount(value) if figures else gpus(value)} {what}")
    return f"{', '.join(figures)}; {machines}"


def guarantees(summary: Summary) -> list[str]:
    """What the bounds prove, a sentence each; perhaps nothing."""
    proved = summary.certificate
    first = (summary.stages[0].rank, summary.stages[0].kind) if summary.stages else None
    lines = [_of_stage(limit, (limit.rank, limit.kind) == first) for limit in proved.stages]
    rival = "plan that is as good at every stage" if summary.stages else "plan"
    if proved.more_gpus is not None:
        unless = ""
        if proved.places_jobs_without_gpu:
            unless = ", short of turning away jobs without GPU"
        lines.append(f"No {rival} serves {_more_than(proved.more_gpus, 'more GPU')}{unless}.")
    if savings := _savings(proved):
        lines.append(f"Without a loss elsewhere, no plan {joined(savings, 'or')}.")
    return lines


def _of_stage(limit: StageLimit, is_first: bool) -> str:
    rival = "plan" if is_first else "plan that is as good at the earlier stages"
    verb, noun = ("serves", "more GPU") if limit.kind == "unserved" else ("evicts", "fewer GPU")
    return f"No {rival} {verb} {_more_than(limit.gpus, noun)} of rank {limit.rank}."


def _savings(proved: Certificate) -> list[str]:
    savings = []
    if (machines := proved.fewer_machines) is not None:
        saves = f"saves more than {counted(machines, 'machine')}"
        savings.append(saves if machines else "uses fewer machines")
    if (price := proved.lower_price) is not None:
        savings.append(f"saves more than {_rounded_up(price)} in price" if price else "costs less")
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


def quota_use(row: QuotaTally) -> str:
    """Such as "6 of 8 GPUs, 1 of 2 disruptions"."""
    parts = []
    for key, cap in row.caps.items():
        if key == "gpu_units" and row.gpu_size:
            parts.append(f"{amount(row.used[key] / row.gpu_size)} of {gpus(cap / row.gpu_size)}")
        else:
            parts.append(f"{row.used[key]:,} of {cap:,} {_CAP_NAMES.get(key, key)}")
    return ", ".join(parts) or "no cap"
