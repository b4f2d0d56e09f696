"""The room that Kueue's topology-aware scheduling has assigned to pods that are not yet bound."""

from collections import Counter, defaultdict
from collections.abc import Mapping
from dataclasses import replace
from itertools import chain, islice, repeat
from typing import Literal

from fragpack.formats.kubernetes import api, marks
from fragpack.formats.kubernetes.backlog import add_pods_of_set
from fragpack.formats.kubernetes.drafts import Draft
from fragpack.formats.kubernetes.dump import Dump
from fragpack.formats.kubernetes.gangs.kueue import Workloads, has_assigned_nodes
from fragpack.formats.kubernetes.labels import LabelIndex
from fragpack.formats.notes import Notes

_Domain = frozenset[str]
"""Its nodes."""


class AssignedNodes:
    """Binds such pods in the dump. Where that cannot be done, it keeps other pods away."""

    def __init__(
        self, dump: Dump, workloads: Workloads, nodes: LabelIndex, source: str, notes: Notes
    ) -> None:
        self._dump, self._nodes, self._source, self._notes = dump, nodes, source, notes
        self._bound: list[str] = []
        self._confined: dict[str, _Domain] = {}
        self._closed: set[str] = set()
        assigned = list(filter(has_assigned_nodes, workloads.admitted()))
        pods_of = defaultdict(list)
        for pod in dump.pods.values() if assigned else ():
            is_lost = pod.phase == "Failed" or pod.metadata.deletion_timestamp
            if not is_lost and (workload := workloads.of(pod)):
                pods_of[workload.id].append(pod)
        for workload in assigned:
            for pod_set, granted, count in workload.admitted_sets():
                pods = pods_of[workload.id]
                if len(workload.pod_sets) > 1:
                    pods = [p for p in pods if p.metadata.mark(marks.KUEUE_POD_SET) == pod_set.name]
                if granted.topology_assignment:
                    places = self._open_places(granted.topology_assignment, pods)
                    self._fill(places, workload, pod_set, count, pods)

    def add_rules(self, drafts: Mapping[str, Draft]) -> None:
        for id in self._bound:
            drafts[id].is_yet_to_bind = True
            drafts[id].keep_in_place()
        for name in sorted(self._closed):
            self._notes.untidy(
                "node", name, "with room that Kueue has assigned: closed to other pods"
            )
        elsewhere = _by_name("NotIn", frozenset(self._closed))
        for draft in drafts.values() if self._closed else ():
            if not draft.host:
                own = self._confined.get(draft.id)
                draft.node_rules += (elsewhere if own is None else _by_name("In", own),)

    def _open_places(
        self, assignment: api.TopologyAssignment, pods: list[api.Pod]
    ) -> Counter[_Domain]:
        bound, places = Counter(pod.spec.node_name for pod in pods), Counter[_Domain]()
        for labels, count in assignment.pods_by_domain():
            nodes = self._nodes.matching(api.exactly(labels)) if labels else set()
            if not nodes and labels.get(api.HOSTNAME) in self._dump.nodes:
                nodes = {labels[api.HOSTNAME]}
            if nodes:
                places[frozenset(nodes)] += count - sum(bound[node] for node in nodes)
        return +places

    def _fill(
        self,
        places: Counter[_Domain],
        workload: api.KueueWorkload,
        pod_set: api.PodSet,
        count: int,
        pods: list[api.Pod],
    ) -> None:
        live = [pod for pod in pods if not pod.has_ended]
        waiting = (pod for pod in live if not pod.spec.node_name)
        # Once Kueue lifts a pod's gate, its selector names its domain.
        for pod in sorted(waiting, key=lambda pod: -len(pod.spec.node_selector)):
            selected = self._nodes.matching(api.exactly(pod.spec.node_selector))
            if domain := next((each for each in places if each & selected), None):
                self._hold(pod, domain)
                places[domain] -= 1
                if not places[domain]:
                    del places[domain]
        left = chain.from_iterable(map(repeat, places, places.values()))
        domains = list(islice(left, max(0, count - len(live))))
        self._closed.update(*(domain for domain in set(domains) if len(domain) > 1))
        hosts = [domain for domain in domains if len(domain) == 1]
        made = add_pods_of_set(workload, pod_set, len(hosts), self._dump, self._source, self._notes)
        for pod, domain in zip(made, hosts, strict=True):
            self._hold(pod, domain)

    def _hold(self, pod: api.Pod, domain: _Domain) -> None:
        gates = [gate.name for gate in pod.spec.scheduling_gates]
        if len(domain) > 1 or (pod.submitted and gates == [marks.GATE]):
            self._confined[pod.id] = domain
            self._closed |= domain
        else:
            spec = replace(pod.spec, node_name=min(domain), scheduling_gates=())
            self._dump.pods[pod.id] = pod.model_copy(update={"spec": spec})
            self._bound.append(pod.id)


def _by_name(operator: Literal["In", "NotIn"], nodes: _Domain) -> api.NodeSelector:
    return api.NodeSelector.any_of([api.Requirement(api.NODE_NAME, operator, tuple(sorted(nodes)))])
