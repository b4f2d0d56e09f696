"""Where a pod may run: selectors, affinity, taints and volumes, as labels and names to match."""

from collections import Counter, defaultdict
from collections.abc import Collection, Hashable, Iterable, Mapping
from functools import cache

from fragpack.formats.kubernetes import api, marks
from fragpack.formats.kubernetes.drafts import Draft
from fragpack.formats.kubernetes.dump import Dump
from fragpack.formats.kubernetes.labels import LabelIndex, compares

Selector = dict[str, list[str]]

_MANY_NODES = {"ReadWriteMany", "ReadOnlyMany"}
_ZONE_LABELS = ("topology.kubernetes.io/zone", "topology.kubernetes.io/region")
_ARCH, _OS = "kubernetes.io/arch", "kubernetes.io/os"
_DEFAULT_CLASS = "storageclass.kubernetes.io/is-default-class"
_SELECTED_NODE = "volume.kubernetes.io/selected-node"


class Selectors:
    """Restates what pods require of nodes, and gives the nodes the labels that this takes.

    A selector can only list values. Any other rule gets one label, on the nodes that meet it.
    """

    def __init__(self, nodes: Mapping[str, api.V1Node]) -> None:
        self.labels = {name: dict(sorted(n.metadata.labels.items())) for name, n in nodes.items()}
        self.index = LabelIndex({n: own | {api.NODE_NAME: n} for n, own in self.labels.items()})
        self._label_of: dict[api.NodeSelector, str] = {}
        self._label_of_cards: dict[frozenset[str], str] = {}
        self._nodes = nodes
        self._platforms = {key: frozenset(self.index.values(key)) for key in (_ARCH, _OS)}
        self._mixed = [key for key, values in self._platforms.items() if len(values) > 1]
        self._platform_selector = cache(self._without_other_platforms)
        self._allowed: dict[Hashable, frozenset[str]] = {}

    def allowed_nodes(self, draft: Draft, more: tuple[api.Toleration, ...] = ()) -> frozenset[str]:
        """Those that its labels and tolerations allow."""
        spec, selector = draft.pod.spec, draft.node_selector
        rules = tuple(filter(None, (spec.node_affinity, *draft.node_rules)))
        tolerations = spec.tolerations + draft.tolerations + draft.assumed_tolerations + more
        if (key := (*selector.items(), rules, tolerations)) not in self._allowed:
            found = self.index.matching(api.exactly(selector))
            self._allowed[key] = frozenset(
                name
                for name in found.intersection(*map(self.nodes_meeting, rules))
                if tolerates_all(tolerations, self._nodes[name].taints)
            )
        return self._allowed[key]

    def restate(self, exact: Mapping[str, str], rules: Iterable[api.NodeSelector]) -> Selector:
        selector = {key: [value] for key, value in exact.items()}
        for rule in rules:
            terms = rule.node_selector_terms
            needs = _requirements(terms[0]) if len(terms) == 1 else ()
            if needs and all(_is_short_list(need) for need in needs):
                for need in needs:
                    allowed = selector.get(need.key, need.values)
                    selector[need.key] = [value for value in allowed if value in need.values]
            else:
                selector[self._label_for(rule)] = ["true"]
        for name in selector.get(api.NODE_NAME, ()):
            if name in self.labels:
                self.labels[name][api.NODE_NAME] = name
        return selector

    def platform_of(self, draft: Draft) -> Selector:
        """Its image may run on no other than it has. No scheduler checks that, or `spec.os`."""
        needed = {_OS: draft.pod.spec.os} if draft.pod.spec.os else {}
        for key in self._mixed if draft.host else ():
            if (own := self.labels[draft.host].get(key)) and not _selects(draft, key):
                needed[key] = own
        return self._platform_selector(*needed.items()) if needed else {}

    def _without_other_platforms(self, *needed: tuple[str, str]) -> Selector:
        needs = [
            api.Requirement(key, "NotIn", tuple(sorted(others)))
            for key, own in needed
            if (others := self._platforms[key] - {own})
        ]
        # Every node has a name. That keeps this rule, and so its label, apart from pods' own.
        rule = api.NodeSelector.any_of([api.Requirement(api.NODE_NAME, "Exists"), *needs])
        return {self._label_for(rule, marks.PLATFORM_LABEL): ["true"]} if needs else {}

    def _label_for(self, rule: api.NodeSelector, stem: str = "fragpack/affinity-") -> str:
        if (label := self._label_of.get(rule)) is None:
            self._label_of[rule] = label = f"{stem}{len(self._label_of) + 1}"
            for name in self.nodes_meeting(rule):
                self.labels[name][label] = "true"
        return label

    @property
    def rule_labels(self) -> Mapping[api.NodeSelector, str]:
        """The label that stands for each rule so far."""
        return self._label_of

    def only_cards_of(self, nodes: frozenset[str]) -> Selector:
        if (label := self._label_of_cards.get(nodes)) is None:
            label = f"{marks.CARDS_LABEL}{len(self._label_of_cards) + 1}"
            self._label_of_cards[nodes] = label
            for name in nodes:
                self.labels[name][label] = "true"
        return {label: ["true"]}

    def nodes_meeting(self, rule: api.NodeSelector) -> set[str]:
        """Terms are alternatives, and an empty one matches nothing."""
        terms = filter(None, map(_requirements, rule.node_selector_terms))
        return set().union(*map(self.index.matching, terms))


def _requirements(term: api.NodeTerm) -> tuple[api.Requirement, ...]:
    return term.match_expressions + term.match_fields


def _selects(draft: Draft, label: str) -> bool:
    keys, affinity = (label, f"beta.{label}"), draft.pod.spec.node_affinity
    if any(key in draft.node_selector for key in keys):
        return True
    terms = affinity.node_selector_terms if affinity else ()
    return bool(terms) and all(any(n.key in keys for n in t.match_expressions) for t in terms)


def _is_short_list(need: api.Requirement) -> bool:
    # A long one would be repeated for every replica.
    return need.operator == "In" and len(need.values) <= 8


class Taints:
    """Names the taints that exclude pods, and finds those that a pod tolerates."""

    def __init__(self, nodes: Iterable[api.V1Node]) -> None:
        self._by_key: dict[str, dict[api.Taint, str]] = defaultdict(dict)
        self._known: dict[tuple[api.Toleration, ...], list[str]] = {}
        self._covered = cache(self._covered_by)
        for node in nodes:
            for taint, name in excluding_taints(node).items():
                # A toleration with an empty key may cover any taint.
                self._by_key[taint.key][taint] = self._by_key[""][taint] = name

    def tolerated(self, tolerations: Iterable[api.Toleration]) -> list[str]:
        relevant = tuple([each for each in tolerations if each.key in self._by_key])
        if (names := self._known.get(relevant)) is None:
            self._known[relevant] = names = sorted(set().union(*map(self._covered, relevant)))
        return names.copy()

    def _covered_by(self, toleration: api.Toleration) -> list[str]:
        taints = self._by_key[toleration.key].items()
        return [name for taint, name in taints if tolerates(toleration, taint)]


def excluding_taints(node: api.V1Node) -> dict[api.Taint, str]:
    """Each with its name."""
    return {taint: _taint_name(taint) for taint in node.taints if taint.excludes}


def _taint_name(taint: api.Taint) -> str:
    """As `kubectl taint` writes it."""
    key_and_value = f"{taint.key}={taint.value}" if taint.value else taint.key
    return f"{key_and_value}:{taint.effect}"


def tolerates(toleration: api.Toleration, taint: api.Taint) -> bool:
    if toleration.key not in ("", taint.key) or toleration.effect not in ("", taint.effect):
        return False
    if toleration.operator in ("Gt", "Lt"):
        return compares(taint.value, toleration.operator, toleration.value)
    return toleration.operator == "Exists" or toleration.value == taint.value


def tolerates_all(tolerations: Collection[api.Toleration], taints: Iterable[api.Taint]) -> bool:
    excluding = (taint for taint in taints if taint.excludes)
    return all(any(tolerates(own, taint) for own in tolerations) for taint in excluding)


def add_volume_rules(drafts: Iterable[Draft], dump: Dump) -> None:
    used = [
        (draft, id, template)
        for draft in drafts
        if draft.pod.spec.volumes
        for id, template in _claims(draft.pod).items()
    ]
    users = Counter(id for _, id, _ in used)
    for draft, id, template in used:
        claim = dump.all(api.PersistentVolumeClaim).get(id)
        spec = claim.spec if claim else template
        if spec is None:
            draft.unmodelled += ("a volume claim that is not in the dump",)
            continue
        if users[id] > 1 and not _MANY_NODES & {*spec.access_modes}:
            draft.unmodelled += ("a shared volume that only one node can mount",)
        is_tied = users[id] > 1 or (claim and _SELECTED_NODE in claim.metadata.annotations)
        if volume := dump.all(api.PersistentVolume).get(spec.volume_name):
            draft.node_rules += _reach_of(volume)
        elif spec.volume_name or draft.host:
            draft.unmodelled += ("a volume claim whose PersistentVolume is not in the dump",)
        elif not is_tied and (storage := _made_on_any_node(spec, dump)):
            if storage.node_affinity:
                draft.node_rules += (storage.node_affinity,)
            draft.needs_scheduler = True
        else:
            draft.unmodelled += ("a volume claim that is not bound",)


def _claims(pod: api.Pod) -> dict[str, api.ClaimSpec | None]:
    """Each with its template, if it is made along with the pod."""
    return {
        pod.metadata.qualified(v.claim or f"{pod.metadata.name}-{v.name}"): v.ephemeral
        for v in pod.spec.volumes
        if v.claim or v.ephemeral
    }


def _reach_of(volume: api.PersistentVolume) -> tuple[api.NodeSelector, ...]:
    if volume.node_affinity:
        return (volume.node_affinity,)
    labels = volume.metadata.labels
    zones = [
        api.Requirement(key, "In", tuple(labels[key].split("__")))
        for key in _ZONE_LABELS
        if key in labels
    ]
    return (api.NodeSelector.any_of(zones),) if zones else ()


def _made_on_any_node(claim: api.ClaimSpec, dump: Dump) -> api.StorageClass | None:
    """The claim's class, if that makes a volume wherever the pod is scheduled."""
    classes = dump.all(api.StorageClass)
    defaults = (name for name, c in classes.items() if c.metadata.mark(_DEFAULT_CLASS) == "true")
    stated = claim.storage_class_name
    found = classes.get(next(defaults, "") if stated is None else stated)
    if found is None or found.provisioner == "kubernetes.io/no-provisioner":
        return None
    return found if found.volume_binding_mode == "WaitForFirstConsumer" else None
