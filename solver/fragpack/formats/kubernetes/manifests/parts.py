"""Some like pods of a manifest, and the changes that controllers make to their template."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

from fragpack.formats.kubernetes import api, marks

# Schedulers and operators read these from a pod's owner too.
_INHERITED = (
    *("kai.scheduler/", "kueue.x-k8s.io/", "scheduling.volcano.sh/", "volcano.sh/"),
    *("yunikorn.apache.org/", "alpha.jobset.sigs.k8s.io/", "leaderworkerset.sigs.k8s.io/"),
)


@dataclass(frozen=True)
class Part:
    """Pods that are alike but for their names."""

    stem: str
    """Of their names. Without one, the one pod has the name in `metadata`."""
    pods: int
    metadata: api.Metadata
    spec: api.PodSpec
    first_ordinal: int | None = None
    """Set if the names are fixed, and not just the next that are free."""
    claims: tuple[api.PersistentVolumeClaim, ...] = ()
    """Templates, from which each pod gets claims of its own."""
    pod_group: api.PodGroup | None = None
    """The one that is made along with them."""
    run: str = ""
    """Names the pods, of one part or more, that are of no use without one another."""
    least: int = 0
    """How many pods of the run suffice, if not all."""

    def labelled(self, labels: Mapping[str, str]) -> "Part":
        return replace(
            self, metadata=replace(self.metadata, labels={**self.metadata.labels, **labels})
        )

    def with_default_annotation(self, key: str, value: str) -> "Part":
        own = {key: value} | self.metadata.annotations
        return replace(self, metadata=replace(self.metadata, annotations=own))

    def in_run(self, run: str, pod_set: str, least: int = 0) -> "Part":
        """`pod_set` is Kueue's name for this part of the run."""
        metadata = self.labelled({marks.KUEUE_POD_SET: pod_set}).metadata
        owner = replace(metadata.owner_references[0], name=run)
        metadata = replace(metadata, owner_references=(owner,))
        return replace(self, metadata=metadata, run=run, least=least)

    def with_priority_class(self, name: str) -> "Part":
        name = name or self.spec.priority_class_name
        return replace(self, spec=replace(self.spec, priority_class_name=name))

    def with_container(self, container: api.Container) -> "Part":
        return replace(self, spec=replace(self.spec, containers=(*self.spec.containers, container)))

    def with_default_port(self, port: api.Port) -> "Part":
        """It matters only on the host's network."""
        named = (own.name for container in self.spec.containers for own in container.ports)
        if not self.spec.host_network or port.name in named:
            return self
        return self.with_container(api.Container(ports=(port,)))

    def with_unread(self, field: str) -> "Part":
        """Such a field of the manifest withholds its pods."""
        unknown = (*self.spec.unknown_fields, field)
        return replace(self, spec=replace(self.spec, unknown_fields=unknown))


def stem_of(manifest: api.Object) -> str:
    return manifest.metadata.name or manifest.metadata.generate_name.removesuffix("-")


def with_marks_of(upper: api.Metadata, own: api.Metadata) -> api.Metadata:
    """With the labels and annotations that it inherits."""

    def inherited(values: dict[str, str]) -> dict[str, str]:
        return {key: value for key, value in values.items() if key.startswith(_INHERITED)}

    return replace(
        own,
        labels=inherited(upper.labels) | own.labels,
        annotations=inherited(upper.annotations) | own.annotations,
    )


def from_template(
    parent: api.Metadata, kind: str, template: api.Template, stem: str, pods: int
) -> Part:
    spec = template.spec
    metadata = api.Metadata(
        namespace=parent.namespace,
        creation_timestamp=parent.creation_timestamp,
        labels=template.metadata.labels,
        annotations=template.metadata.annotations,
        owner_references=(api.Owner(kind, parent.name or parent.generate_name),),
    )
    if spec.node_name:
        # A manifest that names a node has yet to find room there, so it is not running.
        selector = spec.node_selector | {api.NODE_NAME: spec.node_name}
        spec = replace(spec, node_name="", node_selector=selector)
    return Part(stem, pods, with_marks_of(parent, metadata), spec)
