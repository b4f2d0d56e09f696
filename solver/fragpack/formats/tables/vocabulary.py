"""The columns that each kind of table may have, their other names, and their units."""

import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from fractions import Fraction

from fragpack.formats.tables.prices import is_per_card, is_price_header
from fragpack.formats.tables.table import column_key
from fragpack.model.conversion import CARD_MEMORY


def _units(*groups: tuple[str, int | Fraction]) -> dict[str, int | Fraction]:
    return {name: factor for names, factor in groups for name in names.split()}


CORES = _units(("core cores cpu cpus vcpu vcpus", 1), ("m milli millicores", Fraction(1, 1000)))
SHARES = _units(("% percent pct", Fraction(1, 100)))
_GPUS = _units(("x gpu gpus", 1), ("m milli", Fraction(1, 1000)))
CARDS = SHARES | _GPUS
OWED = ("guarantee", "reserved")
BYTES = _units(
    ("b byte bytes", 1),
    *((f"{prefix} {prefix}b", 1000**power) for power, prefix in enumerate("kmgtp", 1)),
    *((f"{prefix}i {prefix}ib", 1024**power) for power, prefix in enumerate("kmgtp", 1)),
)
SECONDS = _units(
    ("s sec secs second seconds", 1),
    ("m min mins minute minutes", 60),
    ("h hr hrs hour hours", 3600),
    ("d day days", 86400),
)
MOMENTS = ("arrival", "deadline", "started", "reported_start")
LENGTHS = ("duration", "estimate")
UNITS = {
    "cpus": CORES,
    **dict.fromkeys(("memory", "gpu_memory", "min_gpu_memory"), BYTES),
    "gpus": CARDS,
    "gpu_share": CARDS,
    **dict.fromkeys(OWED, _GPUS),
    "probability": SHARES,
    **dict.fromkeys((*MOMENTS, *LENGTHS), SECONDS),
}


def _of_gpus(words: str) -> str:
    """Each word alone, and after `gpu`. Before it, as in `min_gpus`, that is read as a unit."""
    return " ".join(f"{word} gpu_{word} gpus_{word}" for word in words.split())


# Each meaning, and the other headers that have it. Where two columns name a record, the first wins.
_AMOUNTS = {
    "cpus": "cpu cores vcpu vcpus cpu_cores cpu_count ncpus cpu_tot req_cpus",
    "memory": "mem ram real_memory req_mem memory_size",
    "gpus": "gpu gpu_count cards accelerators ngpus",
    "cpu_units": "",
    "memory_units": "",
}
_GPU_TYPE = "gpu_types gpu_model gpu_product gpu_name gpu_spec card_type accelerator_type"
_DEMAND = _AMOUNTS | {
    "gpu_type": _GPU_TYPE,
    "gpu_share": "gpu_fraction",
    "gpu_units": "",
    "profile": "mig_profile gpu_profile mig_type mig_size mig",
}
_COPIES = {"count": "copies quantity qty replicas", "resources": "", "gres": "tres_per_node"}
_HOST = "machine node host server machine_name node_name host_name server_name machine_id node_id"
_MACHINE = {
    "id": f"name {_HOST} sn",
    "gpu_type": f"{_GPU_TYPE} model",
    "cordoned": "unschedulable",
    "geometry": "mig_geometry",
    "mig": "mig_enabled mig_mode mig_mode_current",
    **dict.fromkeys(("gpu_slots", "cpu_free", "memory_free", "activation_cost"), ""),
    **dict.fromkeys(("schedulable", "labels", "taints", "closures"), ""),
}
_JOB = {
    "id": "job_id name job job_name pod pod_name task workload",
    "priority": "prio",
    "arrival": "arrival_time submitted submit_time submission_time creation_time",
    "duration": "runtime walltime",
    "deadline": "due due_date",
    "selector": "node_selector",
    **dict.fromkeys(("unserved_cost", "tolerations", "group", "gang"), ""),
    **dict.fromkeys(("min_placed", "same_gpu_type", "submission", "reclaims"), ""),
    **dict.fromkeys(("reported_start", "queue_place", "withheld_until"), ""),
}
_RUNNING = {
    "machine": _HOST,
    "slots": "slot gpu_ids gpu_index gpu_indices",
    "starts": "mig_start mig_starts start_slice",
    **dict.fromkeys(("movable", "move_cost", "service", "throughput"), ""),
}
_SERVICE = {
    "id": "service service_name name deployment endpoint model",
    "demand": "demand_rps target target_rps",
    "throughput": "throughput_rps throughput_per_replica rps",
    "survive": "survives failure_domain",
    "alternative": "",
    "shape_cost": "cost",
    **{name: _JOB[name] for name in ("priority", "selector", "unserved_cost", "tolerations")},
    **{name: _COPIES[name] for name in ("resources", "gres")},
}
_TEAM = "team teams queue quota local_queue organization org tenant project account department vc"
_QUOTA = {
    "id": f"name {_TEAM}",
    "gpu_type": _GPU_TYPE,
    "parent": "parent_id parent_name parent_team parent_queue parent_quota parent_account cohort",
    "guarantee": _of_gpus(
        "guarantee guaranteed guaranteed_quota min minimum nominal nominal_quota deserved "
        "deserved_quota"
    ),
    "reserved": _of_gpus("reserved reserve"),
    **dict.fromkeys(("gpu_units", "disruptions", "resources"), ""),
}
UPPER_LEVELS = {"department": 1, "organization": 2, "org": 2}
"""Headers that name a quota, or its parent if a column of a lower level names the quota."""
_KIND = {
    "id": "name kind instance_type machine_type type sku machine node server",
    "price": "cost on_demand on_demand_price",
    "gres": "",
    "most": "max max_count limit available stock",
    "resources": "",
}
MEANINGS = {
    "machines": _AMOUNTS
    | _COPIES
    | _MACHINE
    | {"count": f"{_COPIES['count']} node_count machine_count"},
    "jobs": _DEMAND | _COPIES | _JOB | {"alternative": "alternatives alt", "shape_cost": ""},
    "services": _DEMAND | _SERVICE,
    "running": _DEMAND | _COPIES | _JOB | _RUNNING,
    "workload_types": _DEMAND | {"probability": "prob share frequency weight", "name": "id type"},
    "quotas": _AMOUNTS | _QUOTA,
    "catalogue": _AMOUNTS | _MACHINE | _KIND,
}
# Tables hold many columns that are not meant for fragpack, and these headers are often among them.
# So such a column gives way to one above. Unless it decides what fits, a fault in it is a warning.
_TENTATIVE_DEMAND = {"gpu_memory": "gpu_mem gpu_ram vram", "min_gpu_memory": "min_vram"}
_TENTATIVE_JOB = _TENTATIVE_DEMAND | {
    "id": "instance_sn",
    "quotas": _TEAM,
    "rank": "priority_class qos",
    "max_per_machine": "max_per_node max_per_host max_instance_per_node max_instances_per_node",
    "app": "app_name application",
    "estimate": "time_limit estimated_duration estimated_runtime",
    "withheld": "",
    "preemptible": "spot preemptable",
    **dict.fromkeys(("evict_cost", "same_label", "near_labels", "segment"), ""),
    **dict.fromkeys(("spread", "apart_labels"), ""),
}
_TENTATIVE_SHAPE = {
    "alternative": "shape option choice variant",
    "machine_count": "nodes nnodes machines hosts node_count node_num",
}
_OF_CARDS = {
    "gpu_memory": _TENTATIVE_DEMAND["gpu_memory"],
    "offers": "mig_layout mig_devices mig_instances",
}
TENTATIVE = {
    "machines": _OF_CARDS | {"price": "", "count": f"{_COPIES['count']} nodes machines"},
    "catalogue": _OF_CARDS,
    "jobs": _TENTATIVE_JOB
    | _TENTATIVE_SHAPE
    | {"workers": "worker_count worker_num world_size", "shape_cost": "cost", "split": ""}
    | {"reported_start": "start start_time started actual_start real_start"},
    "services": _TENTATIVE_DEMAND
    | _TENTATIVE_SHAPE
    | {name: _TENTATIVE_JOB[name] for name in ("quotas", "rank")},
    "running": _TENTATIVE_JOB | {"started": "start_time"},
    "workload_types": _TENTATIVE_DEMAND,
    "quotas": {"gpus": _of_gpus("capability max maximum limit cap")},
}
DISPENSABLE = {"id", "quotas", "rank", "app", "preemptible", "evict_cost", "started"}
DISPENSABLE |= {"estimate", "reported_start"}
"""Of the tentative meanings, those that do not decide what fits."""
OF_A_SHAPE = {
    *_DEMAND,
    *_TENTATIVE_DEMAND,
    *("gres", "resources", "selector", "machine_count", "split", "shape_cost", "throughput"),
}
"""The meanings in which the rows of one job or service may differ."""
SHEET_NAMES = {
    "machines": ("machines", "nodes", "cluster", "hosts", "servers"),
    "jobs": ("jobs", "batch", "pending", "queue", "pods"),
    "running": ("running", "running_jobs"),
    "workload_types": ("workload_types", "workloads"),
    "quotas": ("quotas",),
    "services": ("services",),
}
IGNORE = "ignore"
# What an amount is for, where a job has several machines or workers, or a machine several cards.
EACH, IN_ALL, PER_CARD = "for each", "in all", "for each card"
MACHINE_KINDS = ("machines", "catalogue")
PLAIN_AMOUNTS = ("cpus", "memory", "gpus")
ASKING_FOR_GPUS = ("gpus", "gres", "gpu_share", "gpu_units", "gpu_memory", "profile")

_FILLER = re.compile(
    r"^(num|number|no|n|total|requested|required)_(of_)?|^of_"
    r"|_(requests?|requested|required|needed|in)(?=_|$)"
)
_LOOSE_FILLER = re.compile(
    r"_(num|number|capacity|total|quota|per_(node|machine|host|worker))(?=_|$)"
)
_PER_CARD = re.compile(r"_(per_(gpu|card)|each)(?=_|$)")
_SCOPES = {
    EACH: re.compile(r"_(per_(node|machine|host|worker|gpu|card)|each)"),
    IN_ALL: re.compile(r"(^|_)total"),
}
_CARD_SCOPES = {PER_CARD: _PER_CARD} | _SCOPES
_RATE = re.compile(
    r"(demand|target|throughput)_(in_)?((?P<what>[a-z]+)_(per_)?(?P<per>[a-z]+)|(?P<initial>[rqt])ps)"
)
_ENTRY = re.compile(r"(?i)(label|selector|resource)s?\s*[:.]\s*(.+)")
_ENTRY_FIELDS = {"label": "labels", "selector": "selector", "resource": "resources"}
_USUAL_LABELS = ("rack", "zone", "partition")
# Precedence: the user's own renaming comes first, and tentative meanings last.
NAMED_BY_USER, _AFTER_FIRM = -1, 100


@dataclass(frozen=True)
class Meaning:
    """What a column holds; the unit in its header; and its key, if it is one entry of a map.

    Of two columns with one meaning, the one with the lower `precedence` is read.
    """

    name: str
    unit: str = ""
    entry: str = ""
    precedence: int = 0
    scope: str = ""
    """`EACH` machine or worker, `IN_ALL` or `PER_CARD`, where that is known."""
    tentative: bool = False
    """Whether the header may as well be meant for something else: see `TENTATIVE`."""


def rate_in(header: str) -> tuple[str, int | Fraction] | None:
    """Of a header such as `Demand (req/s)`: what is counted, and in how many seconds."""
    if not (found := _RATE.fullmatch(column_key(header))):
        return None
    counted = found["what"] or found["initial"]
    seconds = SECONDS.get(found["per"] or "s")
    # Requests and queries are the same.
    return None if seconds is None else (counted[0].replace("q", "r"), seconds)


class Vocabulary:
    """The meaning of headers in one kind of table, after the user's own renaming."""

    def __init__(
        self, kind: str, renamed: Mapping[str, str], lacking: Collection[str] = ()
    ) -> None:
        """`lacking` are the meanings that no header is to have."""
        self.kind = kind
        self._renamed = {column_key(header): name for header, name in renamed.items()}
        self._firm = _by_header({n: o for n, o in MEANINGS[kind].items() if n not in lacking})
        self._all = _by_header(TENTATIVE.get(kind, {})) | self._firm
        self.meanings = {name for name, _ in self._all.values()}

    def knows(self, header: str) -> bool:
        return self.meaning(header) is not None

    def meaning(self, header: str) -> Meaning | None:
        name = self._renamed.get(column_key(header))
        if name == IGNORE:
            return Meaning(IGNORE)
        if name is not None and (meaning := self._usual_meaning(name)):
            entry = column_key(header) if meaning.name == "quotas" else meaning.entry
            if name == "price" and is_per_card(header):
                meaning = replace(meaning, scope=PER_CARD)
            return replace(meaning, entry=entry, precedence=NAMED_BY_USER, tentative=False)
        return self._usual_meaning(header)

    def _usual_meaning(self, header: str) -> Meaning | None:
        if entry := _ENTRY.fullmatch(header):
            name = _ENTRY_FIELDS[entry[1].lower()]
            if name in MEANINGS[self.kind]:
                return Meaning(name, entry=entry[2])
        whole = column_key(header)
        if self.kind == "services" and rate_in(header):
            return self._among(self._firm, whole.split("_")[0])
        key = _FILLER.sub("", whole)
        if key in _USUAL_LABELS and "labels" in self.meanings:
            return Meaning("labels", entry=key)
        meaning = self._among(self._firm, key) or self._tentative_meaning(key)
        if meaning and meaning.name in (*PLAIN_AMOUNTS, *CARD_MEMORY):
            scopes = _CARD_SCOPES if meaning.name in CARD_MEMORY else _SCOPES
            scope = next((scope for scope, words in scopes.items() if words.search(whole)), "")
            return replace(meaning, scope=scope)
        return meaning

    def _tentative_meaning(self, key: str) -> Meaning | None:
        meaning = self._among(self._all, key)
        if not meaning:
            loose = self._among(self._all, _LOOSE_FILLER.sub("", key))
            meaning = loose if loose and loose.name in (*PLAIN_AMOUNTS, *CARD_MEMORY) else None
        if not meaning and (of_card := self._among(self._all, _PER_CARD.sub("", key))):
            meaning = of_card if of_card.name in CARD_MEMORY else None
        if not meaning and "price" in self.meanings and is_price_header(key):
            scope = PER_CARD if is_per_card(key) else ""
            # Of two prices, that of the whole machine is read.
            meaning = Meaning(
                "price", precedence=1 + ("cost" in key) + 2 * bool(scope), scope=scope
            )
        if not meaning:
            return None
        # A job may count against its team's quota and its department's.
        entry = key if meaning.name == "quotas" else ""
        return replace(
            meaning, entry=entry, precedence=meaning.precedence + _AFTER_FIRM, tentative=True
        )

    def _among(self, names: dict[str, tuple[str, int]], key: str) -> Meaning | None:
        squeezed = key.replace("_", "")
        if known := names.get(squeezed):
            return Meaning(known[0], precedence=known[1])
        # A name and then a unit, as in memory_gib. The longest name is tried first.
        for end in range(min(len(squeezed), 20), 0, -1):
            name, precedence = names.get(squeezed[:end], ("", 0))
            if (unit := squeezed[end:]) in UNITS.get(name, ()):
                # gpu_milli and gpu_percent say how much of each card, beside a number of cards.
                is_share = name == "gpus" and CARDS[unit] != 1 and "gpu_share" in self.meanings
                return Meaning("gpu_share" if is_share else name, unit, precedence=precedence)
        return None


def _by_header(meanings: Mapping[str, str]) -> dict[str, tuple[str, int]]:
    return {
        header.replace("_", ""): (name, precedence)
        for name, others in meanings.items()
        for precedence, header in enumerate([name, *others.split()])
    }
