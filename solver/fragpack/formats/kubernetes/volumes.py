"""Where a pod's persistent volumes can be reached from."""

from collections import Counter
from collections.abc import Iterable

from fragpack.formats.kubernetes import api
from fragpack.formats.kubernetes.drafts import Draft
from fragpack.formats.kubernetes.dump import Dump

_MANY_NODES = {"ReadWriteMany", "ReadOnlyMany"}
_ZONE_LABELS = ("topology.kubernetes.io/zone", "topology.kubernetes.io/region")
_DEFAULT_CLASS = "storageclass.kubernetes.io/is-default-class"
_SELECTED_NODE = "volume.kubernetes.io/selected-node"


def add_volume_rules(drafts: Iterable[Draft], dump: Dump) -> None:
    used = [
        (draft, id, template)
        for draft in drafts
        if draft.pod.spec.volumes
        for id, template in _claims(draft.pod).items()
    ]
    users = Counter(id for _, id, _ in used)
    for draft, id, template in used:
        claim = dump.all(api.PersistentVolumeClaim).get(id)
        spec = claim.spec if claim else template
        if spec is None:
            draft.unmodelled += ("a volume claim that is not in the dump",)
            continue
        if users[id] > 1 and not _MANY_NODES & {*spec.access_modes}:
            draft.unmodelled += ("a shared volume that only one node can mount",)
        is_tied = users[id] > 1 or (claim and _SELECTED_NODE in claim.metadata.annotations)
        if volume := dump.all(api.PersistentVolume).get(spec.volume_name):
            draft.node_rules += _reach_of(volume)
        elif spec.volume_name or draft.host:
            draft.unmodelled += ("a volume claim whose PersistentVolume is not in the dump",)
        elif not is_tied and (storage := _made_on_any_node(spec, dump)):
            draft.node_rules += (storage.node_affinity,) if storage.node_affinity else ()
            draft.needs_scheduler = True
        else:
            draft.unmodelled += ("a volume claim that is not bound",)


def _claims(pod: api.Pod) -> dict[str, api.ClaimSpec | None]:
    """Each with its template, if it is made along with the pod."""
    return {
        pod.metadata.qualified(v.claim or f"{pod.metadata.name}-{v.name}"): v.ephemeral
        for v in pod.spec.volumes
        if v.claim or v.ephemeral
    }


def _reach_of(volume: api.PersistentVolume) -> tuple[api.NodeSelector, ...]:
    if volume.node_affinity:
        return (volume.node_affinity,)
    labels = volume.metadata.labels
    zones = [
        api.Requirement(key, "In", tuple(labels[key].split("__")))
        for key in _ZONE_LABELS
        if key in labels
    ]
    return (api.NodeSelector.any_of(zones),) if zones else ()


def _made_on_any_node(claim: api.ClaimSpec, dump: Dump) -> api.StorageClass | None:
    """The claim's class, if that makes a volume wherever the pod is scheduled."""
    classes = dump.all(api.StorageClass)
    defaults = (name for name, c in classes.items() if c.metadata.mark(_DEFAULT_CLASS) == "true")
    stated = claim.storage_class_name
    found = classes.get(next(defaults, "") if stated is None else stated)
    if found is None or found.provisioner == "kubernetes.io/no-provisioner":
        return None
    return found if found.volume_binding_mode == "WaitForFirstConsumer" else None
