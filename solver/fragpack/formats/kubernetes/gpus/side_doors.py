"""The ways in which a pod gets at a GPU without asking for one."""

import re
from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

from fragpack.formats.kubernetes import api
from fragpack.formats.kubernetes.gpus import schemes

_CDI = "cdi.k8s.io/"
_ASSIGNMENTS = tuple(scheme.assignment for scheme in schemes.VIRTUAL.values())
_SHARING_MARK = re.compile(
    r"""tensor-fusion\.ai/(gpu-ids|gpu-indices|(vram|tflops|compute-percent)-(request|limit))
    | (sharedgpu|kubeshare)/gpu_.* | run\.ai/gpu-.* | runai-gpu-group(/.*)?
    | alibabacloud\.com/gpu-index""",
    re.VERBOSE,
)
_CARD_FILE = re.compile(r"/dev/(nvidia[0-9]+|kfd)")
# The GPU Operator's own pods are those of DaemonSets, and validators that its ClusterPolicy owns.
_AGENT_OWNERS = ("DaemonSet", "Node", "ClusterPolicy")


class SideDoor(NamedTuple):
    what: str
    key: str
    """With which the user can declare it harmless."""
    cards: tuple[str, ...] = ("",)
    """As the pod names them."""


def side_doors(pod: api.Pod, harmless: tuple[str, ...]) -> list[SideDoor]:
    if not (doors := list(_doors(pod))):
        return doors
    # An agent of the node sees all of its cards in order to watch them, and uses none.
    is_agent = pod.owner is not None and pod.owner.kind in _AGENT_OWNERS
    return [d for d in doors if d.key not in harmless and not (is_agent and d.cards == ("all",))]


def _doors(pod: api.Pod) -> Iterator[SideDoor]:
    spec, labels, annotations = pod.spec, pod.metadata.labels, pod.metadata.annotations
    for container in spec.containers + spec.init_containers:
        if (seen := container.visible_devices) not in ("", "void", "none"):
            name = api.VISIBLE_DEVICES
            yield SideDoor(f"the variable {name}", name, tuple(map(_card, seen.split(","))))
    for volume in spec.volumes:
        if volume.host_path and _CARD_FILE.fullmatch(path := volume.host_path.path):
            yield SideDoor(f"the hostPath {path}", path, ("all",))
    for key in _telling_keys((*labels, *annotations)):
        if cards := _cards_in(key, pod.metadata.mark(key)):
            yield SideDoor(f"the {'label' if key in labels else 'annotation'} {key}", key, cards)


@lru_cache(maxsize=4096)
def _telling_keys(keys: tuple[str, ...]) -> list[str]:
    exact = (*_ASSIGNMENTS, schemes.KOORDINATOR_ASSIGNMENT)
    return [k for k in keys if k in exact or k.startswith(_CDI) or _SHARING_MARK.fullmatch(k)]


def _cards_in(key: str, value: str) -> tuple[str, ...]:
    if key.startswith(_CDI):
        of_gpus = (own for own in value.split(",") if schemes.is_part_of_a_card(own.split("=")[0]))
        return tuple(dict.fromkeys(map(_card, of_gpus)))
    if key in _ASSIGNMENTS:
        return tuple(own.split(",")[0] for own in re.split("[:;]", value) if "," in own)
    if key == schemes.KOORDINATOR_ASSIGNMENT:
        return ("",) if '"gpu"' in value else ()
    return tuple(value.split(",")) if value else ()


def _card(device: str) -> str:
    """CDI writes `nvidia.com/gpu=0`."""
    return device.rpartition("=")[2].strip()
