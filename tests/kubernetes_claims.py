"""DRA devices with attributes, and claims for them."""

from kubernetes_objects import DRA, DRIVER, api_object, gpu_slice

NIC = "nic.example.com"
ROOT = "resource.kubernetes.io/pcieRoot"
CLIQUE = "nvidia.com/gpu.clique"
CHANNEL = "compute-domain-default-channel.nvidia.com"
CHANNEL_DRIVER = "compute-domain.nvidia.com"


def devices(host, *attributes, driver=DRIVER, kind="gpu", **fields):
    """A slice with one device for each dict of attributes."""
    made = gpu_slice(host)
    made["metadata"]["name"] = f"{host}-{kind}"
    made["spec"] |= {"driver": driver, "devices": []}
    for number, own in enumerate(attributes):
        typed = {
            key: value
            if isinstance(value, dict)
            else {"int" if isinstance(value, int) else "string": value}
            for key, value in ({"type": kind} | own).items()
        }
        made["spec"]["devices"].append({"name": f"{kind}-{number}", "attributes": typed, **fields})
    return made


def cel(*expressions):
    """`A` and `C` stand for NVIDIA's attributes and capacities."""
    for short, name in (("A.", "attributes"), ("C.", "capacity")):
        expressions = [text.replace(short, f"device.{name}['{DRIVER}'].") for text in expressions]
    return [{"cel": {"expression": text}} for text in expressions]


def class_of(driver, name=None, **spec):
    selectors = cel(f"device.driver == '{driver}'")
    return api_object(DRA, "DeviceClass", name or driver, {"selectors": selectors, **spec})


def ask(*expressions, of=DRIVER, **fields):
    return {"deviceClassName": of, "selectors": cel(*expressions), **fields}


def claim(name, *asks, constraints=()):
    """A template. A list among the asks is one request's alternatives."""
    requests = [
        {"name": f"r{at}", "firstAvailable": [{"name": f"o{n}", **o} for n, o in enumerate(each)]}
        if isinstance(each, list)
        else {"name": f"r{at}", "exactly": each}
        for at, each in enumerate(asks)
    ]
    spec = {"devices": {"requests": requests, "constraints": list(constraints)}}
    return api_object(DRA, "ResourceClaimTemplate", name, {"spec": spec})


def using(*templates):
    return {"resourceClaims": [{"name": t, "resourceClaimTemplateName": t} for t in templates]}


def granted_to(pod, template, *names, driver=DRIVER, **result):
    """The running pod, and the claim that it has from the template."""
    own, name = template["metadata"]["name"], pod["metadata"]["name"]
    results = [
        {"driver": driver, "pool": pod["spec"]["nodeName"], "device": n, **result} for n in names
    ]
    status = {"allocation": {"devices": {"results": results}}}
    pod["spec"] |= using(own)
    pod["status"]["resourceClaimStatuses"] = [{"name": own, "resourceClaimName": name}]
    return pod, api_object(DRA, "ResourceClaim", name, template["spec"]["spec"], status)
