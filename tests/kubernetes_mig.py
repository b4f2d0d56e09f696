"""Kubernetes objects for A100s that are cut, as NVIDIA's plugins and HAMi describe them."""

import json

from fragpack import solve
from fragpack.model.geometry import BUILT_IN_GEOMETRIES
from kubernetes_objects import DRA, DRIVER, GPU, HOSTNAME, api_object, gpu_claim, node, pod

PRODUCT = "NVIDIA-A100-SXM4-40GB"
PROFILES = BUILT_IN_GEOMETRIES["A100-40GB"].profiles
EVERY = [(name, start) for name, profile in PROFILES.items() for start in profile.starts]
OF_NVIDIA = f"device.attributes['{DRIVER}']"


def best(found):
    return solve(found.instance, work_limit=0.3, workers=1)


def spots(plan):
    return {s.job.removeprefix("default/"): (s.machine, s.slots, s.starts) for s in plan.placements}


def mig(profile, count=1):
    return {f"nvidia.com/mig-{profile}": count}


def mixed_node(name="n", room=(), cards=1, labels=()):
    own = {"gpu.product": PRODUCT, "gpu.count": str(cards), "mig.capable": "true"}
    own = {f"nvidia.com/{key}": value for key, value in (own | {"mig.strategy": "mixed"}).items()}
    return node(name, room, {HOSTNAME: name} | own | dict(labels))


def device_name(card, profile, start):
    return f"gpu-{card}-mig-{profile.replace('.', '').replace('+', '')}-9-{start}"


def _device(name, card, **texts):
    texts |= {"productName": PRODUCT.replace("-", " ")}
    texts |= {"parentUUID" if "profile" in texts else "uuid": f"GPU-{card}"}
    return {"name": name, "attributes": {key: {"string": text} for key, text in texts.items()}}


def _ones(prefix, slices):
    return {f"{prefix}{at}": {"value": "1"} for at in slices}


def mig_slice(host="n", *cards, dynamic=False):
    """Each card is its (profile, start) pairs. One with none, or a dynamic one, may be whole."""
    devices, shared = [], []
    for card, pairs in enumerate(cards):
        own = [(_device(f"gpu-{card}", card, type="gpu"), range(8))] * (dynamic or not pairs)
        for profile, start in pairs:
            device = _device(device_name(card, profile, start), card, type="mig", profile=profile)
            own.append((device, PROFILES[profile.partition("+")[0]].slices_from(start)))
        for device, slices in own:
            device["capacity"] = {"memory": {"value": f"{5 * len(slices)}Gi"}}
            if dynamic:
                counters = _ones("memory-slice-", slices)
                device["consumesCounters"] = [{"counterSet": f"set-{card}", "counters": counters}]
            elif pairs:
                device["capacity"] |= _ones("memorySlice", slices)
            devices.append(device)
        shared.append({"name": f"set-{card}", "counters": _ones("memory-slice-", range(8))})
    pool = {"name": host, "generation": 1, "resourceSliceCount": 1}
    spec = {"driver": DRIVER, "nodeName": host, "pool": pool, "devices": devices}
    return api_object(DRA, "ResourceSlice", host, spec | {"sharedCounters": shared * dynamic})


def selecting(name, expression, of_class="mig.nvidia.com", count=1):
    selectors = [{"cel": {"expression": expression}}]
    return gpu_claim(name, count, deviceClassName=of_class, selectors=selectors)


def profile_claim(profile, count=1):
    return selecting(profile, f"{OF_NVIDIA}.profile == '{profile}'", count=count)


def claiming(template):
    return {"resourceClaims": [{"name": "gpu", "resourceClaimTemplateName": template}]}


def holder(name, *devices, on="n", **fields):
    """A running pod and its claim, which has these (card, profile, start)."""
    results = [{"driver": DRIVER, "pool": on, "device": device_name(*each)} for each in devices]
    spec = profile_claim(devices[0][1], len(devices))["spec"]["spec"]
    claim = api_object(
        DRA, "ResourceClaim", name, spec, {"allocation": {"devices": {"results": results}}}
    )
    status = {"resourceClaimStatuses": [{"name": "gpu", "resourceClaimName": name}]}
    return claim, pod(name, on=on, status=status, **claiming(devices[0][1]), **fields)


def hami_mig_node(name="n", cards=1):
    profiles = [
        {
            "name": profile,
            "memoryMB": 5000 * own.size,
            "core": 14 * int(profile[0]),
            "sliceCount": int(profile[0]),
            "placements": [{"start": start, "size": own.size} for start in own.starts],
        }
        for profile, own in PROFILES.items()
        if profile not in ("1g.10gb", "4g.20gb")
    ]
    card = {"count": 7, "devmem": 40960, "type": PRODUCT, "health": True, "mode": "mig"}
    register = [card | {"id": f"GPU-{name}{at}", "migProfiles": profiles} for at in range(cards)]
    annotations = {"hami.io/node-nvidia-register": json.dumps(register)}
    return node(name, {GPU: 7 * cards}, annotations=annotations)


def hami_holder(name, profile, start, on="n", card=0):
    size = PROFILES[profile].size
    held = {"gpuUUID": f"GPU-{on}{card}", "profile": profile}
    held["placement"] = {"start": start, "size": size}
    asks = {GPU: 1, "nvidia.com/gpumem": 5000 * size}
    return pod(name, asks, on, annotations={"hami.io/vgpu-mig-allocations": json.dumps([held])})
