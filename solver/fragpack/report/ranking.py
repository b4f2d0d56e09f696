"""Which of several results is the best, and by what measure."""

import math
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Generic, TypeVar

from fragpack.simulation.replay.results import Replay
from fragpack.simulation.sweep.results import Sweep, VariantSummary
from fragpack.wording import joined

_Row = TypeVar("_Row")
_BY_ALLOCATION = "the highest GPU allocation"
_BY_STAGES = "the least loss at each stage in turn, and then "
_BY_WAIT = "the fewest rejected jobs, and then the shortest mean wait"


@dataclass(frozen=True)
class Ranking(Generic[_Row]):
    rows: list[_Row]
    winners: list[_Row]
    """The first row and those that tie with it; none where there is nothing to compare."""
    measure: str


def verdict(winners: Sequence[str], measure: str) -> str:
    """Such as "The best is auto, with the lowest total." Empty without a winner."""
    if not winners:
        return ""
    start = "The best is" if len(winners) == 1 else "Equally best are"
    return f"{start} {joined(winners, 'and')}, with {measure}."


def plans_measure(has_stages: bool) -> str:
    return _BY_STAGES * has_stages + "the lowest total"


def ranked_replays(replays: Sequence[Replay]) -> Ranking[Replay]:
    if replays[0].settings.mode == "timed":
        return _ranked(
            replays, lambda r: (r.rejected, r.waiting.mean if r.waiting else 0), _BY_WAIT
        )
    return _ranked(replays, lambda replay: (-replay.allocation,), _BY_ALLOCATION)


def ranked_variants(sweep: Sweep) -> dict[str, Ranking[VariantSummary]]:
    """By instance."""
    by_instance = defaultdict(list)
    for row in sweep.summary:
        by_instance[row.instance].append(row)
    return {instance: _ranked_variants(sweep, rows) for instance, rows in by_instance.items()}


def _ranked_variants(sweep: Sweep, rows: list[VariantSummary]) -> Ranking[VariantSummary]:
    def means(*names: str) -> Callable[[VariantSummary], tuple[float, ...]]:
        signs = [-1 if name == "allocation" else 1 for name in names]
        return lambda row: tuple(
            sign * row.figures[name].mean if name in row.figures else math.inf
            for name, sign in zip(names, signs, strict=True)
        )

    if sweep.replay and sweep.replay.mode == "timed":
        return _ranked(rows, means("rejected", "waiting_mean"), _BY_WAIT)
    stages = max((row.stage_figures for row in rows), key=len, default=[])
    first = _BY_STAGES if stages else ""
    # Totals under different weights cannot be compared.
    if sweep.replay or len({row.weights_text for row in rows}) > 1:
        return _ranked(rows, means(*stages, "allocation"), first + _BY_ALLOCATION)
    return _ranked(rows, means(*stages, "total"), plans_measure(bool(stages)))


def _ranked(
    rows: Sequence[_Row], key: Callable[[_Row], tuple[float, ...]], measure: str
) -> Ranking[_Row]:
    ordered = sorted(rows, key=key)
    comparable = len(ordered) > 1 and math.isfinite(key(ordered[0])[0])
    winners = [row for row in ordered if comparable and key(row) == key(ordered[0])]
    return Ranking(ordered, winners, measure)
