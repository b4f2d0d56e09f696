"""The GPUs of a node: how many, of what type, and which of them take no new work."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple

from pydantic import RootModel, ValidationError

from fragpack.formats.kubernetes import api, schemes
from fragpack.formats.kubernetes.notes import Notes
from fragpack.formats.kubernetes.quantity import NANO, integer
from fragpack.formats.kubernetes.schemes import WHOLE_CARD, VirtualGpus
from fragpack.model.fields import MAX_SLOTS

_REPLICA_LABELS = ("nvidia.com/gpu.replicas", "cloud.google.com/gke-max-shared-clients-per-gpu")


class CardType(NamedTuple):
    """Cards on which any one request takes the same share."""

    product: str
    scheme: str
    resource: str
    memory: int = 0
    cores: int = 100
    tasks: int = 1
    """How many pods a card takes: its time-slicing replicas, or its task slots."""
    models: tuple[str, ...] = ()
    """The names that a pod's wish for a model is matched against."""

    @property
    def task_units(self) -> int:
        """A share so large that one more than `tasks` of them do not fit."""
        return max(WHOLE_CARD // self.tasks, WHOLE_CARD // (self.tasks + 1) + 1)

    @property
    def units(self) -> int:
        """The size of a slot. Three time slices make 999, so that no sliver is left over."""
        return self.tasks * self.task_units if self.scheme == schemes.PLUGIN else WHOLE_CARD


@dataclass(frozen=True)
class Cards:
    type: CardType
    usable: tuple[bool, ...]
    ids: tuple[str, ...] = ()


class _Registered(api.Part):
    """A card as HAMi or Volcano lists it. The JSON form leaves out zero and false."""

    id: str
    count: int = 0
    devmem: int = 0
    devcore: int = 100
    type: str = ""
    health: bool = False
    mode: str = ""


def cards_of(node: api.Node, notes: Notes) -> Cards | None:
    for scheme in schemes.VIRTUAL.values():
        if text := node.metadata.annotations.get(scheme.register):
            register = _read_register(text, scheme)[:MAX_SLOTS]
            if not _is_stale(register, node, scheme):
                cards = _registered_cards(register, node, scheme, notes)
                break
    else:
        cards = _counted_cards(node, notes)
    if cards is not None and not all(cards.usable):
        reading = "with unhealthy or withheld cards: those take no new pods"
        notes.untidy("node", node.metadata.name, reading)
    return cards


def _is_stale(register: list[_Registered], node: api.Node, scheme: VirtualGpus) -> bool:
    """A register outlives the plugin that wrote it. Has another one taken the cards over?"""
    if not node.allocatable.get(scheme.count):
        others = (schemes.VOLCANO.count, *schemes.PLUGIN_RESOURCES)
        return any(map(node.allocatable.get, others))
    offered = (node.allocatable | node.status.capacity)[scheme.count] // NANO
    is_card_by_card = offered == len(register) < sum(card.count for card in register)
    return scheme is schemes.HAMI and is_card_by_card


def _counted_cards(node: api.Node, notes: Notes) -> Cards | None:
    labels, installed = node.metadata.labels, node.allocatable | node.status.capacity
    resources = (schemes.OPEN_GPU_COUNT, *schemes.PLUGIN_RESOURCES)
    if not (offered := [r for r in resources if installed.get(r, 0) >= NANO]):
        return None
    # A resource that a plugin has stopped offering keeps its capacity for a while.
    resource = max(offered, key=lambda resource: node.allocatable.get(resource, 0) > 0)
    replicas = min(replicas_of(labels), installed[resource] // NANO, WHOLE_CARD)
    healthy = node.allocatable.get(resource, 0) // NANO // replicas
    count = max(healthy, installed[resource] // NANO // replicas)
    if count > MAX_SLOTS:
        notes.untidy("node", node.metadata.name, f"with over {MAX_SLOTS} GPUs: that many are used")
    product = _product(node) or "gpu"
    scheme = schemes.OPEN_GPU_SHARE if resource == schemes.OPEN_GPU_COUNT else schemes.PLUGIN
    memory = max(0, integer(labels.get("nvidia.com/gpu.memory")) or 0)
    model = labels.get(schemes.OPEN_GPU_MODEL, product)
    kind = CardType(product, scheme, resource, memory, tasks=replicas, models=(model,))
    return Cards(kind, tuple(card < healthy for card in range(min(count, MAX_SLOTS))))


def replicas_of(labels: dict[str, str]) -> int:
    """How many times a node with these labels offers each card: more than once if time-sliced."""
    return max(1, *(integer(labels.get(label)) or 1 for label in _REPLICA_LABELS))


def _registered_cards(
    cards: list[_Registered], node: api.Node, scheme: VirtualGpus, notes: Notes
) -> Cards | None:
    name, annotations = node.metadata.name, node.metadata.annotations
    if not cards:
        notes.untidy("node", name, f"with an unreadable {scheme.register}: no GPU is used")
        return None
    if any(card.mode == "mig" for card in cards):
        notes.unmodelled("node", name, "with dynamic MIG, whose cards take no new pods")
    if len({(card.devmem, card.devcore, card.count) for card in cards}) > 1:
        notes.untidy("node", name, "with unlike cards: each counts as the smallest")
    cordoned = {id.strip() for id in annotations.get("hami.io/device-cordon", "").split(",")}
    plugin_is_up = node.allocatable.get(scheme.count, 0) > 0
    usable = tuple(
        plugin_is_up and card.health and card.id not in cordoned and _is_shareable(card)
        for card in cards
    )
    sized = [card for card in cards if _is_shareable(card)] or cards
    models = tuple(sorted({card.type for card in cards}))
    kind = CardType(
        product=_product(node) or "+".join(map(_as_label, models)) or "gpu",
        scheme=scheme.name,
        resource=scheme.count,
        memory=max(1, min(card.devmem for card in sized)),
        cores=max(1, min(card.devcore for card in sized)),
        tasks=max(1, min(card.count for card in sized)),
        models=models,
    )
    return Cards(kind, usable, tuple(card.id for card in cards))


def _read_register(text: str, scheme: VirtualGpus) -> list[_Registered]:
    register = RootModel[list[_Registered]]
    try:
        if text.lstrip().startswith("["):
            return register.model_validate_json(text).root
        rows = (row.strip().split(",") for row in text.split(":") if row.strip())
        cards = [dict(zip(scheme.columns, row, strict=False)) for row in rows]
        return register.model_validate(cards).root if all("health" in c for c in cards) else []
    except ValidationError:
        return []


def _is_shareable(card: _Registered) -> bool:
    return card.count > 0 and card.devmem > 0 and card.mode not in ("mig", "remote")


def _product(node: api.Node) -> str:
    return next(filter(None, map(node.metadata.labels.get, schemes.PRODUCT_LABELS)), "")


def _as_label(model: str) -> str:
    """`NVIDIA-Tesla T4`, as a register has it, is `Tesla-T4` in the device plugin's labels."""
    return model.removeprefix("NVIDIA-").replace(" ", "-")


def name_types(types: Iterable[CardType]) -> dict[CardType, str]:
    """Name each type for its product, and for whatever sets it apart from others of that name."""
    alike = defaultdict(list)
    for kind in sorted(set(types)):
        alike[kind.product].append(kind)
    names: dict[CardType, str] = {}
    for product, kinds in alike.items():
        traits = [_traits(kind) for kind in kinds]
        uses: Counter[str] = Counter()
        for kind, own in zip(kinds, traits, strict=True):
            peers = [other for other in traits if other[0] == own[0]]
            telling = [t for t in own[1:] if any(t not in other for other in peers)]
            if len(peers) < len(kinds) and kind.scheme != schemes.PLUGIN:
                telling.insert(0, kind.scheme)
            name = "/".join([product, *telling])
            uses[name] += 1
            names[kind] = name if uses[name] == 1 else f"{name}/{uses[name]}"
    return names


def _traits(kind: CardType) -> tuple[str, ...]:
    return kind.scheme, f"{kind.memory}MiB", f"x{kind.tasks}"
