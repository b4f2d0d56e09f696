"""What an import saw of each node and pod, in the words in which the exported script sees it."""

import json
from collections.abc import Iterable, Mapping

from fragpack.formats.kubernetes import api
from fragpack.formats.kubernetes.gpus.cuts import Piece
from fragpack.model import Job, Machine

# Keys of an `origin`.
STATE = "state"
OVERHEAD = "overhead"
NEEDS_SCHEDULER = "needs_scheduler"
QUEUED = "queued"
SEGMENT = "segment"
FIRST_AVAILABLE = "first_available"
AWAITS_FLAVOR = "awaits_flavor"
GATED_BY_KUEUE = "gated_by_kueue"
NOT_YET_BOUND = "not_yet_bound"
PIN_KEEPS_SPREAD = "pin_keeps_spread"
UNMODELLED = "unmodelled"
VICTIM_BY_POLICY = "victim_by_policy"
SHAPES_OF_CARDS = "shapes_of_cards"
RECUT = "recut"
DEVICES = "devices"
CLAIM_REQUEST = "claim_request"
CLAIM_HAS_CONFIG = "claim_has_config"
GATED = "gated"
INSTANCE_OF = "instance_of"


def pod_state(pod: api.Pod) -> str:
    """The generation counts changes to the spec, such as a resize."""
    metadata = pod.metadata
    owners = "".join(owner.kind for owner in metadata.owner_references)
    return f"{metadata.uid}@{metadata.generation}@{owners}"


def of_node(node: api.V1Node, overhead: Iterable[api.Pod]) -> dict[str, str]:
    """The node's state, without its labels and running jobs, which the instance has anyway."""
    words = [
        f"uid:{node.metadata.uid}",
        *(["cordoned"] if node.unschedulable else []),
        *(f"Ready:{c.status}" for c in node.status.conditions if c.type == "Ready"),
        *(f"taint:{t.key}={t.value}:{t.effect}" for t in node.taints),
        *sorted(f"allocatable:{name}={n}" for name, n in node.allocatable_as_written.items()),
    ]
    pods = " ".join(f"{pod.id}@{pod_state(pod)}" for pod in overhead)
    return {STATE: " ".join(words)} | ({OVERHEAD: pods} if pods else {})


def of_devices(pool: tuple[str, str], pieces: Mapping[str, Piece]) -> dict[str, str]:
    """A node's DRA driver and pool, and what each of its devices covers."""
    return {DEVICES: json.dumps([*pool, pieces], separators=(",", ":"))}


def devices_of(machine: Machine) -> tuple[str, str, dict[str, Piece]] | None:
    return api.from_json(tuple[str, str, dict[str, Piece]], seen(machine, DEVICES))


def allocatable_of(machine: Machine) -> dict[str, str]:
    words = (word.partition(":") for word in seen(machine).split())
    return dict(rest.partition("=")[::2] for kind, _, rest in words if kind == "allocatable")


def seen(record: Job | Machine, key: str = STATE) -> str:
    """What the import recorded under that key, or nothing."""
    return (record.origin or {}).get(key, "")


def has_owner(job: Job) -> bool:
    """The kinds of its owners come last in `pod_state`."""
    return not seen(job).endswith("@")
