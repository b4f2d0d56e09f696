"""Kueue's ResourceFlavors: the nodes of each, and which of them a pod may get."""

from collections.abc import Collection, Mapping

from fragpack.formats.kubernetes import api
from fragpack.formats.kubernetes.drafts import Draft
from fragpack.formats.kubernetes.dump import Dump
from fragpack.formats.kubernetes.eligibility import Selectors, tolerates
from fragpack.formats.notes import Notes

_FIRST_FLAVOR = "of a queue whose flavors are not types of GPU: the first that suits is used"


class Flavors:
    def __init__(
        self, dump: Dump, selectors: Selectors, gpu_types: Mapping[str, str], notes: Notes
    ) -> None:
        """`gpu_types` has the type of each node with cards."""
        self._flavors, self._notes = dump.all(api.ResourceFlavor), notes
        self.nodes = {
            name: selectors.index.matching(api.exactly(flavor.node_labels))
            for name, flavor in self._flavors.items()
        }
        self.types: dict[str, set[str]] = {}
        """For each flavor whose nodes are all those of some types of GPU: those types."""
        for name, nodes in self.nodes.items():
            types = {gpu_types.get(node, "") for node in nodes}
            if "" not in types and all(n in nodes for n, own in gpu_types.items() if own in types):
                self.types[name] = types

    def options(self, draft: Draft, offered: list[str], granted: Collection[str]) -> list[str]:
        """Those of one resource group that it may get. A plan picks by picking a type of GPU."""
        if len(offered) > 1 and not self._flavors.keys() >= set(offered):
            draft.unmodelled += ("a queue whose ResourceFlavors are not in the dump",)
            return offered[:1]
        names = [name for name in offered if name in granted] or self._possible(offered, draft)
        draft.awaits_flavor |= len(names) > 1 and draft.awaits_admission
        if len(names) > 1 and not self._differ_in_type(names):
            names = names[:1]
            if not draft.host:
                self._notes.untidy("pending pod", draft.id, _FIRST_FLAVOR)
        return names

    def tolerations(self, name: str) -> tuple[api.Toleration, ...]:
        return self._flavors[name].tolerations if name in self._flavors else ()

    def confine(self, draft: Draft, names: list[str]) -> None:
        """To the nodes of these flavors, with what it gets on admission."""
        if len(names) > 1 and draft.awaits_admission and not draft.flavors:
            draft.flavors = tuple(frozenset(self.types[name]) for name in names)
        known = [self._flavors[name] for name in names if name in self._flavors]
        if known and all(flavor.node_labels for flavor in known):
            alternatives = (api.exactly(flavor.node_labels) for flavor in known)
            draft.node_rules += (api.NodeSelector.any_of(*alternatives),)
        if draft.awaits_admission or not draft.pod.submitted:
            draft.tolerations += tuple(t for flavor in known for t in flavor.tolerations)

    def _possible(self, names: Collection[str], draft: Draft) -> list[str]:
        """On admission, Kueue writes the flavor's labels into the pod's selector."""
        suiting = [name for name in names if name not in self._flavors or self._suits(name, draft)]
        if len(suiting) < 2 or draft.awaits_admission or draft.host:
            return suiting
        selected = draft.pod.spec.node_selector.items()
        return [n for n in suiting if self._flavors[n].node_labels.items() <= selected] or suiting

    def _suits(self, name: str, draft: Draft) -> bool:
        flavor, spec = self._flavors[name], draft.pod.spec
        if draft.host:
            return draft.host in self.nodes[name]
        labels, tolerations = flavor.node_labels.items(), spec.tolerations + flavor.tolerations
        if not self.nodes[name] or any(spec.node_selector.get(k, v) != v for k, v in labels):
            return False
        taints = (taint for taint in flavor.node_taints if taint.excludes)
        return all(any(tolerates(own, taint) for own in tolerations) for taint in taints)

    def _differ_in_type(self, flavors: list[str]) -> bool:
        if not all(name in self.types for name in flavors):
            return False
        types = [kind for name in flavors for kind in self.types[name]]
        return len(types) == len(set(types))
