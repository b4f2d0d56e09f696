"""The GPUs of a node: how many, of what type, and which of them take no new work."""

import json
from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Annotated, NamedTuple

from pydantic import Field

from fragpack.formats.files import MIB
from fragpack.formats.kubernetes import api
from fragpack.formats.kubernetes.gpus import schemes
from fragpack.formats.kubernetes.gpus.cuts import Cut
from fragpack.formats.kubernetes.gpus.schemes import WHOLE_CARD, VirtualGpus
from fragpack.formats.kubernetes.quantity import NANO, integer
from fragpack.formats.notes import Notes
from fragpack.model.fields import MAX_AMOUNT, MAX_SLOTS

_GKE_REPLICAS = "cloud.google.com/gke-max-shared-clients-per-gpu"
_REPLICA_LABELS = ("nvidia.com/gpu.replicas", _GKE_REPLICAS, schemes.REPLICAS_LABEL)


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
    is_one_each: bool = False
    """Whether its plugin refuses a container more than one replica."""
    shared_tasks: int = 0
    """Where only some cards are shared, under a resource of their own: the replicas of each."""
    driver: str = ""
    """Under DRA."""
    scale: int = WHOLE_CARD
    """What all of its memory counts as when a part of it is turned into units."""
    geometry: str = ""
    only_profile: str = ""
    """Where a node offers instances as if they were GPUs."""
    edition: str = ""
    """What a cloud says of its memory, which tells cards of one name apart."""
    claim_units: int = 0
    """Where DRA's claims share cards: what a new one counts as."""

    @property
    def replicas(self) -> int:
        """How many pods a card takes, of the cards that are shared."""
        return self.shared_tasks or self.tasks

    @property
    def task_units(self) -> int:
        """The units of one task: `tasks` of them fit a card, and no more."""
        return max(WHOLE_CARD // self.tasks, WHOLE_CARD // (self.tasks + 1) + 1)

    @property
    def shared_units(self) -> int:
        """One of `shared_tasks`. Together they are under a card, so no whole-GPU pod fits there."""
        return (WHOLE_CARD - 1) // self.shared_tasks

    @property
    def units(self) -> int:
        """The size of a slot. Three time slices make 999, so that no sliver is left over."""
        return self.tasks * self.task_units if self.scheme == schemes.PLUGIN else WHOLE_CARD

    @property
    def divisible_memory(self) -> int:
        """The memory that shares are taken from; 0 if it is not known, or not used."""
        if self.scheme == schemes.PLUGIN:
            return self.memory - self.memory % 100  # As KAI reads the label.
        return 0 if self.scheme == schemes.OPEN_GPU_SHARE else self.memory


@dataclass(frozen=True)
class NodeCards:
    type: CardType
    usable: tuple[bool, ...]
    ids: tuple[str, ...] = ()
    memories: tuple[int, ...] = ()
    shared: int = 0
    """How many of them, at the end, are under `shared_tasks`."""
    cut: Cut | None = None

    @property
    def sizes(self) -> list[int]:
        """The units of each card."""
        kind = self.type
        if self.memories:
            return [
                kind.units if own >= kind.memory else max(0, own) * kind.scale // kind.memory
                for own in self.memories
            ]
        sizes = [kind.units] * (len(self.usable) - self.shared)
        if self.shared:
            sizes += [kind.shared_tasks * kind.shared_units] * self.shared
        return sizes


def counted_cards(node: api.V1Node, notes: Notes) -> NodeCards | None:
    """The cards of a node that only says how much it has of a resource."""
    labels = node.metadata.labels
    healthy = {name: amount // NANO for name, amount in node.allocatable.items()}
    installed = healthy | {name: amount // NANO for name, amount in node.status.capacity.items()}
    resources = (
        schemes.KOORDINATOR_RATIO,
        schemes.KOORDINATOR_CORES,
        schemes.OPEN_GPU_COUNT,
        *schemes.PLUGIN_RESOURCES,
    )
    if not (offered := [r for r in resources if installed.get(r, 0) > 0]):
        return None
    # A resource that a plugin has stopped offering keeps its capacity for a while.
    resource = max(offered, key=lambda resource: healthy.get(resource, 0) > 0)
    product = product_of(node) or unnamed_product(node)
    memory = labelled_memory(labels)
    edition = next(filter(None, map(labels.get, schemes.EDITION_LABELS)), "")
    kind = CardType(product, schemes.PLUGIN, resource, memory, edition=edition)
    kind = kind._replace(models=(labels.get(schemes.OPEN_GPU_MODEL, product),))
    shared = 0
    if resource in schemes.KOORDINATOR_RESOURCES:
        per_card = 100
        total = installed.get(schemes.KOORDINATOR_MEMORY, 0) // MIB
        memory = total * per_card // installed[resource] or memory
        kind = kind._replace(scheme=schemes.KOORDINATOR, resource=schemes.NVIDIA_GPU, memory=memory)
    elif resource == schemes.OPEN_GPU_COUNT:
        per_card, kind = 1, kind._replace(scheme=schemes.OPEN_GPU_SHARE)
    elif resource == schemes.NVIDIA_GPU and (slices := healthy.get(schemes.SHARED_GPU, 0)):
        per_card, others = 1, card_count(labels) - installed[resource]
        replicas = min(_replicas(labels, slices, others, is_shared=True), WHOLE_CARD - 1)
        shared = min(slices // replicas, MAX_SLOTS - 1)
        kind = kind._replace(shared_tasks=replicas)
    else:
        is_shared = resource == schemes.SHARED_GPU
        per_card = _replicas(labels, installed[resource], card_count(labels), is_shared=is_shared)
        kind = kind._replace(tasks=per_card)
    working = healthy.get(resource, 0) // per_card
    count = max(working, installed[resource] // per_card)
    kind = kind._replace(is_one_each=kind.replicas > 1 and _gives_one_each(labels, count))
    if count + shared > MAX_SLOTS:
        notes.untidy("node", node.metadata.name, f"with over {MAX_SLOTS} GPUs: that many are used")
    usable = [card < working for card in range(min(count, MAX_SLOTS - shared))] + [True] * shared
    return NodeCards(kind, tuple(usable), shared=shared) if usable else None


def _gives_one_each(labels: dict[str, str], cards: int) -> bool:
    if _GKE_REPLICAS in labels:
        return cards > 1 or labels.get("cloud.google.com/gke-gpu-sharing-strategy") != "mps"
    return labels.get("nvidia.com/gpu.sharing-strategy") == "mps"


def card_memory(node: api.V1Node, cards: NodeCards) -> int | None:
    """The MiB that each slot stands for, where the node leaves no doubt."""
    labels, kind = node.metadata.labels, cards.type
    labelled = labelled_memory(labels)
    if kind.only_profile or len(set(cards.memories)) > 1 or kind.resource == schemes.AMD_GPU:
        return None
    if kind.scheme == schemes.VOLCANO.name:
        memory = labelled  # Its register counts in a unit that the dump does not state.
    elif kind.scheme == schemes.HAMI.name:
        # HAMi can be set to offer more than a card has.
        memory = 0 if 0 < labelled < kind.memory else min(cards.memories)
    else:
        memory = kind.memory or labelled
    return memory if 0 < memory <= MAX_AMOUNT else None


def labelled_memory(labels: dict[str, str]) -> int:
    return max(0, integer(labels.get("nvidia.com/gpu.memory")) or 0)


def card_count(labels: dict[str, str]) -> int:
    return integer(labels.get("nvidia.com/gpu.count")) or 0


def _replicas(labels: dict[str, str], offered: int, cards: int, *, is_shared: bool) -> int:
    """The label may lag behind the plugin, so work it out from the cards where possible."""
    replicas = replicas_of(labels)
    if (is_shared or replicas > 1) and cards > 0 and offered % cards == 0:
        replicas = offered // cards
    return min(replicas, offered, WHOLE_CARD)


def replicas_of(labels: dict[str, str]) -> int:
    """How many times a node with these labels offers each card: more than once if time-sliced."""
    return max(1, *(integer(labels.get(label)) or 1 for label in _REPLICA_LABELS))


def product_of(node: api.V1Node) -> str:
    return next(filter(None, map(node.metadata.labels.get, schemes.PRODUCT_LABELS)), "")


def unnamed_product(node: api.V1Node) -> str:
    """Stands for the product where nothing names it, and keeps unlike nodes apart."""
    values = filter(None, map(node.metadata.labels.get, schemes.MACHINE_LABELS))
    return "+".join(dict.fromkeys(values)) or "gpu"


def name_types(types: Iterable[CardType]) -> dict[CardType, str]:
    """Name each type for its product, and for whatever sets it apart from others of that name."""
    alike = defaultdict(list)
    for kind in sorted(set(types)):
        alike[kind.product].append(kind)
    names: dict[CardType, str] = {}
    for product, kinds in alike.items():
        uses: Counter[str] = Counter()
        for kind in kinds:
            peers = [_traits(other) for other in kinds if other.scheme == kind.scheme]
            telling = [trait for trait in _traits(kind) if any(trait not in own for own in peers)]
            if len(peers) < len(kinds) and kind.scheme != schemes.PLUGIN:
                telling.insert(0, kind.scheme)
            name = "/".join([product, *telling])
            uses[name] += 1
            names[kind] = name if uses[name] == 1 else f"{name}/{uses[name]}"
    return names


def _traits(kind: CardType) -> tuple[str, ...]:
    return f"{kind.memory or kind.edition or 0}MiB", f"x{kind.tasks}"


class Placed(api.ApiType):
    start: Annotated[int, Field(ge=0)] = 0
    size: Annotated[int, Field(gt=0)]


class _MigProfile(api.ApiType):
    name: str
    memory: Annotated[int, api.under("memoryMB")] = 0
    core: int = 0
    slice_count: int = 0
    placements: tuple[Placed, ...] = ()


class Registered(api.ApiType):
    """A card as HAMi or Volcano lists it. The JSON form leaves out zero and false."""

    id: str
    count: int = 0
    devmem: int = 0
    devcore: int = 100
    type: str = ""
    health: bool = False
    mode: str = ""
    mig_profiles: tuple[_MigProfile, ...] = ()


def register_of(node: api.V1Node, scheme: VirtualGpus) -> list[Registered] | None:
    """The cards in the node's annotation: None if it has none in force, and empty if unreadable."""
    if not (text := node.metadata.annotations.get(scheme.register)):
        return None
    register = _read_register(text, scheme)[:MAX_SLOTS]
    return None if _is_stale(register, node, scheme) else register


def _is_stale(register: list[Registered], node: api.V1Node, scheme: VirtualGpus) -> bool:
    """A register outlives the plugin that wrote it. Has another one taken the cards over?"""
    if not node.allocatable.get(scheme.count):
        others = (schemes.VOLCANO.count, *schemes.PLUGIN_RESOURCES)
        return any(map(node.allocatable.get, others))
    offered = (node.allocatable | node.status.capacity)[scheme.count] // NANO
    is_card_by_card = offered == len(register) < sum(card.count for card in register)
    return scheme.name == schemes.HAMI.name and is_card_by_card


def registered_cards(
    cards: list[Registered], node: api.V1Node, scheme: VirtualGpus, notes: Notes
) -> NodeCards | None:
    name, annotations = node.metadata.name, node.metadata.annotations
    if not cards:
        notes.untidy("node", name, f"with an unreadable {scheme.register}: no GPU is used")
        return None
    if len({(card.devmem, card.devcore, card.count) for card in cards}) > 1:
        notes.untidy("node", name, "with unlike cards: a share is measured against the largest")
    cordoned = {id.strip() for id in annotations.get("hami.io/device-cordon", "").split(",")}
    plugin_is_up = node.allocatable.get(scheme.count, 0) > 0
    if not plugin_is_up and scheme.name == schemes.HAMI.name:
        tasks = NANO * sum(card.count for card in cards)
        for other in (r for r, n in node.allocatable.items() if n == tasks and "/" in r):
            hint = f"to use them, import with --hami-resource {other}"
            notes.untidy("node", name, f"whose HAMi cards seem to have another name: {hint}")
    usable = tuple(
        plugin_is_up and card.health and card.id not in cordoned and _is_shareable(card)
        for card in cards
    )
    sized = [card for card in cards if _is_shareable(card) and card.mode != "mig"] or cards
    models = tuple(sorted({card.type for card in cards}))
    kind = CardType(
        product=product_of(node) or "+".join(map(_as_label, models)) or unnamed_product(node),
        scheme=scheme.name,
        resource=scheme.count,
        memory=max(1, max(card.devmem for card in sized)),
        cores=max(1, min(card.devcore for card in sized)),
        tasks=max(1, min(card.count for card in sized)),
        models=models,
    )
    return NodeCards(
        kind, usable, tuple(card.id for card in cards), tuple(card.devmem for card in cards)
    )


def _read_register(text: str, scheme: VirtualGpus) -> list[Registered]:
    if not text.lstrip().startswith("["):
        rows = (row.strip().split(",") for row in text.split(":") if row.strip())
        cards = [dict(zip(scheme.columns, row, strict=False)) for row in rows]
        if not all("health" in card for card in cards):
            return []
        text = json.dumps(cards)
    return api.from_json(list[Registered], text) or []


def _is_shareable(card: Registered) -> bool:
    return card.count > 0 and card.devmem > 0 and card.mode != "remote"


def _as_label(model: str) -> str:
    """`NVIDIA-Tesla T4`, as a register has it, is `Tesla-T4` in the device plugin's labels."""
    return model.removeprefix("NVIDIA-").replace(" ", "-")
