"""The options for which a job is withheld."""

from fragpack.formats.slurm.demands import NodeDemand
from fragpack.formats.slurm.eligibility import is_modelled_constraint
from fragpack.formats.slurm.gres import GPU, MPS, SHARD
from fragpack.formats.slurm.topology import BLOCK, SWITCH, SlurmTopology

# Each release has its own words for a job that has its nodes to itself, and for one that has not.
_MODELLED_SHARING = {"none", "true", "node", "no", "false", "ok", "yes", "oversubscribe", "shared"}


def unmodelled_option(demand: NodeDemand, node_count: int, topology: SlurmTopology) -> str | None:
    """The first option that bears on where or whether the job starts, and that no rule covers."""
    request, asks = demand.request, demand.asks
    limits_switches = 0 < (request.switches or 0) < node_count
    segment = request.segment_size if node_count > 1 else 0
    is_used = {
        "a heterogeneous allocation": request.het_job_id,
        "--licenses": request.licenses,
        "a burst buffer": request.burst_buffer,
        "--batch": request.batch_features,
        "--contiguous": request.contiguous and node_count > 1,
        "--core-spec": request.core_spec or request.thread_spec,
        "--gres-flags=enforce-binding": "GRES_BINDING_ENFORCED" in request.flags,
        "--spread-job": "SPREAD_JOB" in request.flags,
        **{f"--exclusive={word}": True for word in sorted(request.sharing - _MODELLED_SHARING)},
        "a --constraint with counts or nested choices": request.features
        and not is_modelled_constraint(request.features, node_count),
        "--switches without a dump of the switches": limits_switches and not topology.has(SWITCH),
        "--switches above 1": limits_switches and request.switches != 1,
        "--segment without blocks that it divides into": segment
        and (node_count % segment or not topology.has(BLOCK)),
        "MPS": MPS in asks,
        "several types of one resource": (GPU in asks and SHARD in asks)
        or any(len(ask.types) > 1 for ask in asks.values()),
    }
    return next((option for option, used in is_used.items() if used), None)
