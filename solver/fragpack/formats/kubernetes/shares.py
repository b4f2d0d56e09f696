"""What a pod asks of GPUs, and the share of a card that this is on each type of card."""

import math
from collections.abc import Iterable
from contextlib import suppress
from fractions import Fraction
from typing import NamedTuple

from fragpack.formats.kubernetes import api, schemes
from fragpack.formats.kubernetes.cards import CardType
from fragpack.formats.kubernetes.notes import Notes
from fragpack.formats.kubernetes.quantity import NANO, parse_quantity
from fragpack.formats.kubernetes.requests import Amounts, container_request
from fragpack.formats.kubernetes.schemes import WHOLE_CARD, VirtualGpus

_KAI_BYTES = (".gpu-memory.request", ".gpu-memory.limit")


class Share(NamedTuple):
    """A part of one card."""

    memory: int = 0
    thousandths: int = 0
    cores: int = 0

    @classmethod
    def of(cls, memory: int, percentage: int, cores: int) -> "Share":
        """Under HAMi and Volcano, all the cores or no stated memory is the whole card."""
        if cores >= 100 or not (memory or percentage):
            return cls(memory, WHOLE_CARD, min(cores, 100))
        return cls(memory, 0 if memory else 10 * percentage, cores)

    def units_on(self, kind: CardType, tasks: int = 1) -> int:
        """The largest of its parts of the memory, cores and task slots, so none is overfilled."""
        parts = [self.thousandths, _part(self.memory, kind.memory) if self.memory else 0]
        if kind.scheme in schemes.VIRTUAL:
            parts += [_part(self.cores, kind.cores), tasks * kind.task_units]
        return max(parts)


def _part(amount: int, whole: int) -> int:
    return -(-amount * WHOLE_CARD // whole)


class GpuRequest(NamedTuple):
    scheme: str
    resource: str
    cards: int
    shares: tuple[Share, ...] = (Share(thousandths=WHOLE_CARD),)
    """One for each container that asks; every card is given the largest."""
    models: tuple[str, ...] = ()
    not_models: tuple[str, ...] = ()

    def units_on(self, kind: CardType) -> int:
        """The units taken from each card of that type, or 0 if it cannot serve the request."""
        if kind.resource != self.resource or not self._is_served_by(kind):
            return 0
        if self.scheme == kind.scheme == schemes.PLUGIN:
            return kind.task_units
        return max(share.units_on(kind) for share in self.shares)

    def _is_served_by(self, kind: CardType) -> bool:
        if self.scheme == schemes.KAI:
            is_whole = kind.tasks == 1 and "-MIG-" not in kind.product
            is_measurable = kind.memory > 0 or not self.shares[0].memory
            return kind.scheme == schemes.PLUGIN and is_whole and is_measurable
        if kind.scheme == schemes.OPEN_GPU_SHARE:
            return not self.models or kind.models[0] in self.models
        if kind.scheme in schemes.VIRTUAL:
            return all(self._accepts(model.upper()) for model in kind.models)
        return self.scheme == schemes.PLUGIN

    def _accepts(self, model: str) -> bool:
        is_wanted = not self.models or any(part in model for part in self.models)
        return is_wanted and not any(part in model for part in self.not_models)


def gpu_request(pod: api.Pod, amounts: Amounts, notes: Notes) -> GpuRequest | None:
    """The pod's request under the scheme that it uses, if it asks for a GPU."""
    if pod.metadata.annotations.get(schemes.OPEN_GPU_COUNT, "0") != "0":
        return _open_gpu_share_request(pod, notes)
    if schemes.GPU_RESOURCES.isdisjoint(amounts):
        return _kai_request(pod, notes)
    for scheme in schemes.VIRTUAL.values():
        sizes = (scheme.memory, scheme.memory_percentage, scheme.cores)
        is_own = scheme.count in amounts and scheme.count not in schemes.PLUGIN_RESOURCES
        if is_own or any(name in amounts for name in sizes):
            return _virtual_request(pod, amounts, scheme)
    for resource in (*schemes.PLUGIN_RESOURCES, schemes.OPEN_GPU_COUNT):
        if resource in amounts:
            return _with_models(GpuRequest(schemes.PLUGIN, resource, amounts[resource]), pod)
    return None


def _virtual_request(pod: api.Pod, amounts: Amounts, scheme: VirtualGpus) -> GpuRequest | None:
    names = (scheme.count, scheme.memory, scheme.memory_percentage, scheme.cores)
    shares, unstated = [], 0
    for container in (*pod.spec.init_containers, *pod.spec.containers):
        request = container_request(container)
        count, memory, percentage, cores = (-(-request.get(name, 0) // NANO) for name in names)
        if scheme.count not in request and (memory or percentage or cores):
            # A size without a count is a size on one card.
            count, unstated = 1, unstated + 1
        if count:
            shares.append(Share.of(memory, percentage, cores))
    count = amounts.get(scheme.count, 0) + unstated
    request_of_pod = GpuRequest(scheme.name, scheme.count, count, tuple(shares))
    return _with_models(request_of_pod, pod) if shares else None


def _with_models(request: GpuRequest, pod: api.Pod) -> GpuRequest:
    """HAMi and Volcano take parts of model names, in any case."""
    wanted, unwanted = (
        _names(pod.metadata.annotations.get(key, "").upper().split(","))
        for key in ("nvidia.com/use-gputype", "nvidia.com/nouse-gputype")
    )
    return request._replace(models=wanted, not_models=unwanted)


def _kai_request(pod: api.Pod, notes: Notes) -> GpuRequest | None:
    """From the first of KAI's annotations that the pod has, in KAI's order."""
    annotations = pod.metadata.annotations
    in_bytes = sorted((key for key in annotations if key.endswith(_KAI_BYTES)), reverse=True)
    key = next(filter(annotations.get, (*in_bytes, "gpu-fraction", "gpu-memory")), None)
    if key is None:
        return None
    number = _number(pod, key, notes)
    if number is None or key == "gpu-fraction":
        share = Share(thousandths=math.ceil((number or 1) * WHOLE_CARD))
    else:
        share = Share(memory=math.ceil(number / 2**20 if key in in_bytes else number))
    count = math.ceil(_number(pod, "gpu-fraction-num-devices", notes) or 1)
    return GpuRequest(schemes.KAI, schemes.NVIDIA_GPU, count, (share,))


def _open_gpu_share_request(pod: api.Pod, notes: Notes) -> GpuRequest:
    count = _number(pod, schemes.OPEN_GPU_COUNT, notes) or 1
    share = Share(thousandths=math.ceil(_number(pod, schemes.OPEN_GPU_MILLI, notes) or WHOLE_CARD))
    models = _names(pod.metadata.annotations.get(schemes.OPEN_GPU_MODEL, "").split("|"))
    return GpuRequest(
        schemes.OPEN_GPU_SHARE, schemes.OPEN_GPU_COUNT, math.ceil(count), (share,), models
    )


def _number(pod: api.Pod, annotation: str, notes: Notes) -> Fraction | None:
    """The positive number in an annotation. Kubernetes itself accepts any text there."""
    if (text := pod.metadata.annotations.get(annotation)) is None:
        return None
    with suppress(ValueError):
        if 0 < (number := parse_quantity(text)) < 2**40:
            return number
    notes.untidy("pod", pod.id, f"with an unreadable {annotation}: one whole card is assumed")
    return None


def _names(parts: Iterable[str]) -> tuple[str, ...]:
    return tuple(filter(None, map(str.strip, parts)))
