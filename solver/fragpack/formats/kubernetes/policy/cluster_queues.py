"""Kueue's ClusterQueues: the nodes of each flavor, and how much of it a queue may hold."""

from collections import defaultdict
from collections.abc import Collection, Mapping

from fragpack.formats.kubernetes import api, marks
from fragpack.formats.kubernetes.drafts import Draft
from fragpack.formats.kubernetes.dump import Dump, lineage
from fragpack.formats.kubernetes.eligibility import Selectors, tolerates
from fragpack.formats.kubernetes.gangs.groups import JobGroups
from fragpack.formats.kubernetes.gangs.kueue import Workloads
from fragpack.formats.kubernetes.policy.queues import ResourceCeilings, note_missing_queue
from fragpack.formats.notes import Notes

_Key = tuple[str, str]
"""A flavor and a resource."""
_FIRST_FLAVOR = "of a queue whose flavors are not types of GPU: the first that suits is used"


class ClusterQueues:
    def __init__(
        self, dump: Dump, selectors: Selectors, gpu_types: Mapping[str, str], notes: Notes
    ) -> None:
        """`gpu_types` has the type of each node with cards."""
        self._dump, self._notes = dump, notes
        self._queues, self._flavors = dump.all(api.ClusterQueue), dump.all(api.ResourceFlavor)
        self._parents = {name: cohort.parent for name, cohort in dump.all(api.KueueCohort).items()}
        self._lenders: dict[str, list[api.ClusterQueue | api.KueueCohort]] = defaultdict(list)
        """By the cohort at the root of their tree."""
        for queue in self._queues.values():
            if queue.parent:
                self._lenders[self._root(queue.parent)].append(queue)
        for name, cohort in dump.all(api.KueueCohort).items():
            self._lenders[self._root(name)].append(cohort)
        self._nodes = {
            name: selectors.index.matching(api.exactly(flavor.node_labels))
            for name, flavor in self._flavors.items()
        }
        self._types: dict[str, set[str]] = {}
        """For each flavor whose nodes are all those of some types of GPU: those types."""
        for name, nodes in self._nodes.items():
            types = {gpu_types.get(node, "") for node in nodes}
            if "" not in types and all(n in nodes for n, own in gpu_types.items() if own in types):
                self._types[name] = types
        self._members: dict[tuple[str, _Key], list[Draft]] = defaultdict(list)
        self._with_choice: set[str] = set()
        """Flavors that a plan picks by picking a type of GPU."""

    def add(
        self,
        drafts: Collection[Draft],
        workloads: Workloads,
        groups: JobGroups,
        ceilings: ResourceCeilings,
    ) -> None:
        for draft in drafts:
            if queue := self._queue_of(draft, workloads):
                granted = _granted_flavors(draft.pod, workloads.of(draft.pod))
                for group in queue.resource_groups:
                    self._assign(draft, queue.metadata.name, group, granted, groups)
        of_cohort: dict[tuple[str, _Key], list[Draft]] = defaultdict(list)
        for (name, key), pods in self._members.items():
            self._cap(f"kueue:{name}", key, self._ceiling(name, key), pods, ceilings)
            if root := self._root(self._queues[name].parent):
                of_cohort[root, key] += pods
        for (root, key), pods in of_cohort.items():
            quotas = filter(None, (lender.quotas.get(key) for lender in self._lenders[root]))
            total = sum(quota.nominal_quota for quota in quotas)
            self._cap(f"cohort:{root}", key, total, pods, ceilings)

    def _cap(
        self, name: str, key: _Key, most: int, pods: list[Draft], ceilings: ResourceCeilings
    ) -> None:
        flavor, resource = key
        types = self._types[flavor] if flavor in self._with_choice else ()
        ceilings.add(f"{name}:{flavor}", resource, most, pods, types)

    def _queue_of(self, draft: Draft, workloads: Workloads) -> api.ClusterQueue | None:
        pod, workload = draft.pod, workloads.of(draft.pod)
        local_name = workload.queue_name if workload else workloads.mark(pod, marks.KUEUE_QUEUE)
        if not local_name and not workload:
            return None
        local = self._dump.all(api.LocalQueue).get(pod.metadata.qualified(local_name))
        name = (workload.admitted_by if workload else "") or (local.cluster_queue if local else "")
        if (queue := self._queues.get(name)) is None:
            note_missing_queue(draft, self._notes)
            return None
        is_stopped = any(each and each.stop_policy != "None" for each in (queue, local))
        if is_stopped and not pod.submitted:
            draft.waits_for = f"its queue {local_name} is stopped"
        return queue

    def _assign(
        self,
        draft: Draft,
        queue: str,
        group: api.ResourceGroup,
        granted: set[str],
        groups: JobGroups,
    ) -> None:
        covered = {f.name: [q.name for q in f.resources] for f in group.flavors}
        if not any(name in draft.request for names in covered.values() for name in names):
            return
        if len(covered) > 1 and not self._flavors.keys() >= covered.keys():
            draft.unmodelled += ("a queue whose ResourceFlavors are not in the dump",)
            return
        flavors = [name for name in covered if name in granted] or self._possible(covered, draft)
        draft.awaits_flavor |= len(flavors) > 1 and not draft.pod.submitted
        if len(flavors) > 1 and not self._differ_in_type(flavors):
            flavors = flavors[:1]
            if not draft.host:
                self._notes.untidy("pending pod", draft.id, _FIRST_FLAVOR)
        if len(flavors) > 1:
            self._with_choice.update(flavors)
            if not draft.pod.submitted and not draft.flavors:
                draft.flavors = tuple(frozenset(self._types[name]) for name in flavors)
            if draft.gang and draft.gang.binds and draft.group:
                groups.rules[draft.group].same_gpu_type = True
        if not flavors:
            draft.waits_for = f"no flavor of its queue {queue} suits it"
        known = [self._flavors[name] for name in flavors if name in self._flavors]
        if known and all(flavor.node_labels for flavor in known):
            alternatives = (api.exactly(flavor.node_labels) for flavor in known)
            draft.node_rules += (api.NodeSelector.any_of(*alternatives),)
        if not draft.pod.submitted:
            draft.tolerations += tuple(t for flavor in known for t in flavor.tolerations)
        for name in flavors:
            for resource in covered[name]:
                self._members[queue, (name, resource)].append(draft)

    def _possible(self, names: Collection[str], draft: Draft) -> list[str]:
        """On admission, Kueue writes the flavor's labels into the pod's selector."""
        suiting = [name for name in names if name not in self._flavors or self._suits(name, draft)]
        if len(suiting) < 2 or not draft.pod.submitted or draft.host:
            return suiting
        selected = draft.pod.spec.node_selector.items()
        return [n for n in suiting if self._flavors[n].node_labels.items() <= selected] or suiting

    def _suits(self, name: str, draft: Draft) -> bool:
        flavor, spec = self._flavors[name], draft.pod.spec
        if draft.host:
            return draft.host in self._nodes[name]
        labels, tolerations = flavor.node_labels.items(), spec.tolerations + flavor.tolerations
        if not self._nodes[name] or any(spec.node_selector.get(k, v) != v for k, v in labels):
            return False
        taints = (taint for taint in flavor.node_taints if taint.excludes)
        return all(any(tolerates(own, taint) for own in tolerations) for taint in taints)

    def _differ_in_type(self, flavors: list[str]) -> bool:
        if not all(name in self._types for name in flavors):
            return False
        types = [kind for name in flavors for kind in self._types[name]]
        return len(types) == len(set(types))

    def _root(self, cohort: str) -> str:
        """A cohort needs no object, so the root may be only a name."""
        line = lineage(cohort, self._parents)
        return (self._parents[line[-1]] or line[-1]) if line else cohort

    def _ceiling(self, name: str, key: _Key) -> int:
        """Its own quota, and what it may borrow of what the others may lend."""
        queue, lent = self._queues[name], 0
        for lender in self._lenders[self._root(queue.parent)]:
            if lender is not queue and (quota := lender.quotas.get(key)):
                lent += quota.nominal_quota if quota.lending_limit is None else quota.lending_limit
        own = queue.quotas[key]
        borrowed = lent if own.borrowing_limit is None else min(lent, own.borrowing_limit)
        return own.nominal_quota + borrowed


def _granted_flavors(pod: api.Pod, workload: api.KueueWorkload | None) -> set[str]:
    """Those with which its part of the Workload was admitted."""
    assignments, name = (
        workload.assignments if workload else (),
        pod.metadata.mark(marks.KUEUE_POD_SET),
    )
    own = (each for each in assignments if each.name == name or len(assignments) == 1)
    return {flavor for each in own for flavor in each.flavors.values()}
