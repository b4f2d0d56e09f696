"""The room that Koordinator and KAI keep for pods that are not bound."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import replace

from fragpack.formats.kubernetes import api
from fragpack.formats.kubernetes.drafts import Draft
from fragpack.formats.kubernetes.dump import Dump
from fragpack.formats.kubernetes.gpus.schemes import GPU_RESOURCES, KOORDINATOR_ASSIGNMENT
from fragpack.formats.kubernetes.labels import LabelIndex
from fragpack.formats.kubernetes.quantity import NANO
from fragpack.formats.kubernetes.requests import exact_request
from fragpack.formats.notes import Notes

_OF_NODE = "node.koordinator.sh/reservation"
_IGNORES = "scheduling.koordinator.sh/reservation-ignored"
# No real namespace has capitals, so no pod has the id of a hold, and no quota counts one.
_NAMESPACE = "Reservation"


class Reservations:
    """Puts a pod on the node in the dump, to stand for what is kept there."""

    def __init__(self, dump: Dump, notes: Notes) -> None:
        self._dump, self._notes = dump, notes
        self._unbound: list[str] = []
        self._inside: list[str] = []
        self._only_for: dict[str, set[str]] = {}
        for node in dump.nodes.values():
            if _OF_NODE in node.metadata.annotations:
                _reduce(node, notes)
        for request in dump.all(api.BindRequest).values():
            self._bind(request)
        live = [
            each
            for each in dump.all(api.KoordinatorReservation).values()
            if each.node and each.phase not in ("Succeeded", "Failed")
        ]
        pods = dump.pods.values() if live else ()
        self._waiting = {pod.id: pod for pod in pods if _may_use_reservations(pod)}
        self._labels = LabelIndex({id: pod.metadata.labels for id, pod in self._waiting.items()})
        for reservation in live:
            self._hold(reservation)

    def add_rules(self, drafts: Mapping[str, Draft]) -> None:
        for id in filter(drafts.__contains__, self._unbound):
            drafts[id].is_yet_to_bind = True
        # What a pod leaves of a Reservation goes back to that, and not to the node.
        for id in filter(drafts.__contains__, (*self._unbound, *self._inside)):
            drafts[id].keep_in_place()
        if not self._only_for:
            return
        opened = {id: node for node, owners in self._only_for.items() for id in owners}
        rules = {
            own: api.NodeSelector.any_of([api.Requirement(api.NODE_NAME, "NotIn", others)])
            for own in ("", *self._only_for)
            if (others := tuple(node for node in self._only_for if node != own))
        }
        for draft in drafts.values():
            if rule := rules.get(opened.get(draft.id, "")):
                draft.node_rules += (rule,)
            if draft.id in opened:
                draft.needs_scheduler = True

    def _bind(self, request: api.BindRequest) -> None:
        pod = self._dump.pods.get(request.metadata.qualified(request.pod_name))
        if (
            pod
            and not (pod.spec.node_name or request.has_failed)
            and request.node in self._dump.nodes
        ):
            labels = pod.metadata.labels | {f"runai-gpu-group/{g}": g for g in request.gpu_groups}
            changed = {
                "metadata": replace(pod.metadata, labels=labels),
                "spec": replace(pod.spec, node_name=request.node),
            }
            self._dump.pods[pod.id] = pod.model_copy(update=changed)
            self._unbound.append(pod.id)

    def _hold(self, reservation: api.KoordinatorReservation) -> None:
        template = reservation.template or api.Template(spec=api.PodSpec(()))
        asked = exact_request(api.Pod(metadata=template.metadata, spec=template.spec))
        left = Counter(asked | reservation.allocatable) - Counter(reservation.allocated)
        self._inside += (f"{each.namespace}/{each.name}" for each in reservation.current_owners)
        is_opened = self._open_to_owners(reservation, left)
        spec, marks = template.spec, reservation.metadata.annotations
        ports = () if is_opened else tuple(port for c in spec.containers for port in c.ports)
        # Once some of it is taken, its list of cards says more than is left.
        is_whole = not (is_opened or reservation.allocated) and KOORDINATOR_ASSIGNMENT in marks
        cards = {KOORDINATOR_ASSIGNMENT: marks[KOORDINATOR_ASSIGNMENT]} if is_whole else {}
        own_namespace = (template.metadata.namespace,)
        hold = api.Pod(
            metadata=api.Metadata(reservation.id, namespace=_NAMESPACE, annotations=cards),
            spec=api.PodSpec(
                (api.Container(resources=api.Resources(dict(+left)), ports=ports),),
                node_name=reservation.node,
                host_network=spec.host_network,
                pod_anti_affinity=tuple(
                    term.model_copy(update={"namespaces": term.namespaces or own_namespace})
                    for term in spec.pod_anti_affinity
                ),
            ),
        )
        self._dump.keep(hold, self._notes)
        self._unbound.append(hold.id)

    def _open_to_owners(self, reservation: api.KoordinatorReservation, left: Counter[str]) -> bool:
        """Take what waiting owners need off the hold. Nobody else may then use the node."""
        is_usable = reservation.phase == "Available" and not reservation.unschedulable
        is_spent = reservation.allocate_once and reservation.current_owners
        if not is_usable or is_spent or reservation.taints or reservation.node in self._only_for:
            return False
        kept, chosen = set(left) | set(reservation.allocatable), set()
        for pod in sorted(self._owners(reservation), key=lambda p: p.metadata.creation_timestamp):
            request = exact_request(pod)
            needs = {name: amount for name, amount in request.items() if name in kept}
            # One card has several names, so a pod must use those of the Reservation.
            has_its_names = kept.issuperset(GPU_RESOURCES.intersection(request))
            if needs and has_its_names and all(n <= left[name] for name, n in needs.items()):
                left.subtract(needs)
                chosen.add(pod.id)
                del self._waiting[pod.id]
                if reservation.allocate_once:
                    break
        if chosen:
            self._only_for[reservation.node] = chosen
            reading = "with a Reservation whose owners wait: closed to other pods"
            self._notes.untidy("node", reservation.node, reading)
        return bool(chosen)

    def _owners(self, reservation: api.KoordinatorReservation) -> Iterator[api.Pod]:
        selectors = [(own, own.label_selector or api.LabelSelector()) for own in reservation.owners]
        labelled = [(own, self._labels.matching(each.requirements)) for own, each in selectors]
        for id, pod in self._waiting.items():
            if any(id in ids and _is_named_by(owner, pod) for owner, ids in labelled):
                yield pod


def _may_use_reservations(pod: api.Pod) -> bool:
    is_waiting = not (pod.spec.node_name or pod.has_ended or pod.metadata.deletion_timestamp)
    is_of_koordinator = pod.spec.scheduler_name.startswith("koord")
    return is_waiting and is_of_koordinator and pod.metadata.mark(_IGNORES) != "true"


def _is_named_by(owner: api.ReservationOwner, pod: api.Pod) -> bool:
    def names(wanted: api.Reference, kind: str, name: str, uid: str) -> bool:
        pairs = ((wanted.kind, kind), (wanted.name, name), (wanted.uid, uid))
        is_local = wanted.namespace in ("", own.namespace)
        return is_local and all(stated in ("", found) for stated, found in pairs)

    own, controller = pod.metadata, owner.controller
    if owner.object and not names(owner.object, "Pod", own.name, own.uid):
        return False
    return not controller or any(
        names(controller, each.kind, each.name, each.uid) for each in own.owner_references
    )


def _reduce(node: api.V1Node, notes: Notes) -> None:
    kept = api.from_json(api.NodeReservation, node.metadata.annotations[_OF_NODE] or "{}")
    if kept is None:
        notes.untidy("node", node.id, f"with an unreadable {_OF_NODE}: nothing is kept")
    elif kept.apply_policy != "ReservedCPUsOnly":
        ranges = re.findall(r"([0-9]{1,9})(?:-([0-9]{1,9}))?", kept.cpus)
        cores = sum(max(0, int(last or first) - int(first)) + 1 for first, last in ranges)
        for name, amount in (kept.resources | ({"cpu": cores * NANO} if cores else {})).items():
            if name in node.allocatable:
                node.allocatable[name] = max(0, node.allocatable[name] - amount)
