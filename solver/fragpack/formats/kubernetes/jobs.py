"""Pods as jobs."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache, partial
from typing import Any

from fragpack.formats.kubernetes import api, restrictions, schemes
from fragpack.formats.kubernetes.cards import Cards, CardType, name_types
from fragpack.formats.kubernetes.dump import Dump
from fragpack.formats.kubernetes.eligibility import Selector, Selectors, Taints
from fragpack.formats.kubernetes.groups import ANTI_AFFINITY, Groups
from fragpack.formats.kubernetes.holdings import Occupancy
from fragpack.formats.kubernetes.notes import Notes
from fragpack.formats.kubernetes.requests import Amounts, pod_request
from fragpack.formats.kubernetes.shares import GpuRequest, gpu_request

Fields = dict[str, Any]


@dataclass(slots=True)
class Needs:
    """A pod and what it asks for."""

    pod: api.Pod
    amounts: Amounts
    """Everything but GPUs, with the one pod that it is."""
    gpus: GpuRequest | None

    @classmethod
    def of(cls, pod: api.Pod, notes: Notes) -> "Needs":
        request = pod_request(pod)
        amounts = {name: n for name, n in request.items() if name not in schemes.GPU_RESOURCES}
        return cls(pod, amounts | {"pods": 1}, gpu_request(pod, request, notes))


class JobWriter:
    """Writes the fields of jobs, in the terms of one cluster's labels, taints and GPU types."""

    def __init__(
        self, dump: Dump, pods: Mapping[str, api.Pod], cards: Mapping[str, Cards], notes: Notes
    ) -> None:
        self.selectors = Selectors(dump.nodes)
        self.groups = Groups(pods, dump, notes)
        self.type_names = name_types(own.type for own in cards.values())
        self._taints = Taints(dump.nodes.values())
        self._volumes = restrictions.Volumes(dump, pods.values())
        self._cards, self._notes = cards, notes
        self._types_labelled: dict[tuple[str, str | None], set[str]] = defaultdict(set)
        for node, own in cards.items():
            for label in schemes.PRODUCT_LABELS:
                value = dump.nodes[node].metadata.labels.get(label)
                self._types_labelled[label, value].add(self.type_names[own.type])
        self._units_by_type = cache(partial(_units_by_type, self.type_names))

    def pending(self, needs: Needs) -> Fields:
        pod = needs.pod
        for rule in self._unstated_rules(needs):
            self._notes.unmodelled("pending pod", pod.id, f"with {rule}")
        job = self._basics(needs) | self._eligibility(pod)
        if pod.id in self.groups.incomplete:
            job["selector"]["fragpack/gang-complete"] = ["true"]
        if needs.gpus is None:
            return job
        if not (units := self._units_by_type(needs.gpus)):
            self._notes.untidy(
                "pending pod", pod.id, "asking for GPUs in a way that no node offers"
            )
            wanted = f"{needs.gpus.resource} ({needs.gpus.scheme})"
            return job | _gpu_fields(needs.gpus.cards, {wanted: schemes.WHOLE_CARD})
        return job | self._gpu_demand(needs.gpus.cards, units, job["selector"])

    def running(self, needs: Needs, occupancy: Occupancy) -> Fields:
        pod = needs.pod
        job: Fields = self._basics(needs) | {"machine": pod.spec.node_name}
        is_pinned = pod.id in occupancy.pinned or restrictions.cannot_move(pod)
        rules = [] if is_pinned else self._unstated_rules(needs)
        for rule in rules:
            self._notes.untidy("running pod", pod.id, f"kept in place because of {rule}")
        if ANTI_AFFINITY in self.groups.unstated.get(pod.id, ()):
            self._notes.unmodelled("running pod", pod.id, "whose anti-affinity keeps others away")
        job |= {"movable": False} if is_pinned or rules else self._eligibility(pod)
        if needs.gpus is None or not (holding := occupancy.holdings.get(pod.id)):
            return job
        own_type, held = (
            self.type_names[self._cards[pod.spec.node_name].type],
            max(holding.values()),
        )
        units = self._units_by_type(needs.gpus)
        if units.get(own_type) != held or len(holding) != needs.gpus.cards:
            # It got something else than it seems to ask for, so other types cannot be worked out.
            units = {own_type: held}
        exact = {key: [value] for key, value in pod.spec.node_selector.items()}
        selector: Selector = job.get("selector", exact)
        demand = self._gpu_demand(len(holding), units, selector, own_type)
        return job | demand | {"slots": sorted(holding)}

    def _basics(self, needs: Needs) -> Fields:
        resources = dict(sorted(needs.amounts.items()))
        job = {
            "id": needs.pod.id,
            "cpu_units": resources.pop("cpu", 0),
            "memory_units": resources.pop("memory", 0),
            "resources": resources,
        }
        group = self.groups.group_of.get(needs.pod.id)
        return job | {"group": group} if group else job

    def _eligibility(self, pod: api.Pod) -> Fields:
        exact = pod.spec.node_selector
        if restrictions.is_placed_by_plan(pod):
            exact = {key: value for key, value in exact.items() if key != api.HOSTNAME}
        rules = filter(None, (pod.spec.node_affinity, *self._volumes.node_rules(pod)))
        return {
            "selector": self.selectors.restate(exact, rules),
            "tolerations": self._taints.tolerated(pod.spec.tolerations),
        }

    def _unstated_rules(self, needs: Needs) -> list[str]:
        pod = needs.pod
        rules = [
            *restrictions.unstated_rules(pod, needs.amounts),
            *self._volumes.unstated_rules(pod),
            *self.groups.unstated.get(pod.id, ()),
        ]
        if needs.gpus and len(needs.gpus.shares) > 1:
            rules.append("GPU shares in several containers, which count as equal shares of cards")
        return rules

    def _gpu_demand(
        self, count: int, units: dict[str, int], selector: Selector, own_type: str | None = None
    ) -> Fields:
        # The fragmentation estimate knows GPU types but not selectors, so it must be told.
        for label in filter(selector.__contains__, schemes.PRODUCT_LABELS):
            names = {own_type}.union(*(self._types_labelled[label, v] for v in selector[label]))
            units = {name: amount for name, amount in units.items() if name in names} or units
        fields = _gpu_fields(count, units)
        if len(units) == len(self.type_names):
            fields.pop("gpu_type", None)
        return fields


def _units_by_type(type_names: dict[CardType, str], request: GpuRequest) -> dict[str, int]:
    return {name: units for kind, name in type_names.items() if (units := request.units_on(kind))}


def _gpu_fields(count: int, units: dict[str, int]) -> Fields:
    if len(amounts := set(units.values())) > 1:
        return {"gpu_count": count, "gpu_units": units}
    return {"gpu_count": count, "gpu_units": amounts.pop(), "gpu_type": list(units)}
