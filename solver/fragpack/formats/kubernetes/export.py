"""A plan as Kubernetes YAML."""

import re
from collections.abc import Iterator
from typing import Any

import yaml

from fragpack.formats.kubernetes import api, schemes
from fragpack.formats.kubernetes.cards import replicas_of
from fragpack.formats.kubernetes.notes import Notes
from fragpack.model import InputError, Instance, Job, Machine, Placement, Plan
from fragpack.model.errors import require_type
from fragpack.model.jobs import as_names

_Document = dict[str, Any]

_ID = re.compile(r"([a-z0-9]([a-z0-9-]{0,61}[a-z0-9])?/)?[a-z0-9]([a-z0-9.-]{0,251}[a-z0-9])?")
_PATCHES = """\
# Patches to pods. They start and evict nothing, and only a gated pod takes a nodeSelector:
#   kubectl apply --server-side --force-conflicts --field-manager "fragpack-$(date +%s)" -f FILE
"""
_MOVES = """\
# Pods with the annotation fragpack/move must move first, in that order: evict each one,
# and steer its replacement to fragpack/machine. Only then release the other pods.
"""
_BINDINGS = "# Bindings, for `kubectl create`. Each starts a pending pod on its node at once.\n"


def export_kubernetes(instance: Instance, plan: Plan, *, bindings: bool = False) -> str:
    """A legal plan as patches that pin each pod to its node, or as `Binding` objects.

    A patch leaves the last step to the pod's scheduler. A binding takes that step, so it cannot
    serve for a share of a card, which only that scheduler can hand out, or wait for moves.
    """
    require_type("instance", instance, Instance)
    require_type("plan", plan, Plan)
    notes = Notes()
    if bindings and plan.moves:
        raise InputError(
            "bindings act at once, but this plan's moves must come first; "
            "export it as patches, or carry out the moves and import the cluster again"
        )
    documents = list((_bindings if bindings else _patches)(instance, plan, notes))
    notes.report("", strict=False)
    header = _BINDINGS if bindings else _PATCHES + _MOVES * bool(plan.moves)
    return header + yaml.dump_all(documents, Dumper=_Dumper, sort_keys=False, explicit_start=True)


def _patches(instance: Instance, plan: Plan, notes: Notes) -> Iterator[_Document]:
    for number, (job, machine, move) in enumerate(_resolved(instance, plan.moves), 1):
        # A running pod's spec cannot change, and its replacement has a name that nobody knows yet.
        step = {"fragpack/move": f"{number} of {len(plan.moves)}"}
        yield _object("Pod", job, step | _record(machine, move), notes)
    for job, machine, spot in _resolved(instance, plan.placements):
        annotations = _record(machine, spot) | _choice_of_cards(machine, spot)
        if api.HOSTNAME not in job.selector:
            annotations[schemes.PINNED_ANNOTATION] = "true"
        # The schema requires containers. Lists of them are merged by name, so none changes none.
        spec = {"nodeSelector": _node_selector(job, machine), "containers": []}
        yield _object("Pod", job, annotations, notes) | {"spec": spec}


def _node_selector(job: Job, machine: Machine) -> dict[str, str]:
    """The pin, and what the pod selects already: a server-side apply replaces the map whole."""
    own = {
        key: values[0]
        for key, allowed in job.selector.items()
        if len(values := as_names(allowed)) == 1
        and not (key.startswith("fragpack/") or key == api.NODE_NAME)
    }
    return own | {api.HOSTNAME: machine.labels.get(api.HOSTNAME, machine.id)}


def _bindings(instance: Instance, plan: Plan, notes: Notes) -> Iterator[_Document]:
    for job, machine, spot in _resolved(instance, plan.placements):
        if spot.slots and _needs_its_scheduler(job, machine):
            notes.untidy("job", job.id, "left out, as only the scheduler can hand out shared cards")
            continue
        target = {"apiVersion": "v1", "kind": "Node", "name": machine.id}
        yield _object("Binding", job, _record(machine, spot), notes) | {"target": target}


def _needs_its_scheduler(job: Job, machine: Machine) -> bool:
    if schemes.SCHEME_LABEL in machine.labels:
        return True
    is_part = job.units_on(machine.gpu_type) < max(machine.gpu_slots)
    return is_part and replicas_of(machine.labels) == 1


def _resolved(
    instance: Instance, spots: list[Placement]
) -> Iterator[tuple[Job, Machine, Placement]]:
    jobs = {job.id: job for job in (*instance.jobs, *instance.running)}
    machines = {machine.id: machine for machine in instance.machines}
    for spot in spots:
        machine = machines.get(spot.machine)
        if spot.job not in jobs or machine is None:
            raise InputError(f"the instance lacks job {spot.job!r} or machine {spot.machine!r}")
        yield jobs[spot.job], machine, spot


def _object(kind: str, job: Job, annotations: dict[str, str], notes: Notes) -> _Document:
    if not _ID.fullmatch(job.id):
        notes.untidy("job", job.id, "whose id is not the name of a pod")
    namespace, _, name = job.id.rpartition("/")
    metadata = {"name": name} | ({"namespace": namespace} if namespace else {})
    return {"apiVersion": "v1", "kind": kind, "metadata": metadata | {"annotations": annotations}}


def _record(machine: Machine, spot: Placement) -> dict[str, str]:
    record = {"fragpack/machine": machine.id}
    if spot.slots:
        record["fragpack/gpu-slots"] = ",".join(map(str, spot.slots))
    if ids := _card_ids(machine, spot):
        record[schemes.CARD_IDS_LABEL] = ids
    return record


def _choice_of_cards(machine: Machine, spot: Placement) -> dict[str, str]:
    """The annotation that makes the machine's scheme use these cards, if it has one."""
    scheme = machine.labels.get(schemes.SCHEME_LABEL, "")
    if scheme == schemes.OPEN_GPU_SHARE and spot.slots:
        return {schemes.OPEN_GPU_INDEX: "-".join(map(str, spot.slots))}
    if scheme in schemes.VIRTUAL and (ids := _card_ids(machine, spot)):
        return {schemes.VIRTUAL[scheme].use_cards: ids}
    return {}


def _card_ids(machine: Machine, spot: Placement) -> str:
    ids = machine.labels.get(schemes.CARD_IDS_LABEL, "").split(",")
    return ",".join(id for slot, id in enumerate(ids) if slot in spot.slots)


class _Dumper(yaml.SafeDumper):
    def represent_str(self, data: str) -> yaml.ScalarNode:
        # kubectl reads more as numbers and booleans than PyYAML does: 1e3, 08, y.
        is_word = len(data) > 1 and data[0].isalpha()
        return self.represent_scalar("tag:yaml.org,2002:str", data, None if is_word else '"')


_Dumper.add_representer(str, _Dumper.represent_str)
