"""Ceilings on Kubernetes resources, as quotas in an instance's units."""

from collections.abc import Collection, Iterable, Mapping

from fragpack.formats.kubernetes.drafts import Draft, Fields
from fragpack.formats.kubernetes.gpus import schemes
from fragpack.formats.kubernetes.gpus.cards import CardType
from fragpack.formats.kubernetes.quantity import NANO, capacity_units
from fragpack.model.fields import MAX_AMOUNT

ANY_GPU = "gpu"
"""Stands for cards and shares of cards, however they are asked for."""
_CAPS = {"cpu": "cpu_units", "memory": "memory_units"}


class Ceilings:
    def __init__(self, type_names: Mapping[CardType, str]) -> None:
        self.quotas: dict[str, Fields] = {}
        self._type_names = type_names

    def add(
        self,
        name: str,
        resource: str,
        most: int,
        pods: Iterable[Draft],
        gpu_types: Collection[str] = (),
    ) -> None:
        """Cap what the pods hold of a resource, in billionths, on those types of GPU or all."""
        members = [draft for draft in pods if asked(draft, resource)]
        if not members:
            return
        limit = capacity_units(resource, max(0, most))
        could_pass = sum(asked(draft, resource) for draft in members) > limit
        if resource in _CAPS:
            cap = {_CAPS[resource]: limit}
        elif resource == ANY_GPU:
            cap = {"gpu_units": most * schemes.WHOLE_CARD // NANO}
        elif all(_counts_cards(draft, resource) for draft in members):
            # A share counts as one GPU too. Where shares differ, the smallest keeps the cap safe.
            units = self._units(members, gpu_types) or [schemes.WHOLE_CARD]
            cap = {"gpu_units": limit * (min(units) if could_pass else max(units))}
        else:
            if could_pass:
                for draft in (draft for draft in members if not draft.host):
                    draft.unmodelled += (f"a ceiling on {resource} that could be passed",)
            return
        id = f"{name}:{resource}"
        self.quotas[id] = {"id": id} | {key: min(n, MAX_AMOUNT) for key, n in cap.items()}
        if gpu_types:
            self.quotas[id]["gpu_type"] = sorted(gpu_types)
        for draft in members:
            draft.quotas += (id,)

    def _units(self, members: list[Draft], gpu_types: Collection[str]) -> list[int]:
        """What one of their GPUs is, on each type that one of them could get."""
        kinds = [k for k, name in self._type_names.items() if not gpu_types or name in gpu_types]
        wishes = {(draft.gpus, _product_of(draft)) for draft in members if draft.gpus}
        return [
            units
            for request, product in wishes
            for kind in kinds
            if product in ("", kind.product) and (units := request.units_on(kind))
        ]


def _product_of(draft: Draft) -> str:
    """The product that the pod selects by the label that names types of GPU."""
    return draft.pod.spec.node_selector.get(schemes.PRODUCT_LABELS[0], "")


def asked(draft: Draft, resource: str) -> int:
    if resource == "pods":
        return 1
    if resource == ANY_GPU:
        return draft.gpus.cards if draft.gpus else 0
    return draft.request.get(resource, 0)


def _counts_cards(draft: Draft, resource: str) -> bool:
    if draft.gpus is None:
        # A running pod that shares another's claim holds no cards of its own.
        return resource.endswith(schemes.CLASS_SUFFIX) and bool(draft.host)
    return draft.gpus.resource == resource or resource.endswith(schemes.CLASS_SUFFIX)
