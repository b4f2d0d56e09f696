"""Finding nodes or pods by their labels, without looking at each one for each selector."""

from collections import defaultdict
from collections.abc import Iterable, Mapping

from fragpack.formats.kubernetes.api import Pod, Requirement
from fragpack.formats.kubernetes.quantity import integer


class LabelIndex:
    def __init__(self, labels_by_id: Mapping[str, Mapping[str, str]]) -> None:
        self._everyone = set(labels_by_id)
        self._ids: dict[str, dict[str, set[str]]] = defaultdict(lambda: defaultdict(set))
        for id, labels in labels_by_id.items():
            for key, value in labels.items():
                self._ids[key][value].add(id)

    def matching(self, requirements: Iterable[Requirement]) -> set[str]:
        """The ids that meet all the requirements."""
        wanted = [self._everyone]
        unwanted: list[set[str]] = []
        for requirement in requirements:
            is_negative = requirement.operator in ("NotIn", "DoesNotExist")
            (unwanted if is_negative else wanted).append(self._named_by(requirement))
        found, *others = sorted(wanted, key=len)
        found = found.intersection(*others)
        for ids in unwanted:
            found = found - ids
        return found

    def values(self, key: str) -> Mapping[str, set[str]]:
        """The ids that have each value of a label."""
        return self._ids[key]

    def _named_by(self, requirement: Requirement) -> set[str]:
        by_value, values = self._ids[requirement.key], requirement.values
        if requirement.operator in ("Exists", "DoesNotExist"):
            values = tuple(by_value)
        elif requirement.operator in ("Gt", "Lt"):
            bound = values[0] if len(values) == 1 else ""
            values = tuple(v for v in by_value if compares(v, requirement.operator, bound))
        sets = [by_value[value] for value in values if value in by_value]
        return sets[0] if len(sets) == 1 else set().union(*sets)


class PodIndex:
    """Pods by namespace. A namespace is indexed when a selector first asks about it."""

    def __init__(self, pods: Mapping[str, Pod]) -> None:
        self._labels: dict[str, dict[str, dict[str, str]]] = defaultdict(dict)
        for id, pod in pods.items():
            self._labels[pod.metadata.namespace][id] = pod.metadata.labels
        self._indexes: dict[str, LabelIndex] = {}

    @property
    def namespaces(self) -> list[str]:
        return list(self._labels)

    def matching(self, namespace: str, requirements: Iterable[Requirement]) -> set[str]:
        if namespace not in self._indexes:
            self._indexes[namespace] = LabelIndex(self._labels.get(namespace, {}))
        return self._indexes[namespace].matching(requirements)


def compares(value: str, operator: str, bound: str) -> bool:
    """`Gt` or `Lt`, which hold between whole numbers only."""
    left, right = integer(value), integer(bound)
    if left is None or right is None:
        return False
    return left > right if operator == "Gt" else left < right
