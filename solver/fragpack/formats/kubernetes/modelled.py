"""The list of what is modelled. A pod with any other rule, resource or mark is withheld."""

from collections.abc import Collection, Iterable, Iterator

from fragpack.formats.kubernetes import api, known_marks, marks
from fragpack.formats.kubernetes.drafts import Draft
from fragpack.formats.kubernetes.gpus import schemes

_CHOICES_OF_CARD = tuple(scheme.use_cards for scheme in schemes.VIRTUAL.values())


def add_unmodelled_rules(
    drafts: Iterable[Draft],
    nodes: Iterable[api.V1Node],
    gpus: Collection[str],
    harmless: tuple[str, ...],
) -> None:
    """`gpus` are the resources that become slots, and `harmless` the user's globs of marks."""
    offered = {name for node in nodes for name in (*node.allocatable, *node.status.capacity)}
    counted = {name for name in offered if not _is_part_of_a_device(name)}
    known = counted | {*gpus, "cpu", "memory", "ephemeral-storage"}
    for draft in drafts:
        if draft.can_move or draft.can_be_evicted:
            draft.unmodelled += (*_spec_rules(draft), *_unknown_marks(draft.pod, harmless))
            if not known.issuperset(draft.request):
                draft.unmodelled += tuple(_unknown_resources(draft.request.keys() - known))


def _spec_rules(draft: Draft) -> Iterator[str]:
    pod, spec = draft.pod, draft.pod.spec
    for path in spec.unknown_fields:
        yield f"the field {path}"
    for gate in spec.scheduling_gates:
        if gate.name != marks.GATE and not (
            draft.gated_by_kueue and gate.name in marks.KUEUE_GATES
        ):
            yield f"scheduling gates other than {marks.GATE}"
    if spec.runtime_class_name and not pod.submitted:
        yield "a RuntimeClass that is not in the dump"
    if pod.nominated_node and not spec.node_name:
        yield "a node on which the scheduler is already making room for it"


def _unknown_marks(pod: api.Pod, harmless: tuple[str, ...]) -> Iterator[str]:
    labels, annotations = pod.metadata.labels, pod.metadata.annotations
    has_planned_cards = pod.spec.node_name and marks.PLANNED_NODE in annotations
    for key in known_marks.unknown_among((*labels, *annotations), harmless):
        wants_mig = key == schemes.HAMI_MODE and annotations.get(key) == "mig"
        if not (wants_mig or (has_planned_cards and key in _CHOICES_OF_CARD)):
            yield f"the {'label' if key in labels else 'annotation'} {key}{known_marks.advice(key)}"
    if not pod.spec.node_name and schemes.OPEN_GPU_INDEX in annotations:
        yield f"the annotation {schemes.OPEN_GPU_INDEX}"


def _is_part_of_a_device(resource: str) -> bool:
    """A count for the whole node does not describe such a resource."""
    return schemes.is_part_of_a_card(resource) or "koordinator.sh/" in resource


def _unknown_resources(names: Iterable[str]) -> Iterator[str]:
    for name in sorted(name for name in names if not name.endswith(schemes.CLASS_SUFFIX)):
        if _is_part_of_a_device(name):
            yield f"{name}, a resource whose devices are not read"
        elif not name.startswith(("hugepages-", schemes.MIG_PREFIX)):
            yield f"{name}, a resource that no node offers"


def withhold_whole_gangs(drafts: Collection[Draft]) -> None:
    causes: dict[str, str] = {}
    for draft in drafts:
        if draft.unmodelled and draft.gang and draft.gang.binds:
            causes.setdefault(draft.gang.id, draft.unmodelled[0])
    for draft in drafts:
        if draft.gang and not draft.unmodelled and (cause := causes.get(draft.gang.id)):
            draft.unmodelled = (f"a member of its gang that has {cause}",)
