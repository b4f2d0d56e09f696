"""Node selectors, node affinity and taints, restated as labels and names that must match."""

from collections import defaultdict
from collections.abc import Iterable, Mapping

from fragpack.formats.kubernetes import api
from fragpack.formats.kubernetes.labels import LabelIndex, compares

Selector = dict[str, list[str]]


class Selectors:
    """Restates what pods require of nodes, and gives the nodes the labels that this takes.

    A selector can only list values. Any other rule gets one label, on the nodes that meet it.
    """

    def __init__(self, nodes: Mapping[str, api.Node]) -> None:
        self.labels = {name: dict(sorted(n.metadata.labels.items())) for name, n in nodes.items()}
        self.index = LabelIndex({n: own | {api.NODE_NAME: n} for n, own in self.labels.items()})
        self._label_of: dict[api.NodeSelector, str] = {}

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
            self.labels.get(name, {})[api.NODE_NAME] = name
        return selector

    def _label_for(self, rule: api.NodeSelector) -> str:
        if (label := self._label_of.get(rule)) is None:
            self._label_of[rule] = label = f"fragpack/affinity-{len(self._label_of) + 1}"
            # Terms are alternatives, and an empty one matches nothing.
            for needs in filter(None, map(_requirements, rule.node_selector_terms)):
                for name in self.index.matching(needs):
                    self.labels[name][label] = "true"
        return label


def _requirements(term: api.NodeTerm) -> tuple[api.Requirement, ...]:
    return term.match_expressions + term.match_fields


def _is_short_list(need: api.Requirement) -> bool:
    # A long one would be repeated for every replica.
    return need.operator == "In" and len(need.values) <= 8


class Taints:
    """Names the taints that exclude pods, and finds those that a pod tolerates."""

    def __init__(self, nodes: Iterable[api.Node]) -> None:
        self._by_key: dict[str, dict[api.Taint, str]] = defaultdict(dict)
        self._known: dict[api.Toleration, list[str]] = {}
        for node in nodes:
            for taint, name in excluding_taints(node).items():
                self._by_key[taint.key][taint] = self._by_key[""][taint] = name

    def tolerated(self, tolerations: Iterable[api.Toleration]) -> list[str]:
        relevant = [toleration for toleration in tolerations if toleration.key in self._by_key]
        return sorted({name for toleration in relevant for name in self._covered_by(toleration)})

    def _covered_by(self, toleration: api.Toleration) -> list[str]:
        if (names := self._known.get(toleration)) is None:
            taints = self._by_key[toleration.key].items()
            names = [name for taint, name in taints if tolerates(toleration, taint)]
            self._known[toleration] = names
        return names


def excluding_taints(node: api.Node) -> dict[api.Taint, str]:
    """Each with its name, as `kubectl taint` writes it."""
    return {
        taint: f"{taint.key}{'=' * bool(taint.value)}{taint.value}:{taint.effect}"
        for taint in node.taints
        if taint.excludes
    }


def tolerates(toleration: api.Toleration, taint: api.Taint) -> bool:
    if toleration.key not in ("", taint.key) or toleration.effect not in ("", taint.effect):
        return False
    if toleration.operator in ("Gt", "Lt"):
        return compares(taint.value, toleration.operator, toleration.value)
    return toleration.operator == "Exists" or toleration.value == taint.value
