"""What a node that joins the cluster would offer, and which labels it would get."""

import statistics
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence

from fragpack.formats.builder import InstanceBuilder, MachineFields
from fragpack.formats.gpu_products import vendor_of
from fragpack.formats.kubernetes import api, marks, origins
from fragpack.formats.kubernetes.daemons import filters_of, overheads
from fragpack.formats.kubernetes.drafts import Draft
from fragpack.formats.kubernetes.dump import Dump
from fragpack.formats.kubernetes.eligibility import Selectors
from fragpack.formats.kubernetes.gpus import schemes
from fragpack.formats.kubernetes.gpus.cards import CardType
from fragpack.formats.kubernetes.gpus.dra_asks import CHANNEL_CLASS
from fragpack.formats.kubernetes.gpus.dra_counts import COUNTED_PREFIX
from fragpack.formats.kubernetes.policy.disruption import belongs_to_node
from fragpack.formats.notes import Notes
from fragpack.model.jobs import as_names
from fragpack.model.new_machines import PART_OF_MACHINE, NewMachines, Preset

# Every node has these, and no price list states them.
_USUAL_RESOURCES = ("pods", "ephemeral-storage")
# The starts of labels that a node gets by itself: any node, one with GPUs, and by its cards.
_OF_PLATFORM = ("kubernetes.io/os", "kubernetes.io/arch", "beta.kubernetes.io/os")
_OF_GPUS = ("nvidia.com/gpu.present", "nvidia.com/gpu.deploy.", "feature.node.kubernetes.io/pci-")
_OF_CARDS = (
    *_OF_GPUS,
    *schemes.PRODUCT_LABELS,
    *(f"nvidia.com/gpu.{name}" for name in ("family", "memory", "compute.")),
    "nvidia.com/cuda.",
    "nvidia.com/mig.capable",
    marks.CARDS_LABEL,
)


def add_new_nodes(
    builder: InstanceBuilder,
    dump: Dump,
    drafts: Collection[Draft],
    selectors: Selectors,
    counted: Collection[str],
    card_types: Iterable[CardType],
    notes: Notes,
) -> None:
    """The builder has all its machines and jobs."""
    unmoved = (draft for draft in drafts if not (draft.host and draft.can_move))
    daemons = {draft.id: draft for draft in unmoved if belongs_to_node(draft.pod)}
    taken_off: dict[str, list[Draft]] = defaultdict(list)
    as_jobs = [job for job in (*builder.running, *builder.jobs) if job.id in daemons]
    for job in as_jobs:
        job.origin = (job.origin or {}) | {PART_OF_MACHINE: "true"}
    for id in daemons.keys() - {job.id for job in as_jobs}:
        taken_off[daemons[id].host].append(daemons[id])
    machines = builder.machines
    with_gpus = {machine.id for machine in machines if machine.gpu_slots}
    presets = [
        *_channels(machines),
        Preset(resources=_usual_resources(machines, dump, taken_off)),
        *_labels_by_hardware(builder),
        *_labels_of_rules(builder, selectors),
    ]
    # Among several vendors, every job lists its types.
    vendors = {vendor_of(kind.driver or kind.resource) for kind in card_types}
    builder.settings["new_machines"] = NewMachines(
        presets=[preset for preset in presets if preset.labels or preset.resources],
        overheads=list(overheads(daemons.values(), dump, selectors, with_gpus, counted, notes)),
        unique_labels=[api.HOSTNAME, api.NODE_NAME],
        gpu_vendor=vendors.pop() if len(vendors) == 1 else None,
    )


def _usual_resources(
    machines: Sequence[MachineFields], dump: Dump, taken_off: Mapping[str, list[Draft]]
) -> dict[str, int]:
    """With those that the import gave to every node, as for host ports and quotas."""
    nodes = [node for node in dump.nodes.values() if node.allocatable]
    real = {name for n in nodes for name in (*n.allocatable_as_written, *n.status.capacity)}
    amounts = defaultdict(list)
    for machine in machines:
        whole = Counter(machine.resources)
        for daemon in taken_off.get(machine.id, ()):
            whole.update(daemon.request | {"pods": 1})
        for name in sorted(whole.keys() - {"cpu", "memory"}):
            amounts[name].append(whole[name])
    return {
        name: statistics.median_low(each)
        for name, each in amounts.items()
        if name in _USUAL_RESOURCES
        or (len(each) >= len(nodes) and name not in real and schemes.MIG_PREFIX not in name)
    }


def _channels(machines: Sequence[MachineFields]) -> Iterator[Preset]:
    """A type of GPU comes with an NVLink channel if its nodes have one, tainted or not."""
    name = f"{COUNTED_PREFIX}{CHANNEL_CLASS}"
    types = {each.gpu_type for each in machines if name in (each.resources or ())}
    return (Preset(gpu_type=own, resources={name: 1}) for own in sorted(filter(None, types)))


def _labels_by_hardware(builder: InstanceBuilder) -> Iterator[Preset]:
    by_type = defaultdict(list)
    for machine in builder.machines:
        if machine.gpu_type:
            by_type[machine.gpu_type].append(machine)
    yield Preset(labels={"kubernetes.io/os": "linux"} | _shared(builder.machines, _OF_PLATFORM))
    for gpu_type, machines in by_type.items():
        yield Preset(gpu_type=gpu_type, labels=_shared(machines, _OF_CARDS))
    with_gpus = [machine for machines in by_type.values() for machine in machines]
    yield Preset(with_gpus=True, labels=_shared(with_gpus, _OF_GPUS))
    # Pods may wait for a product that the cluster does not have yet.
    selectors = [job.selector for job in builder.jobs if job.selector]
    for label in schemes.PRODUCT_LABELS:
        products = {name for own in selectors if label in own for name in as_names(own[label])}
        for product in sorted(products - by_type.keys()):
            yield Preset(gpu_type=product, labels={label: product})


def _shared(machines: Sequence[MachineFields], starts: tuple[str, ...]) -> dict[str, str]:
    return {
        label: value
        for label, value in (machines[0].labels.items() if machines else ())
        if label.startswith(starts) and all(each.labels.get(label) == value for each in machines)
    }


def _labels_of_rules(builder: InstanceBuilder, selectors: Selectors) -> Iterator[Preset]:
    """But for those of nodes too full for a first choice, which says nothing of a new node."""
    of_full_nodes = {
        label
        for job in builder.jobs
        if job.shapes and origins.FIRST_AVAILABLE in (job.origin or ())
        for shape in job.shapes
        for label in shape.selector or ()
        if label not in (job.selector or ())
    }
    for rule, label in selectors.rule_labels.items():
        for where in () if label in of_full_nodes else filters_of(rule, selectors):
            yield Preset(having=where.having, lacking=where.lacking, labels={label: "true"})
