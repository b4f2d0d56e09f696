"""An idle cluster with what an example asks of one: labels, devices, classes and volumes."""

import json
import re
from collections.abc import Iterator
from typing import Any

from benchmarks.upstream.examples import Object, values_under

_HOSTNAME = "kubernetes.io/hostname"
_DRA = "resource.k8s.io/v1"
_GPUS, _CHANNELS = "gpu.nvidia.com", "compute-domain.nvidia.com"
# Kueue's examples use the demonstration driver of Kubernetes.
_MADE_UP_CLASS, _MADE_UP_RESOURCE = "gpu.example.com", "example.com/gpu"
_EXTENDED = {_GPUS: "nvidia.com/gpu", _MADE_UP_CLASS: _MADE_UP_RESOURCE}
_CARDS = 8
# A product, and the instances of a cut card, each with its first memory slice and their number.
_A100 = (
    "NVIDIA A100-SXM4-40GB",
    [("1g.5gb", 0, 1), ("1g.5gb", 1, 1), ("2g.10gb", 2, 2), ("3g.20gb", 4, 4)],
)
_H100 = ("NVIDIA H100 NVL", [("1g.12gb", start, 1) for start in range(7)])
_CLASSES = {
    _GPUS: (_GPUS, "gpu"),
    "mig.nvidia.com": (_GPUS, "mig"),
    "vfio.gpu.nvidia.com": (_GPUS, "vfio"),
    "compute-domain-default-channel.nvidia.com": (_CHANNELS, "channel"),
}


def cluster_for(objects: list[Object], pods: int) -> list[Object]:
    """For each kind of pod, a node for each pod. All are in one domain of each level."""
    text = json.dumps(objects, default=str)
    classes = set(values_under(objects, "deviceClassName"))
    # Some examples bring a class that serves an ordinary request from MIG devices.
    served = set(values_under(objects, "extendedResourceName"))
    classes |= {"mig.nvidia.com" for name in served if "/mig-" in name}
    if _MADE_UP_RESOURCE in text:
        served.add(_MADE_UP_RESOURCE)
        classes.add(_MADE_UP_CLASS)
    uses_dra = "deviceclass.resource" in text or any("gpu" in c or "mig" in c for c in classes)
    asked = (own for key in ("limits", "requests") for own in values_under(objects, key))
    names = {name for own in asked if isinstance(own, dict) for name in own if "/" in name}
    room = {"cpu": 1000, "memory": "16Ti", "ephemeral-storage": "64Ti", "pods": 110}
    room |= dict.fromkeys(re.findall(r"hugepages-\w+", text), "1Ti")
    room |= {name: _CARDS for name in names - served if not name.startswith("deviceclass.")}
    room |= {} if uses_dra else {"nvidia.com/gpu": _CARDS}
    # HAMi offers each card several times.
    room |= {"nvidia.com/gpu": 10 * _CARDS} if "nvidia.com/gpumem" in names else {}
    shared = dict.fromkeys(_levels(objects, text), "one") | {"nvidia.com/gpu.memory": "81920"}
    for labels in values_under(objects, "nodeLabels"):
        shared = labels | shared
    pools = {json.dumps(_selected(spec), sort_keys=True) for spec in _pod_specs(objects)} or {"{}"}
    cluster = list(_classes_and_volumes(objects, classes))
    for pool, selected in enumerate(sorted(pools)):
        for number in range(pods):
            name = f"node-{pool}-{number}"
            labels = shared | {_HOSTNAME: name} | json.loads(selected)
            register = _register(name) if "nvidia.com/gpumem" in names else {}
            metadata = {"name": name, "labels": labels, "annotations": register}
            cluster.append({"kind": "Node", "metadata": metadata, "status": {"allocatable": room}})
            cluster += _slices(name, classes, uses_dra, text)
    return cluster


def _register(node: str) -> dict[str, str]:
    cards = (f"GPU-{node}-{card},10,40960,100,NVIDIA-A100,0,true:" for card in range(_CARDS))
    return {"hami.io/node-nvidia-register": "".join(cards)}


def _pod_specs(objects: list[Object]) -> Iterator[Object]:
    return (s for s in values_under(objects, "spec") if isinstance(s, dict) and "containers" in s)


def _selected(spec: Object) -> dict[str, Any]:
    """Labels that meet the pod's selector, and the first term of its node affinity."""
    labels = dict(spec.get("nodeSelector") or {})
    for terms in values_under(spec, "nodeSelectorTerms"):
        for need in terms[0].get("matchExpressions") or ():
            if need["operator"] in ("In", "Exists"):
                labels[need["key"]] = (need.get("values") or ["one"])[0]
    return labels


def _levels(objects: list[Object], text: str) -> set[str]:
    keys = ("topologyKey", "nodeLabel", "requiredTopologyLevel", "preferredTopologyLevel")
    named = {value for key in keys for value in values_under(objects, key)}
    annotated = re.findall(r'(?:-topology|-placement)": "([^"]+)"', text)
    return {"nvidia.com/gpu.clique", *named, *annotated}


def _named(kind: str, name: str, version: str = "v1", **fields: Any) -> Object:
    return {"apiVersion": version, "kind": kind, "metadata": {"name": name}, **fields}


def _classes_and_volumes(objects: list[Object], classes: set[str]) -> Iterator[Object]:
    """They come after the example's own, which count if it has them."""
    for name in sorted({*_CLASSES, *classes}):
        driver, kind = _CLASSES.get(name, (name, ""))
        rule = f"device.driver == '{driver}'"
        rule += f" && device.attributes['{driver}'].type == '{kind}'" if kind else ""
        spec: Object = {"selectors": [{"cel": {"expression": rule}}]}
        spec |= {"extendedResourceName": _EXTENDED[name]} if name in _EXTENDED else {}
        yield _named("DeviceClass", name, _DRA, spec=spec)
    for name in set(values_under(objects, "runtimeClassName")):
        yield _named("RuntimeClass", name)
    for name in set(values_under(objects, "priorityClassName")):
        yield _named("PriorityClass", name, value=0)
    default = {"storageclass.kubernetes.io/is-default-class": "true"}
    for name in {"standard", *values_under(objects, "storageClassName")}:
        made = _named("StorageClass", name, volumeBindingMode="WaitForFirstConsumer")
        made["metadata"]["annotations"] = default if name == "standard" else {}
        yield made
    for found in objects:
        for name in set(values_under(found, "claimName")):
            spec = {"volumeName": name, "accessModes": ["ReadWriteMany"]}
            claim = _named("PersistentVolumeClaim", name, spec=spec)
            claim["metadata"]["namespace"] = found["metadata"].get("namespace") or "default"
            yield from (claim, _named("PersistentVolume", name))


def _slices(node: str, classes: set[str], has_gpus: bool, text: str) -> Iterator[Object]:
    cut = range(_CARDS) if "mig.nvidia.com" in classes else ()
    whole = () if cut and _GPUS not in classes else range(len(cut), len(cut) + _CARDS)
    by_driver = {
        name: [_device(f"device-{n}", 80) for n in range(_CARDS)]
        for name in classes - _CLASSES.keys()
    }
    if has_gpus:
        product, layout = _H100 if "1g.12gb" in text else _A100
        instances = [_instance(product, card, *each) for card in cut for each in layout]
        by_driver[_GPUS] = [*instances, *(_card(product, card) for card in whole)]
    if "ComputeDomain" in text:
        attributes = {"type": {"string": "channel"}, "id": {"int": 0}}
        by_driver[_CHANNELS] = [{"name": "channel-0", "attributes": attributes}]
    for driver, devices in by_driver.items():
        pool = {"name": node, "generation": 1, "resourceSliceCount": 1}
        spec = {"driver": driver, "nodeName": node, "pool": pool, "devices": devices}
        yield _named("ResourceSlice", f"{node}-{driver}", _DRA, spec=spec)


def _device(name: str, memory: int, **texts: str) -> Object:
    attributes = {key: {"string": text} for key, text in texts.items()}
    return {
        "name": name,
        "attributes": attributes,
        "capacity": {"memory": {"value": f"{memory}Gi"}},
    }


def _card(product: str, card: int) -> Object:
    device = _device(f"gpu-{card}", 40, productName=product, type="gpu", uuid=f"GPU-{card}")
    device["attributes"]["index"] = {"int": card}
    return device


def _instance(product: str, card: int, profile: str, start: int, size: int) -> Object:
    name = f"gpu-{card}-mig-{profile.replace('.', '')}-9-{start}"
    device = _device(
        name, 5 * size, productName=product, type="mig", profile=profile, parentUUID=f"GPU-{card}"
    )
    device["capacity"] |= {f"memorySlice{at}": {"value": "1"} for at in range(start, start + size)}
    return device
