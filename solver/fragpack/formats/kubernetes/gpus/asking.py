"""What a pod asks of GPUs, in the words of each scheme."""

import math
from collections.abc import Iterable, Sequence
from contextlib import suppress
from fractions import Fraction

from fragpack.formats.builder import divide_up
from fragpack.formats.files import MIB
from fragpack.formats.kubernetes import api
from fragpack.formats.kubernetes.gpus import schemes
from fragpack.formats.kubernetes.gpus.schemes import VirtualGpus
from fragpack.formats.kubernetes.gpus.shares import MILLION, WHOLE, CardShare, GpuRequest, largest
from fragpack.formats.kubernetes.quantity import NANO, parse_quantity
from fragpack.formats.kubernetes.requests import Amounts, container_request
from fragpack.formats.notes import Notes

_MODEL_WISHES = ("nvidia.com/use-gputype", "nvidia.com/nouse-gputype")
_KAI_BYTES = (".gpu-memory.request", ".gpu-memory.limit")


def gpu_request(
    pod: api.Pod, amounts: Amounts, virtual: Sequence[VirtualGpus], notes: Notes
) -> GpuRequest | None:
    """The pod's request under the scheme that it uses, if it asks for a GPU."""
    if pod.metadata.annotations.get(schemes.OPEN_GPU_COUNT, "0") != "0":
        return _open_gpu_share_request(pod, notes)
    if schemes.GPU_RESOURCES.isdisjoint(amounts) and virtual[0].count not in amounts:
        # KAI's shares are annotations. Most pods have none, which is quick to see.
        return _kai_request(pod, notes) if "gpu-" in "".join(pod.metadata.annotations) else None
    if not amounts.keys().isdisjoint(schemes.KOORDINATOR_RESOURCES):
        return _koordinator_request(amounts)
    for scheme in virtual:
        sizes = (scheme.memory, scheme.memory_percentage, scheme.cores)
        is_own = scheme.count in amounts and scheme.count not in schemes.PLUGIN_RESOURCES
        if is_own or any(name in amounts for name in sizes):
            return virtual_request(pod, scheme)
    for resource in (*schemes.PLUGIN_RESOURCES, schemes.OPEN_GPU_COUNT):
        if resource in amounts:
            most_each = _most_each(pod, resource, amounts[resource])
            request = GpuRequest(schemes.PLUGIN, resource, amounts[resource], most_each=most_each)
            return _with_models(request, pod)
    return None


def _most_each(pod: api.Pod, resource: str, total: int) -> int:
    if total == 1 or not (pod.spec.init_containers or pod.spec.containers[1:]):
        return total
    containers = (*pod.spec.init_containers, *pod.spec.containers)
    return max((container_request(c).get(resource, 0) // NANO for c in containers), default=total)


def virtual_request(pod: api.Pod, scheme: VirtualGpus) -> GpuRequest | None:
    names = (scheme.count, scheme.memory, scheme.memory_percentage, scheme.cores)
    lasting: list[tuple[int, CardShare]] = []
    starting: list[tuple[int, CardShare]] = []
    for container in (*pod.spec.init_containers, *pod.spec.containers):
        request = container_request(container)
        count, memory, percentage, cores = (divide_up(request.get(n, 0), NANO) for n in names)
        if scheme.count not in request and (memory or percentage or cores):
            count = 1  # A size without a count is a size on one card.
        if percentage and scheme.name == schemes.VOLCANO.name:
            memory = 0  # Given both, HAMi uses the amount, and Volcano the percentage.
        if count:
            share = CardShare.of(memory, percentage, cores)
            if wants_idle_cards(pod):
                share = share._replace(millionths=MILLION)
            (lasting if lasts(container, pod) else starting).append((count, share))
    if not (lasting or starting):
        return None
    most = max(count for count, _ in (*lasting, *starting))
    first = largest([share for _, share in starting]) if starting else None
    shares = tuple(share for _, share in lasting) or (first or WHOLE,)
    apart = max(most, sum(count for count, _ in lasting))
    asked = GpuRequest(scheme.name, scheme.count, most, shares, starting=first, cards_apart=apart)
    return _with_models(asked, pod)


def unread_shares(pod: api.Pod, request: GpuRequest) -> tuple[str, ...]:
    """The forms of a share that its scheduler would not hand out as they are asked for."""
    if request.scheme == schemes.VOLCANO.name and any(
        request.resource in container_request(each) for each in pod.spec.init_containers
    ):
        return ("a Volcano vGPU in an init container",)
    if request.scheme == schemes.KAI:
        keys = (key for key in pod.metadata.annotations if key.endswith(_KAI_BYTES))
        if len({key.rpartition(".")[0] for key in keys}) > 1:
            return ("KAI shares in several containers",)
    return ()


def lasts(container: api.Container, pod: api.Pod) -> bool:
    """Whether it runs as long as the pod does, unlike an ordinary init container."""
    return container.restart_policy == "Always" or any(container is c for c in pod.spec.containers)


def wants_idle_cards(pod: api.Pod) -> bool:
    return "mutex" in pod.metadata.annotations.get(schemes.HAMI_POLICY, "")


def _koordinator_request(request: Amounts) -> GpuRequest:
    """Koordinator adds up the containers. Its percentages are of one card: 200 is two."""
    of_both = request.get(schemes.KOORDINATOR_GPU, 0) + 100 * request.get(schemes.NVIDIA_GPU, 0)
    cores = request.get(schemes.KOORDINATOR_CORES, of_both)
    ratio = request.get(schemes.KOORDINATOR_RATIO, of_both)
    memory = request.get(schemes.KOORDINATOR_MEMORY, 0)
    count = request.get(schemes.KOORDINATOR_CARDS) or max(1, divide_up(max(cores, ratio), 100))
    share = CardShare(
        memory=divide_up(memory, count * MIB),
        millionths=ratio // count * MILLION // 100,
        cores=cores // count,
    )
    return GpuRequest(
        schemes.KOORDINATOR, schemes.NVIDIA_GPU, count, (share if any(share) else WHOLE,)
    )


def _with_models(request: GpuRequest, pod: api.Pod) -> GpuRequest:
    """HAMi and Volcano take parts of model names, in any case."""
    if pod.metadata.annotations.keys().isdisjoint(_MODEL_WISHES):
        return request
    wanted, unwanted = (
        _names(pod.metadata.annotations.get(key, "").upper().split(",")) for key in _MODEL_WISHES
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
        share = CardShare(millionths=math.ceil((number or 1) * MILLION))
    else:
        share = CardShare(memory=math.ceil(number / MIB if key in in_bytes else number))
    count = math.ceil(_number(pod, "gpu-fraction-num-devices", notes) or 1)
    return GpuRequest(schemes.KAI, schemes.NVIDIA_GPU, count, (share,))


def _open_gpu_share_request(pod: api.Pod, notes: Notes) -> GpuRequest:
    count = _number(pod, schemes.OPEN_GPU_COUNT, notes) or 1
    thousandths = _number(pod, schemes.OPEN_GPU_MILLI, notes) or 1000
    share = CardShare(millionths=math.ceil(thousandths * 1000))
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
