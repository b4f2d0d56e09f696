"""The fields of a pod's spec that are known. Any other may be a rule of a newer Kubernetes."""

from typing import Any

_READ = """
    affinity containers hostNetwork initContainers nodeName nodeSelector overhead preemptionPolicy
    priority priorityClassName resourceClaims resources runtimeClassName schedulerName
    schedulingGates schedulingGroup tolerations topologySpreadConstraints volumes workloadRef
"""
_NOT_ABOUT_PLACEMENT = """
    activeDeadlineSeconds automountServiceAccountToken dnsConfig dnsPolicy enableServiceLinks
    ephemeralContainers hostAliases hostIPC hostPID hostUsers hostname hostnameOverride
    imagePullSecrets os readinessGates restartPolicy securityContext serviceAccount
    serviceAccountName setHostnameAsFQDN shareProcessNamespace subdomain
    terminationGracePeriodSeconds
"""
# The others are disks, which are in a zone or attach to one node.
_VOLUMES = """
    name persistentVolumeClaim ephemeral azureFile cephfs configMap csi downwardAPI emptyDir
    gitRepo glusterfs hostPath image nfs projected secret
"""
_SPEC_KEYS = frozenset((_READ + _NOT_ABOUT_PLACEMENT).split())
_VOLUME_KEYS = frozenset(_VOLUMES.split())
_RESOURCES_KEYS = frozenset({"requests", "limits", "claims"})
_AFFINITY_KEYS = frozenset({"nodeAffinity", "podAffinity", "podAntiAffinity"})
_TERM_KEYS = frozenset(
    f"{how}DuringSchedulingIgnoredDuringExecution" for how in ("required", "preferred")
)


def with_unknown_fields(spec: Any) -> Any:
    """The spec, with the paths of its unknown fields under `unknownFields`."""
    if not isinstance(spec, dict):
        return spec
    found = _unknown(spec, _SPEC_KEYS, "spec")
    if (affinity := spec.get("affinity")) and isinstance(affinity, dict):
        found += _unknown(affinity, _AFFINITY_KEYS, "spec.affinity")
        for kind, terms in affinity.items():
            found += _unknown(terms, _TERM_KEYS, f"spec.affinity.{kind}")
    if isinstance(volumes := spec.get("volumes"), list):
        for volume in volumes:
            found += _unknown(volume, _VOLUME_KEYS, "spec.volumes")
    # In a manifest, a misspelt `limits` would make a pod that asks for nothing.
    if "nodeName" not in spec and isinstance(containers := spec.get("containers"), list):
        for container in containers:
            resources = container.get("resources") if isinstance(container, dict) else None
            found += _unknown(resources, _RESOURCES_KEYS, "spec.containers.resources")
    return spec | {"unknownFields": found} if found else spec


def _unknown(part: Any, known: frozenset[str], path: str) -> list[str]:
    if not isinstance(part, dict) or known.issuperset(part):
        return []
    return [f"{path}.{key}" for key, value in part.items() if value and key not in known]
