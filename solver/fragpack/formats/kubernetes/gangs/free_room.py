"""A rough view of where waiting pods have room now, for choices that a plan cannot make."""

from collections import Counter
from collections.abc import Collection
from functools import cache, cached_property

from fragpack.formats.kubernetes.drafts import Draft
from fragpack.formats.kubernetes.dump import Dump
from fragpack.formats.kubernetes.gpus.inventory import Inventory
from fragpack.formats.kubernetes.machines import machine_fields
from fragpack.formats.notes import Notes

_CARDS = "idle cards"


class FreeRoom:
    """It looks at a node only when it is asked about it."""

    def __init__(self, dump: Dump, inventory: Inventory, counted: Collection[str]) -> None:
        self._nodes, self._inventory, self._counted = dump.nodes, inventory, counted
        self._free = cache(self._find_free)

    def has_room(self, node: str, *pods: Draft) -> bool:
        needs = sum(map(self._needs, pods), Counter[str]())
        return all(self._serves(node, pod) for pod in pods) and needs <= +self._free(node)

    def take(self, node: str, pod: Draft) -> None:
        self._free(node).subtract(self._needs(pod))

    def _serves(self, node: str, pod: Draft) -> bool:
        if pod.ways:
            return any(node in way.nodes for way in pod.ways)
        cards = self._inventory.cards.get(node)
        return not pod.gpus or bool(cards and pod.gpus.units_on(cards.type))

    def _needs(self, pod: Draft) -> Counter[str]:
        counted = {name: n for name, n in pod.request.items() if name in self._counted}
        cards = pod.gpus.cards if pod.gpus and not pod.host else 0
        return Counter(counted | (pod.devices or {}) | {"pods": 1, _CARDS: cards})

    @cached_property
    def _nominated(self) -> set[str]:
        return {draft.pod.nominated_node for draft in self._inventory.hosted[""]}

    def _find_free(self, node: str) -> Counter[str]:
        hosted = self._inventory.hosted[node]
        occupancy = self._inventory.occupancy(node, hosted)
        # What is untidy about the node is told when it is written.
        machine = machine_fields(self._nodes[node], hosted, (), occupancy, self._counted, Notes())
        if not machine.schedulable or node in self._nominated:
            return Counter()
        free = Counter(machine.resources)
        free.update({"cpu": machine.cpu_units, "memory": machine.memory_units})
        free[_CARDS] = occupancy.idle_cards
        for draft in hosted:
            free.subtract(self._needs(draft))
        return free
