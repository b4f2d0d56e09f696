"""What a scheduler wrote on a pod about the cards that it gave it."""

from collections import Counter, defaultdict

from fragpack.formats.kubernetes import api
from fragpack.formats.kubernetes.gpus import schemes
from fragpack.formats.kubernetes.gpus.asking import lasts, wants_idle_cards
from fragpack.formats.kubernetes.gpus.cards import Cards
from fragpack.formats.kubernetes.gpus.shares import ALL, WHOLE, GpuRequest, Record, Share
from fragpack.formats.kubernetes.quantity import NANO, integer
from fragpack.formats.notes import Notes


class _KoordinatorCard(api.Part):
    minor: int
    resources: api.Quantities


class _KoordinatorAllocation(api.Part):
    gpu: tuple[_KoordinatorCard, ...] = ()


def record_of(pod: api.Pod, request: GpuRequest, cards: Cards, notes: Notes) -> Record | None:
    scheme, annotations = cards.type.scheme, pod.metadata.annotations
    if virtual := schemes.VIRTUAL.get(scheme):
        record = _assigned(annotations.get(virtual.assignment, ""), pod, cards)
    elif scheme == schemes.OPEN_GPU_SHARE:
        record = _indexed(annotations.get(schemes.OPEN_GPU_INDEX, ""), request, cards)
    elif scheme == schemes.KOORDINATOR:
        record = _allocated(annotations.get(schemes.KOORDINATOR_ASSIGNMENT, ""), cards)
        if request.scheme == schemes.PLUGIN:
            return record  # Another scheduler may have placed it.
    else:
        return None
    if not record:
        notes.untidy("running pod", pod.id, "on no known card: the emptiest is assumed")
    return record


def _assigned(text: str, pod: api.Pod, cards: Cards) -> Record:
    """A card's use is the larger of any init container's and the sum of those that last."""
    parts = text.removesuffix(";").split(";")
    containers = (*pod.spec.init_containers, *pod.spec.containers)
    # Older releases list no init containers.
    passing = {
        n for n, c in enumerate(containers) if len(parts) == len(containers) and not lasts(c, pod)
    }
    uses: dict[int, dict[int, list[tuple[int, int]]]] = defaultdict(lambda: defaultdict(list))
    for number, part in enumerate(parts):
        for entry in filter(None, part.split(":")):
            id, _, memory, cores, *_ = *entry.split(","), "", "", ""
            # A MIG slice is written as its card's id and a position in brackets.
            id, mib, percent = id.partition("[")[0], integer(memory), integer(cores)
            if id in cards.ids and mib is not None and percent is not None:
                phase = number if number in passing else -1
                uses[cards.ids.index(id)][phase].append((max(0, mib), max(0, percent)))
            elif id:
                return {}
    record = {}
    for card, phases in uses.items():
        most_memory = max(sum(mib for mib, _ in tasks) for tasks in phases.values())
        most_cores = max(sum(percent for _, percent in tasks) for tasks in phases.values())
        share = WHOLE if wants_idle_cards(pod) else Share.of(most_memory, 0, most_cores)
        record[card] = share, max(map(len, phases.values()))
    return record


def _indexed(text: str, request: GpuRequest, cards: Cards) -> Record:
    index_of = {str(card): card for card in range(len(cards.usable))}
    listed = Counter(text.split("-"))
    if not listed.keys() <= index_of.keys():
        return {}
    part = request.shares[0].millionths or ALL
    return {index_of[name]: (Share(millionths=times * part), 1) for name, times in listed.items()}


def _allocated(text: str, cards: Cards) -> Record:
    if (allocation := api.from_json(_KoordinatorAllocation, text)) is None:
        return {}
    record = {}
    for card in allocation.gpu:
        if not 0 <= card.minor < len(cards.usable):
            return {}
        # Older releases name the same resources kubernetes.io/gpu-core and so on.
        held = {name.split("/")[-1]: amount // NANO for name, amount in card.resources.items()}
        memory = held.get("gpu-memory", 0) // 2**20 if cards.type.memory else 0
        share = Share(memory, held.get("gpu-memory-ratio", 0) * ALL // 100, held.get("gpu-core", 0))
        record[card.minor] = share if any(share) else WHOLE, 1
    return record
