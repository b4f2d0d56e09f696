"""Every setting of the searches, in one place.

A run carries its `SearchParameters`, so an ablation or a test can change them. The constants are
the same in every run. Times are in seconds, and temperatures are shares of a problem's
`cost_scale`.
"""

from dataclasses import dataclass
from typing import NamedTuple

# The core.
MOST_SLOT_CHOICES = 256
"""Listed for one job on one machine: all of them up to ten slots, and fewer past sixteen."""
MOST_CACHED_SCORES = 16_000_000
MOST_JOBS_WALKED = 24
"""Of one machine, to draw one of them."""
MOST_PAIRS = 48
"""Of one machine's jobs, to trade two for one."""
MOST_JOBS_OF_A_PATTERN = 256
LOOKS_PER_STEP = 40
"""Looking at this many machines or jobs takes about as long as a plain trial."""
MOST_TABLE_CELLS = 4_000_000
"""Of the fragmentation estimate."""

# Greedy and its like.
DOMAINS_COMPARED = 3
"""A gang's evictions are only estimated beforehand, so it tries a few domains for the cheapest."""
MOST_FAILED_DRAINS = 500

# How much the compiled core does between two looks at the clock.
SCORES_PER_CALL = 1_000_000
STEPS_PER_CALL = 20_000
TRADES_PER_CALL = 1_000_000
FRONTIER_POINTS_PER_CALL = 50_000_000


class Work:
    """What each thing counts on the clock of a run with a work limit, in rough seconds."""

    ANNEALING_STEP = 5e-7
    TRADE = 1.2e-8
    POLISHING_TURN = 1e-3
    SUBPROBLEM = 2e-3
    SUBPROBLEM_JOB = 5e-7
    MASTER_SOLVE = 3e-4
    MASTER_PIVOT_CELL = 3e-10
    PRICING_STEP = 3e-7
    PATTERN_TRY = 2e-6
    FRONTIER_POINT = 6e-9
    PRICED_POOL = 3e-4
    GLOP_COLUMN = 4e-5
    GLOP_PIVOT_CELL = 1e-8
    AGGREGATED_VARIABLE = 5e-5
    COVER_PRICING = 2e-3
    CP_SAT_DETERMINISTIC_UNIT = 2.5
    # Loading and presolving hardly count in CP-SAT's deterministic time.
    CP_SAT_RUN = 0.002
    CP_SAT_VARIABLE = 1e-4


@dataclass(frozen=True)
class FinishingParameters:
    """The time that is kept for after a search, in multiples of the time that compiling took."""

    running_jobs: float = 1.0
    waiting_jobs: float = 2.5
    """These two are for writing out and checking a plan of only such jobs."""
    whole_pass: float = 3.5
    """For a plan that has to be compiled first."""
    saving: float = 0.8
    """For summing up and saving a plan, in multiples of the time that reading its instance took."""
    grace: float = 0.3
    """Seconds past the limit at which even tidying up is cut short."""


@dataclass(frozen=True)
class PortfolioParameters:
    """Shares are of the time that is left when a search starts."""

    left_out: frozenset[str] = frozenset()
    """The parts of `auto` that an ablation does without: "cpsat", "bound" and so on."""
    tiny_model_share: float = 0.5
    tiny_model_seconds: float = 3.0
    draining_share: float = 0.8
    packing_shares: tuple[float, float] = (0.4, 0.85)
    packing_seconds: float = 5.0
    """The first packing gets this long, within those shares: polishing pays only after that."""
    coarse_below_seconds: float = 20.0
    coarse_shapes: int = 160
    sketch_shapes: int = 50
    sketch_share: float = 0.3
    sketch_seconds: float = 1.0
    repacking_share: float = 0.8
    repacking_seconds: float = 4.0
    rechoosing_share: float = 0.6
    zone_share: float = 0.3
    zone_seconds: float = 1.5
    mending_share: float = 0.5
    mending_seconds: float = 1.0
    mending_steps_per_job: int = 5000
    unlike_share: float = 0.2
    """With more shapes than this share of the jobs, tightening goes first."""
    first_tightening_share: float = 0.7
    first_tightening_patience: float = 4
    """It ends once it has run for so many times as long as it took to its last gain."""
    tightening_seconds: float = 0.5
    brief_annealing_share: float = 0.1
    brief_steps_per_job: int = 500
    slow_annealing_share: float = 0.5
    slow_share_beside_patterns: float = 0.3
    slow_share_with_rationed_moves: float = 0.7
    slow_steps_per_job: int = 30_000
    bounding_share: float = 0.9
    share_on_one_thread: float = 0.5
    """For the finer bound and the exact models, which would otherwise leave nothing."""
    reheating_weight: float = 0.5
    region_weight: float = 0.45
    repacking_weight: float = 0.7
    tightening_weight: float = 0.4
    zone_weight: float = 1.0
    rechoosing_weight: float = 0.7
    """These six share out the time for polishing."""
    leader_factor: float = 4
    """The polishing search that gains fastest gets this many times its weight."""


@dataclass(frozen=True)
class ExactParameters:
    """A size is roughly a number of variables."""

    models: tuple[str, ...] = ("flow", "direct", "counted")
    """Each level gets the first that supports it."""
    stage_share: float = 0.75
    """Of the time that is left, for a level while later ones are open too."""
    tiny_size: int = 2_500
    """A direct model up to this size is often proved at once."""
    small_size: int = 4_500
    """And up to this, it is worth a thread."""
    largest_size: int = 200_000
    direct_size_at_once: int = 2000
    direct_size_per_second: int = 3000
    """A model that is larger than its time allows is still in presolve when the time is up."""
    aggregated_size_at_once: int = 5000
    aggregated_size_per_second: int = 1500
    most_aggregated_shapes: int = 1000
    most_aggregated_pairs: int = 10_000_000
    """Of a shape and a machine: the aggregated models keep a number for each."""
    most_arcs_per_slot: int = 100
    most_listed_leftovers: int = 2**14
    widening: float = 1.5
    """How many times more variables each further solve of the aggregated model may use."""
    cheapest_share: float = 0.7
    """Of a level's time, for a solve with only the cheapest variables."""
    covering_share: float = 0.25
    """Of a level's time, for finding the services' covers."""
    covers_share: float = 0.7
    """And of what is left then, for a solve with only those."""
    covers_per_round: int = 8
    reading_share: float = 0.3
    """Reading a solution back takes this share of the time that building its model took."""
    region_machines: tuple[int, int] = (2, 1)
    """Those that waste much, and others."""
    region_unplaced: int = 8
    region_seconds: float = 0.3
    region_size: int = 20_000
    region_share: float = 0.8
    region_misses: int = 60
    """Regions come before a large whole model, until so many in a row gain nothing."""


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
class BoundParameters:
    quickly_bounded_stages: int = 3
    arc_flow_details: tuple[ArcFlowDetail, ...] = (
        ArcFlowDetail(400, 16, 1200),
        ArcFlowDetail(800, 48, 4000),
        ArcFlowDetail(4000, 128, 12_000),
    )
    time_growth: float = 8
    """A finer arc-flow bound takes up to about this many times as long as the one before."""
    pattern_details: tuple[PatternDetail, ...] = (
        PatternDetail(),
        PatternDetail(pools=400, weights=4096, levels=(32, 4)),
        PatternDetail(weighed=1, levels=(32, 4)),
    )
    shapes_per_item: int = 4
    """Shapes that differ only in where they may go mostly merge without loss, up to so many."""
    smoothing: float = 0.8
    box_widths: tuple[float, float] = (0.03, 0.1)
    """As shares of a typical dual price, and of a typical cost; the larger counts."""
    negligible_gap: float = 2e-4
    gap_worth_detail: float = 1.8e-3


class BoundSizes:
    """The most that a bound's linear program tells apart, at any detail."""

    STAGE_ROWS = 16
    NEED_ROWS = 1000
    QUOTA_ROWS = 64
    CAP_ROWS = 32
    LEFT_OUT_COLUMNS = 1000
    NEW_COLUMNS = 500
    """In one round. More would mostly repeat each other, and slow the solver."""
    SLOT_STEPS = 250
    SLOT_NODES = (1000, 500, 200, 100, 50, 25, 10, 3, 1)
    """The grids that arc flow tries, until its arcs are few enough."""
    BASES_OF_A_LAYER = 1024
    ENVELOPES = 32
    """A pool's room for an item is counted on so many machines, each as large as several."""
    SAMPLED_CLASSES = 500
    """Of a pool, to choose where it is split."""
    RESOURCE_COARSENESS = 32
    """Merged jobs may differ this many times more in CPU and memory than in GPU units."""


@dataclass(frozen=True)
class AnnealingParameters:
    warmest: float = 0.02
    warmest_with_moves: float = 0.3
    """Each rationed move is worth much, so it takes more heat to trade one for a better."""
    coldest: float = 7e-4
    frozen_from: float = 0.97
    """The last stretch of a cooling takes only changes that do no harm."""
    far_share: float = 0.015
    """Steps for each operator that ranges over the whole cluster, per step of exchanges."""
    reshaping_share: float = 0.5
    far_share_under_rules: float = 0.4
    spare_moves: float = 16
    surcharge_step: float = 1.1
    last_surcharge_at: float = 0.9
    least_temperatures: int = 100
    offer_interval: float = 0.3
    reheat_seconds: float = 3.0
    reheat_steps_per_job: tuple[float, float] = (3, 4.5)
    reheat_temperatures: tuple[float, float] = (-2.5, -0.9)
    """Both are ranges of powers of ten."""


@dataclass(frozen=True)
class TighteningParameters:
    """Overflow is counted in machines' capacities."""

    # The search through overfull machines.
    surcharge: float = 0.007
    partners: tuple[int, int] = (120, 6)
    """The machines that an overfull one looks at: for single jobs, and then for two for one."""
    weight_rise: tuple[float, float] = (1.2, 1.7)
    stalls_per_machine: float = 0.08
    kept_in_decay: float = 0.85
    """After so many stalls, weights keep this share of what they have gained."""
    move_price: float = 0.01

    # Its goals.
    first_trades_per_job: int = 20_000
    """For a goal's first try. Each further try gets twice as many."""
    most_failures: int = 12
    """In freeing machines, before the other searches take over."""
    paused_attempts: int = 3
    purchases_drawn: int = 600
    most_saving: float = 1.5
    """A goal that would save more than so many times the gap is not tried."""
    finishing_steps_per_job: int = 1000


@dataclass(frozen=True)
class PatternParameters:
    # Column generation.
    most_items: int = 1200
    most_classes: int = 4000
    most_rounds: int = 5000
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
    most_coarse_waste: float = 0.003
    """Shapes are merged only while that reserves no more than this share in vain."""
    columns_per_row: int = 3
    simplex_cells_per_call: int = 100_000_000
    """Between two looks at the clock."""

    # Rounding.
    root_share: float = 0.4
    rounds_per_fix: int = 2
    dearest_freed: int = 8
    most_freed: int = 80
    most_misses: int = 20
    region_sizes: tuple[int, int] = (13, 80)
    region_seconds: float = 0.5
    unplaced_per_machine: int = 30
    """The jobs that are left out, and that a region is offered."""


@dataclass(frozen=True)
class LookAheadParameters:
    temperatures: tuple[float, float] = (0.03, 0.01)
    steps_per_job: int = 20_000
    spots_compared: int = 300
    first_seconds_per_job: float = 4e-4
    """Kept for choosing among the planned spots, until that has been measured."""
    most_imagined_jobs: int = 200_000
    service_weight: float = 10
    """Leaving out an imagined job costs this many times what stranding its GPU would."""
    cpu_job_share: float = 0.3
    """A job without GPU counts as this share of a slot."""
    most_activation_share: float = 0.2
    stated_jobs: int = 200
    """Beside the jobs that really come, the stated workload types count as this many."""
    relearning_growth: float = 1.5
    """Learning workload types drops every cached score, so it waits for this much growth."""


@dataclass(frozen=True)
class QueueParameters:
    """Waits are in median durations."""

    reservations: int = 12
    old_job_reservations: int = 12
    """Under the methods that plan for one instant."""
    slurm_reservations: int = 500
    """Slurm's default for `bf_max_job_test`."""
    slurm_array_reservations: int = 20
    """Slurm's default for `bf_max_job_array_resv`."""
    patience: float = 8.0
    """The wait that doubles a job's weight."""
    overdue_after: float = 32.0
    gang_weight: float = 2.0
    size_discount: float = 0.1
    """A job's weight falls with this power of its GPUs; 0 weighs GPUs alike, and 1 jobs."""
    end_alignment: float = 1.0
    overrun_share: float = 0.5
    """A job past its estimate is expected to run on for this share of its time so far."""


@dataclass(frozen=True)
class DefragParameters:
    budget_weight: int = 4
    """The plan without moves is only compared with, so a budget gets this many times its time."""
    baseline_share: float = 0.1
    """For that plan, where there is a goal."""
    goal_share: float = 0.75
    emptying_share: float = 0.5
    """Of the goal's time, for its first plan."""
    quick_pass_seconds: float = 1.0
    """After Ctrl-C, greedy still finishes what was asked if one plan takes no longer to make."""
    obstacle_share: float = 0.35
    """Of what is left each time that a limit is lifted."""


@dataclass(frozen=True)
class SizingParameters:
    main_shares: tuple[float, float] = (0.65, 0.23)
    """Of the time, for the purchase itself: as a rule, and as overtime."""
    main_shares_with_growth: tuple[float, float] = (0.3, 0.3)
    cover_seconds: float = 5.0
    """For the small model that covers a history's needs with whole machines."""
    listing_share: float = 0.4
    """Of a search's time, for listing all patterns."""
    mixing_share: float = 0.4
    """And then for the master, if its purchase will need mending."""
    root_share: float = 0.75
    """For converging: a hurried rounding loses far less than a master that is cut short."""
    most_listed_items: int = 40
    most_listed_jobs: int = 200
    """Of one pattern."""
    most_tries: int = 200_000
    """A try asks where one more job of an item could go."""
    few_kinds: int = 16
    """Of a longer catalogue, the master gets the promising kinds first."""
    small_stock: int = 400
    """Up to this many machines on offer, the polishing gets them all, and its proofs hold."""
    aggregated_factor: int = 10
    """So many times more will do for the aggregated model, which merges equal machines."""
    most_bounded_stock: int = 1_000_000
    spare_share: float = 0.05
    least_spare: int = 4
    """The polishing of a large stock gets so many machines of each kind beside those bought."""


SPARE_MACHINES = 20_000
"""In sizing, greedy is offered about this many further machines at a time, over all kinds."""
KINDS_PER_BLEND = 3


@dataclass(frozen=True)
class SearchParameters:
    finishing: FinishingParameters = FinishingParameters()
    portfolio: PortfolioParameters = PortfolioParameters()
    exact: ExactParameters = ExactParameters()
    bounds: BoundParameters = BoundParameters()
    annealing: AnnealingParameters = AnnealingParameters()
    tightening: TighteningParameters = TighteningParameters()
    patterns: PatternParameters = PatternParameters()
    lookahead: LookAheadParameters = LookAheadParameters()
    queue: QueueParameters = QueueParameters()
    defrag: DefragParameters = DefragParameters()
    sizing: SizingParameters = SizingParameters()
