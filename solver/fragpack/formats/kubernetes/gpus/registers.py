"""The cards that HAMi and Volcano list in an annotation of their node."""

import json

from fragpack.formats.kubernetes import api
from fragpack.formats.kubernetes.gpus import schemes
from fragpack.formats.kubernetes.gpus.cards import Cards, CardType, product_of
from fragpack.formats.kubernetes.gpus.schemes import VirtualGpus
from fragpack.formats.kubernetes.quantity import NANO
from fragpack.formats.notes import Notes
from fragpack.model.fields import MAX_SLOTS


class _Registered(api.Part):
    """A card as HAMi or Volcano lists it. The JSON form leaves out zero and false."""

    id: str
    count: int = 0
    devmem: int = 0
    devcore: int = 100
    type: str = ""
    health: bool = False
    mode: str = ""


def register_of(node: api.Node, scheme: VirtualGpus) -> list[_Registered] | None:
    """The register, if the node has one that is in force. It is empty if it is unreadable."""
    if not (text := node.metadata.annotations.get(scheme.register)):
        return None
    register = _read_register(text, scheme)[:MAX_SLOTS]
    return None if _is_stale(register, node, scheme) else register


def _is_stale(register: list[_Registered], node: api.Node, scheme: VirtualGpus) -> bool:
    """A register outlives the plugin that wrote it. Has another one taken the cards over?"""
    if not node.allocatable.get(scheme.count):
        others = (schemes.VOLCANO.count, *schemes.PLUGIN_RESOURCES)
        return any(map(node.allocatable.get, others))
    offered = (node.allocatable | node.status.capacity)[scheme.count] // NANO
    is_card_by_card = offered == len(register) < sum(card.count for card in register)
    return scheme.name == schemes.HAMI.name and is_card_by_card


def registered_cards(
    cards: list[_Registered], node: api.Node, scheme: VirtualGpus, notes: Notes
) -> Cards | None:
    name, annotations = node.metadata.name, node.metadata.annotations
    if not cards:
        notes.untidy("node", name, f"with an unreadable {scheme.register}: no GPU is used")
        return None
    if any(card.mode == "mig" for card in cards):
        notes.unmodelled("node", name, "with dynamic MIG, whose cards take no new pods")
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
    sized = [card for card in cards if _is_shareable(card)] or cards
    models = tuple(sorted({card.type for card in cards}))
    kind = CardType(
        product=product_of(node) or "+".join(map(_as_label, models)) or "gpu",
        scheme=scheme.name,
        resource=scheme.count,
        memory=max(1, max(card.devmem for card in sized)),
        cores=max(1, min(card.devcore for card in sized)),
        tasks=max(1, min(card.count for card in sized)),
        models=models,
    )
    return Cards(
        kind, usable, tuple(card.id for card in cards), tuple(card.devmem for card in cards)
    )


def _read_register(text: str, scheme: VirtualGpus) -> list[_Registered]:
    if not text.lstrip().startswith("["):
        rows = (row.strip().split(",") for row in text.split(":") if row.strip())
        cards = [dict(zip(scheme.columns, row, strict=False)) for row in rows]
        if not all("health" in card for card in cards):
            return []
        text = json.dumps(cards)
    return api.from_json(list[_Registered], text) or []


def _is_shareable(card: _Registered) -> bool:
    return card.count > 0 and card.devmem > 0 and card.mode not in ("mig", "remote")


def _as_label(model: str) -> str:
    """`NVIDIA-Tesla T4`, as a register has it, is `Tesla-T4` in the device plugin's labels."""
    return model.removeprefix("NVIDIA-").replace(" ", "-")
