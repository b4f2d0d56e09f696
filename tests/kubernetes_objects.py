"""Small Kubernetes objects for tests, and importing them."""

import json
import tempfile
import warnings
from pathlib import Path

from fragpack import solve
from fragpack.formats.kubernetes import import_kubernetes
from fragpack.model.room import excluding_rule

GPU = "nvidia.com/gpu"
HOSTNAME = "kubernetes.io/hostname"
REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"
SAMPLES = Path(__file__).parents[1] / "instances" / "kubernetes"


def kind_of(kind, name, **fields):
    return {"kind": kind, "metadata": {"name": name}, **fields}


def node(name="n", room=(), labels=(), annotations=(), status=(), **spec):
    metadata = {"name": name, "labels": dict(labels), "annotations": dict(annotations)}
    room = {"cpu": "64", "memory": "256Gi", "pods": "110", **dict(room)}
    status = {"allocatable": room, **dict(status)}
    return {
        "apiVersion": "v1",
        "kind": "Node",
        "metadata": metadata,
        "spec": spec,
        "status": status,
    }


def container(requests=(), **fields):
    return {"name": "main", "resources": {"requests": dict(requests)}, **fields}


def pod(name="p", asks=(), on=None, labels=(), annotations=(), metadata=(), status=(), **spec):
    """One that runs has a ReplicaSet, so that it may move."""
    metadata = {"labels": dict(labels), "annotations": dict(annotations), **dict(metadata)}
    metadata = owned_by("ReplicaSet") | metadata if on else metadata
    return {
        "apiVersion": "v1",
        "kind": "Pod",
        "metadata": {"name": name, **metadata},
        "spec": {"containers": [container(asks)], **({"nodeName": on} if on else {}), **spec},
        "status": {"phase": "Running" if on else "Pending", **dict(status)},
    }


def hami_node(name="n", cards=2, memory=16000, tasks=10, model="NVIDIA-Tesla T4", sick=()):
    register = "".join(
        f"GPU-{name}{card},{tasks},{memory},100,{model},0,{str(card not in sick).lower()}:"
        for card in range(cards)
    )
    return node(name, {GPU: cards * tasks}, annotations={"hami.io/node-nvidia-register": register})


def hami_pod(name="p", memory=4000, cores=0, on=None, card=0, annotations=()):
    asks = {GPU: 1, "nvidia.com/gpumem": memory, "nvidia.com/gpucores": cores}
    held = {"hami.io/vgpu-devices-allocated": f"GPU-{on}{card},NVIDIA,{memory},{cores}:;"}
    return pod(name, asks, on, annotations=(held if on else {}) | dict(annotations))


def volcano_node(name="n"):
    register = "GPU-a,10,1600,NVIDIA-Tesla T4,true,hami-core:GPU-b,10,1600,NVIDIA-Tesla T4,true,:"
    annotations = {"volcano.sh/node-vgpu-register": register}
    return node(name, {"volcano.sh/vgpu-number": 20}, annotations=annotations)


def open_gpu_node(name="n", model="T4"):
    labels = {"alibabacloud.com/gpu-card-model": model}
    return node(name, {"alibabacloud.com/gpu-count": 4}, labels)


def open_gpu_pod(name="p", on=None, **values):
    names = {f"alibabacloud.com/gpu-{key.replace('_', '-')}": v for key, v in values.items()}
    return pod(name, on=on, annotations=names)


def api_object(version, kind, name, spec=(), status=(), **metadata):
    found = {"apiVersion": version, "kind": kind, "metadata": {"name": name, **metadata}}
    return found | {"spec": dict(spec)} | ({"status": dict(status)} if status else {})


def gpu_node(name="n", cards=4, **labels):
    return node(name, {GPU: cards}, {HOSTNAME: name, **labels})


def template(asks=(), labels=(), annotations=(), **spec):
    metadata = {"labels": dict(labels), "annotations": dict(annotations)}
    return {"metadata": metadata, "spec": {"containers": [container(asks)], **spec}}


def replicas(name, count, asks=(), **fields):
    spec = {"replicas": count, "template": template(asks, **fields)}
    return api_object("apps/v1", "Deployment", name, spec)


def owned_by(kind, name="owner"):
    return {"ownerReferences": [{"kind": kind, "name": name}]}


DRA = "resource.k8s.io/v1"
DRIVER = "gpu.nvidia.com"


def device_class(name=DRIVER, kind="gpu", **spec):
    rule = f"device.driver == '{DRIVER}' && device.attributes['{DRIVER}'].type == '{kind}'"
    return api_object(
        DRA, "DeviceClass", name, {"selectors": [{"cel": {"expression": rule}}], **spec}
    )


def gpu_slice(host="n", cards=2, generation=1, slices=1):
    attributes = {"type": {"string": "gpu"}, "productName": {"string": "NVIDIA H100"}}
    spec = {
        "driver": DRIVER,
        "nodeName": host,
        "pool": {"name": host, "generation": generation, "resourceSliceCount": slices},
        "devices": [{"name": f"gpu-{card}", "attributes": attributes} for card in range(cards)],
    }
    return api_object(DRA, "ResourceSlice", f"{host}-{generation}", spec)


def gpu_claim(name="cards", cards=1, **exactly):
    request = {"name": "gpu", "exactly": {"deviceClassName": DRIVER, "count": cards, **exactly}}
    return api_object(
        DRA, "ResourceClaimTemplate", name, {"spec": {"devices": {"requests": [request]}}}
    )


def first_available(*options, name="cards"):
    """Each option is a count of whole cards, or the fields of a subrequest."""
    listed = [
        {"name": f"o{at}", "deviceClassName": DRIVER}
        | ({"count": option} if isinstance(option, int) else option)
        for at, option in enumerate(options)
    ]
    devices = {"requests": [{"name": "gpu", "firstAvailable": listed}]}
    return api_object(DRA, "ResourceClaimTemplate", name, {"spec": {"devices": devices}})


class Imported:
    """The instance of some objects, its records by short name, and the warnings."""

    def __init__(self, *objects, text=None, **options):
        with tempfile.TemporaryDirectory() as folder, warnings.catch_warnings(record=True) as said:
            warnings.simplefilter("always")
            path = Path(folder, "dump")
            path.write_text(
                json.dumps({"kind": "List", "items": objects}) if text is None else text
            )
            self.instance = import_kubernetes(path, **options)
        self.warnings = [str(warning.message) for warning in said]

    def __getitem__(self, name):
        records = (*self.instance.machines, *self.instance.jobs, *self.instance.running)
        [record] = [record for record in records if record.id in (name, f"default/{name}")]
        return record

    def hosts_of(self, name):
        """The machines that no rule keeps the job from."""
        return {m.id for m in self.instance.machines if not excluding_rule(self[name], m)}

    def with_moves_allowed(self):
        """The instance, with its running pods movable as in one that `defrag` saves."""
        running = [job.model_copy(update={"movable": True}) for job in self.instance.running]
        return self.instance.replace(running=running)

    def is_pinned(self, name):
        return "movable" in self[name].model_fields_set and not self[name].movable

    def placed(self):
        """The machine of each job that the best plan places."""
        plan = solve(self.instance, method="cpsat", time_limit=60, workers=1)
        assert plan.status == "optimal"
        return {spot.job.removeprefix("default/"): spot.machine for spot in plan.placements}

    def rules(self):
        """What each group states."""
        return [
            group.model_dump(exclude_defaults=True, exclude={"id"})
            for group in self.instance.groups
        ]

    def caps(self, name):
        """What the job's quotas state."""
        own = [quota for quota in self.instance.quotas if quota.id in self[name].quotas]
        return [quota.model_dump(exclude_defaults=True, exclude={"id"}) for quota in own]

    def warned(self, text):
        return any(text in warning for warning in self.warnings)
