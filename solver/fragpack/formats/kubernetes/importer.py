"""From dumps and manifests to an instance."""

from collections import defaultdict
from itertools import chain

from fragpack.formats.documents import collector_paused
from fragpack.formats.files import StrPath, source_name
from fragpack.formats.kubernetes import api
from fragpack.formats.kubernetes.cards import cards_of
from fragpack.formats.kubernetes.dump import Dump, read_dump
from fragpack.formats.kubernetes.jobs import Fields, JobWriter, Needs
from fragpack.formats.kubernetes.machines import machine_fields, occupancy_of, sharing_labels
from fragpack.formats.kubernetes.notes import Notes
from fragpack.formats.kubernetes.priorities import priority_factors
from fragpack.formats.kubernetes.restrictions import belongs_to_node
from fragpack.formats.validation import validate
from fragpack.model import Instance
from fragpack.model.errors import require_path
from fragpack.model.workload import learn_workload_types


def import_kubernetes(
    *dumps: StrPath, strict: bool = False, daemons_as_overhead: bool = False
) -> Instance:
    """Read `kubectl get` output and manifests, as JSON or YAML. `-` is standard input.

    Nodes become machines, bound pods running jobs, and pending pods and manifests the batch.
    Whatever is untidy or not modelled gives an `InputWarning`; with `strict`, a rule that is not
    modelled is an `InputError`. With `daemons_as_overhead`, DaemonSet and static pods without a GPU
    are taken off their node's capacity, so that a node with nothing else counts as idle.
    """
    for dump in dumps:
        require_path("each of the dumps", dump)
    notes, source = Notes(), ", ".join(map(source_name, dumps)) or "no file"
    with collector_paused():
        fields = _instance_fields(read_dump(dumps, source, notes), daemons_as_overhead, notes)
        instance = validate(Instance, fields, source)
    notes.report(source, strict=strict)
    # Left to the default, the many small system pods would crowd the GPU jobs out.
    types = learn_workload_types([j for j in (*instance.jobs, *instance.running) if j.gpu_count])
    return instance.model_copy(update={"workload_types": types})


def _instance_fields(dump: Dump, daemons_as_overhead: bool, notes: Notes) -> Fields:
    cards = {name: own for name, node in dump.nodes.items() if (own := cards_of(node, notes))}
    hosted: dict[str, list[Needs]] = defaultdict(list)
    overhead: dict[str, list[Needs]] = defaultdict(list)
    for pod in dump.pods.values():
        if _counts(pod, dump, notes):
            needs, host = Needs.of(pod, notes), pod.spec.node_name
            is_overhead = daemons_as_overhead and host and not needs.gpus and belongs_to_node(pod)
            (overhead if is_overhead else hosted)[host].append(needs)
    everyone = [needs for pods in hosted.values() for needs in pods]
    writer = JobWriter(dump, {needs.pod.id: needs.pod for needs in everyone}, cards, notes)
    requested = {"cpu", "memory", "pods"}.union(
        *(needs.amounts for needs in chain(everyone, *overhead.values()))
    )
    machines, running = [], []
    for name, node in dump.nodes.items():
        occupancy = occupancy_of(cards.get(name), hosted[name], notes)
        machines.append(
            machine_fields(node, hosted[name], overhead[name], occupancy, requested, notes)
        )
        running += [writer.running(needs, occupancy) for needs in hosted[name]]
    jobs = _batch(hosted[""], dump, writer, notes)
    for machine in machines:
        machine["labels"] = writer.selectors.labels[machine["id"]]
        if own := cards.get(machine["id"]):
            machine["gpu_type"] = writer.type_names[own.type]
            machine["labels"] |= sharing_labels(own)
    groups = list(writer.groups.rules.values())
    return {"machines": machines, "jobs": jobs, "running": running, "groups": groups}


def _counts(pod: api.Pod, dump: Dump, notes: Notes) -> bool:
    """Whether the pod holds room on a node of the dump, or waits for some."""
    if pod.phase in ("Succeeded", "Failed"):
        return False
    if not pod.spec.node_name:
        return not pod.metadata.deletion_timestamp
    if pod.spec.node_name not in dump.nodes:
        notes.untidy("pod", pod.id, "on a node that is not in the dump: left out")
    return pod.spec.node_name in dump.nodes


def _batch(pending: list[Needs], dump: Dump, writer: JobWriter, notes: Notes) -> list[Fields]:
    """The oldest pod first, as in the scheduler's queue, and manifests last."""
    factors = priority_factors([needs.pod for needs in pending], dump, notes)
    queue = sorted(pending, key=lambda n: (not n.pod.submitted, n.pod.metadata.creation_timestamp))
    return [writer.pending(needs) | {"priority": factors[needs.pod.id]} for needs in queue]
