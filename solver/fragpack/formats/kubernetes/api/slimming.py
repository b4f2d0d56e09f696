"""Making a pod's data quicker to parse and smaller to keep. It means the same afterwards."""

from dataclasses import fields
from functools import lru_cache
from typing import Any

import msgspec
from pydantic.alias_generators import to_camel

from fragpack.formats.kubernetes.api.base import ApiType, Owner
from fragpack.formats.kubernetes.api.core import (
    PLAIN_VOLUME_KEYS,
    VISIBLE_DEVICES,
    Container,
    Toleration,
)

_CONTAINER_KEYS = frozenset(to_camel(field.name) for field in fields(Container))


class _OfReplicas(ApiType):
    containers: tuple[Container, ...]
    tolerations: tuple[Toleration, ...]
    owners: tuple[Owner, ...]


def slim(pod: dict[str, Any]) -> None:
    _drop_settled_statuses(pod)
    try:
        if "nodeName" in (spec := pod["spec"]):
            _share_with_replicas(spec, pod["metadata"])
            volumes = [own for own in spec.get("volumes", ()) if own.keys() - PLAIN_VOLUME_KEYS]
            if volumes and [o.kind for o in pod["metadata"]["ownerReferences"]] == ["DaemonSet"]:
                # It has many, and stays whatever they are.
                volumes = [own for own in volumes if "hostPath" not in own]
            spec["volumes"] = volumes
    except (LookupError, TypeError, AttributeError, ValueError, RecursionError):
        return  # Parsing names the fault.


def _share_with_replicas(spec: dict[str, Any], metadata: dict[str, Any]) -> None:
    containers = []
    for own in spec["containers"]:
        containers.append(kept := {key: own[key] for key in own.keys() & _CONTAINER_KEYS})
        for variable in own.get("env") or ():
            if variable["name"] == VISIBLE_DEVICES:
                kept["env"] = [variable]
    data = (containers, spec.get("tolerations", ()), metadata.get("ownerReferences", ()))
    spec["containers"], spec["tolerations"], metadata["ownerReferences"] = _parsed(
        msgspec.json.encode(data)
    )


@lru_cache(maxsize=4096)
def _parsed(text: bytes) -> tuple[Any, ...]:
    data = zip(_OfReplicas.model_fields, msgspec.json.decode(text), strict=True)
    found = _OfReplicas.model_validate(dict(data))
    return found.containers, found.tolerations, found.owners


def _drop_settled_statuses(pod: dict[str, Any]) -> None:
    """Save parsing the statuses of containers: unless one is resized, they repeat the spec."""
    try:
        status = pod["status"]
        asked = {c["name"]: c["resources"].get("requests") for c in pod["spec"]["containers"]}
        for container in status["containerStatuses"]:
            own = asked[container["name"]]
            actuated = container.get("resources", {}).get("requests", own)
            if not own == actuated == container.get("allocatedResources", own):
                return
    except (LookupError, TypeError, AttributeError):
        return
    del status["containerStatuses"]
    if "allocatedResources" not in status and not status.get("initContainerStatuses"):
        status.pop("conditions", None)
