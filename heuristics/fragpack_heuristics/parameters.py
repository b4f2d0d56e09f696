"""Every setting of the searches, in one place."""

from dataclasses import dataclass
from typing import NamedTuple


class ArcFlowDetail(NamedTuple):
    """How much the arc-flow bound tells apart."""

    items: int
    pools: int
    arcs: int
    """In each pool."""


class PatternDetail(NamedTuple):
    """How much the pattern bound tells apart."""

    items: int = 600
    pools: int = 160
    bundles: int = 1500
    weighed: int = 0
    """The resource that holds in each load: 0 for the scarcest, and 1 for the next."""
    weights: int = 1024
    """The steps in which it is counted."""
    levels: tuple[int, int] = (32, 1)
    """Of what is left of that resource, and of each other one."""


@dataclass(frozen=True)
class SearchParameters:
    """Temperatures are shares of the problem's `cost_scale`, and times are in seconds."""

    parts: frozenset[str] = frozenset({"cpsat", "bound", "annealing", "patterns"})
    """What `auto` runs; an ablation leaves some out."""

    # The exact models.
    stage_share: float = 0.75
    """Of the time that is left, for a level while later ones are open too."""
    most_aggregated_shapes: int = 1000
    direct_with_moves: int = 2_500
    """Up to this size, a problem with moves goes to the direct model even if GPUs are whole."""
    widening: float = 1.5
    """How many times more variables each further solve of the aggregated model may use."""
    cheapest_share: float = 0.7
    """Of a level's time, for a solve with only the cheapest variables."""

    # Bounds.
    quickly_bounded_stages: int = 3
    arc_flow_details: tuple[ArcFlowDetail, ...] = (
        ArcFlowDetail(400, 16, 1200),
        ArcFlowDetail(800, 48, 4000),
        ArcFlowDetail(4000, 128, 12_000),
    )
    pattern_details: tuple[PatternDetail, ...] = (
        PatternDetail(),
        PatternDetail(pools=400, weights=4096, levels=(32, 4)),
        PatternDetail(weighed=1, levels=(32, 4)),
    )
    bound_smoothing: float = 0.8
    box_widths: tuple[float, float] = (0.03, 0.1)
    """As shares of a typical dual price, and of a typical cost; the larger counts."""
    negligible_gap: float = 2e-4
    gap_worth_detail: float = 1.8e-3

    # Look-ahead.
    lookahead_temperatures: tuple[float, float] = (0.03, 0.01)
    lookahead_steps_per_job: int = 20_000
    lookahead_spots_compared: int = 300

    # Planning over time. Waits are in median durations.
    reservations: int = 12
    patience: float = 8.0
    """The wait that doubles a job's weight."""
    overdue_after: float = 32.0
    gang_weight: float = 2.0
    size_discount: float = 0.1
    """A job's weight falls with this power of its GPUs; 0 weighs GPUs alike, and 1 jobs."""
    end_alignment: float = 1.0
    overrun_share: float = 0.5
    """A job past its estimate is expected to run on for this share of its time so far."""

    # Annealing.
    warmest: float = 0.02
    warmest_with_moves: float = 0.3
    """Each rationed move is worth much, so it takes more heat to trade one for a better."""
    coldest: float = 7e-4
    far_share: float = 0.015
    """Steps for each operator that ranges over the whole cluster, per step of exchanges."""
    far_share_under_rules: float = 0.4
    spare_moves: float = 16
    surcharge_step: float = 1.1
    last_surcharge_at: float = 0.9
    reheat_seconds: float = 3.0

    # Column generation.
    most_items: int = 1200
    most_classes: int = 4000
    pricing_starts: int = 96
    lone_starts: int = 8
    """Starts from one valuable job, which is many steps away from any pattern without it."""
    pricing_steps: int = 60
    most_effort: int = 8
    pricing_temperatures: tuple[float, float] = (1e-4, 0.03)
    """As shares of a typical job's dual price."""
    price_smoothing: float = 0.8
    """Dual prices swing from round to round; pricing at their mean finds patterns that last."""
    negligible_saving: float = 1e-5
    """Pricing has converged once it finds less than this share of a machine's net cost."""
    sloppiness: float = 0.2
    """While pricing goes on, the simplex ignores gains under this share of the last round's."""
    price_discount: float = 0.4
    """How fast a round's new patterns lower the prices of the scarce items that they use."""
    fewest_coarse_shapes: int = 160
    most_coarse_waste: float = 0.003
    """The first packing merges shapes down to so many, if that reserves no more in vain."""
    columns_per_row: int = 3

    # Rounding the patterns.
    root_share: float = 0.4
    rounds_per_fix: int = 2
    dearest_freed: int = 8
    most_freed: int = 80
    most_misses: int = 20
    region_sizes: tuple[int, int] = (13, 80)
    region_seconds: float = 0.5
    repack_seconds: float = 4.0
