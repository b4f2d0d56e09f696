"""A plan as patches or bindings, in YAML."""

from collections.abc import Iterable, Iterator
from typing import Any

import yaml

from fragpack.formats.kubernetes import api
from fragpack.formats.kubernetes.export.instances import needs_allocation
from fragpack.formats.kubernetes.export.steps import POD_ID, PodArrival, PodSteps
from fragpack.formats.notes import Notes
from fragpack.model import InputError, Job
from fragpack.model.jobs import as_names

_Document = dict[str, Any]

_PATCHES = """\
# Patches to pods. They start and evict nothing, and only a gated pod takes a nodeSelector:
#   kubectl apply --server-side --force-conflicts --field-manager "fragpack-$(date +%s)" -f FILE
"""
_DISRUPTIONS = """\
# Pods with the annotation fragpack/evict or fragpack/move must make room first.
# `fragpack export --format script` writes a procedure that does all of it.
"""
_BINDINGS = "# Bindings, for `kubectl create`. Each starts a pending pod on its node at once.\n"


def patch_text(steps: PodSteps, notes: Notes) -> str:
    """A patch leaves the last step to the pod's scheduler."""
    cause = "only --format script can allocate the MIG device that is planned for it"
    steps.leave_out({a.job.id: cause for a in steps.placements if needs_allocation(a)})
    for job in steps.disrupted:
        notes.untidy("pod", job.id, "to move or evict first, which only --format script does")
    _note_absent_pods(steps, notes)
    heading = _PATCHES + _DISRUPTIONS if steps.disrupted else _PATCHES
    return heading + _yaml(_patches(steps, notes))


def binding_text(steps: PodSteps, notes: Notes) -> str:
    if steps.moves or steps.evictions:
        first = "moves" if steps.moves else "evictions"
        raise InputError(
            f"bindings act at once, but this plan's {first} must come first; export it as a script"
        )
    cause = "only the scheduler can hand out its cards or volumes"
    steps.leave_out({a.job.id: cause for a in steps.placements if a.needs_scheduler})
    _note_absent_pods(steps, notes)
    return _BINDINGS + _yaml(_bindings(steps, notes))


def _note_absent_pods(steps: PodSteps, notes: Notes) -> None:
    for arrival in steps.placements:
        if arrival.is_yet_to_be_made:
            notes.untidy("pod", arrival.job.id, "not yet in the cluster: kubectl will fail there")


def _patches(steps: PodSteps, notes: Notes) -> Iterator[_Document]:
    for job in steps.evictions:
        yield _object("Pod", job, {"fragpack/evict": "true"}, notes)
    for number, move in enumerate(steps.moves, 1):
        # A running pod's spec cannot change, and its replacement has a name that nobody knows yet.
        step = {"fragpack/move": f"{number} of {len(steps.moves)}"}
        yield _object("Pod", move.job, step | move.record, notes)
    for arrival in steps.placements:
        # The schema requires containers. They are merged by name, so an empty list is harmless.
        spec = {"nodeSelector": _node_selector(arrival), "containers": []}
        yield _object("Pod", arrival.job, arrival.pin_annotations, notes) | {"spec": spec}


def _node_selector(arrival: PodArrival) -> dict[str, str]:
    """The pin, and what the pod selects already: a server-side apply replaces the map whole."""
    own = {
        key: values[0]
        for key, allowed in arrival.job.selector.items()
        if len(values := as_names(allowed)) == 1
        and not (key.startswith("fragpack/") or key == api.NODE_NAME)
    }
    return own | {api.HOSTNAME: arrival.hostname}


def _bindings(steps: PodSteps, notes: Notes) -> Iterator[_Document]:
    for arrival in steps.placements:
        target = {"apiVersion": "v1", "kind": "Node", "name": arrival.machine.id}
        yield _object("Binding", arrival.job, arrival.record, notes) | {"target": target}


def _object(kind: str, job: Job, annotations: dict[str, str], notes: Notes) -> _Document:
    if not POD_ID.fullmatch(job.id):
        notes.untidy("job", job.id, "whose id is not the name of a pod")
    namespace, _, name = job.id.rpartition("/")
    metadata = {"name": name} | ({"namespace": namespace} if namespace else {})
    return {"apiVersion": "v1", "kind": kind, "metadata": metadata | {"annotations": annotations}}


def _yaml(documents: Iterable[_Document]) -> str:
    return yaml.dump_all(documents, Dumper=_Dumper, sort_keys=False, explicit_start=True)


class _Dumper(yaml.SafeDumper):
    def represent_str(self, data: str) -> yaml.ScalarNode:
        # kubectl reads more as numbers and booleans than PyYAML does: 1e3, 08, y.
        is_word = len(data) > 1 and data[0].isalpha()
        return self.represent_scalar("tag:yaml.org,2002:str", data, None if is_word else '"')


_Dumper.add_representer(str, _Dumper.represent_str)
