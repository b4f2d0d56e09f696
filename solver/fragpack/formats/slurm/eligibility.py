"""Where a job may run: its partitions, its `--constraint` and the hardware that it needs.

Each rule becomes a label on the machines that meet it, and a selector on the job.
"""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence

from fragpack.formats.slurm.hostlists import hosts
from fragpack.formats.slurm.machines import PARTITION_PREFIX, Host, NodeHardware

Selector = dict[str, str | list[str]]

# A selector cannot say "not", so excluded nodes need labels. One label for each job's list would
# put too many on every machine, and one for all lists would make long selectors.
_LISTS_PER_LABEL = 32

Hosts = frozenset[int]
"""Machines, by their position."""

# A constraint is features joined by `&` and `|`, from left to right unless bracketed.
_MAX_BRACKETS = 100
_NAME = r"[^&|,()\[\]*!\s]+"
_TERM = rf"[(\[]*{_NAME}[)\]]*"
_EXPRESSION = re.compile(rf"{_TERM}(?:[&|,]{_TERM})*")
_ONE_OF = re.compile(rf"((?:{_NAME}[&,])*)\[({_NAME}(?:\|{_NAME})*)\]((?:[&,]{_NAME})*)")


class EligibilityLabels:
    def __init__(self, all_hosts: Sequence[Host], excluded_lists: Iterable[str]) -> None:
        self.hosts = all_hosts
        self._rules: dict[str, Hosts] = {}
        self._pools: dict[tuple[str, ...], list[NodeHardware]] = {}
        self._of_node = self._index(lambda host: [host.node.name])
        self._in_partition = self._index(lambda host: host.node.partitions)
        self._having = self._index(lambda host: host.node.active_features or host.node.features)
        self._exclusions: dict[str, Selector] = {"": {}}
        lists = [text for text in dict.fromkeys(excluded_lists) if text]
        for start in range(0, len(lists), _LISTS_PER_LABEL):
            self._label_exclusions(lists[start : start + _LISTS_PER_LABEL], start)
        for name in self._in_partition:  # Every partition gets its label, even one without jobs.
            self.in_partitions([name])

    def in_partitions(self, names: Sequence[str]) -> Selector:
        def members() -> Iterable[int]:
            return (index for name in names for index in self._in_partition.get(name, ()))

        return self._rule(PARTITION_PREFIX + ",".join(names), members)

    def on_nodes(self, label: str, names: Iterable[str]) -> Selector:
        return self._rule(label, lambda: (i for name in names for i in self._of_node.get(name, ())))

    def meeting(self, constraint: str) -> Selector:
        label = f"constraint/{constraint}"
        return self._rule(label, lambda: _matching(constraint, self._having))

    def with_hardware(self, name: str, suits: Callable[[NodeHardware], bool]) -> Selector:
        def members() -> Iterable[int]:
            return (index for index, host in enumerate(self.hosts) if suits(host.hardware))

        return self._rule(f"has/{name}", members)

    def excluding(self, nodes: str) -> Selector:
        return self._exclusions[nodes]

    def one_of(self, choices: list[str], within: str | None) -> str:
        """A label that is equal on machines with the same feature and the same `within` label."""
        return self._choice("one-of", choices, self._having, within)

    def one_partition(self, names: Sequence[str], within: str | None) -> str | None:
        """The same for partitions, as a job runs in one. A node counts as in its largest."""
        members = {name: self._in_partition.get(name, Hosts()) for name in names}
        choices = sorted(members, key=lambda name: -len(members[name]))
        if all(members[name] <= members[choices[0]] for name in choices[1:]):
            return within
        return self._choice("one-partition", choices, members, within)

    def _choice(
        self, kind: str, choices: list[str], members: Mapping[str, Hosts], within: str | None
    ) -> str:
        label = f"{kind}/{'|'.join(choices)}" + (f"/{within}" if within else "")
        if label not in self._rules:
            self._rules[label] = Hosts()
            for choice in reversed(choices):
                for index in members.get(choice, ()):
                    labels = self.hosts[index].machine.labels
                    if within is None or within in labels:
                        labels[label] = f"{choice}/{labels[within]}" if within else choice
        return label

    def hardware(self, selector: Selector, nodes: Sequence[str]) -> list[NodeHardware]:
        """The kinds of machine that meet these rules, among those nodes or else all."""
        key = (*selector, "", *nodes)
        if key not in self._pools:
            pool = sorted(self.meeting_all(selector, nodes))
            self._pools[key] = list(dict.fromkeys(self.hosts[index].hardware for index in pool))
        return self._pools[key]

    def meeting_all(self, selector: Selector, nodes: Sequence[str]) -> Hosts:
        named = (index for name in nodes for index in self._of_node.get(name, ()))
        pool = Hosts(named if nodes else range(len(self.hosts)))
        return pool.intersection(*(self._rules[label] for label in selector))

    def count(self, selector: Selector) -> int:
        """At most so many machines meet these rules."""
        return min((len(self._rules[label]) for label in selector), default=len(self.hosts))

    def _rule(self, label: str, members: Callable[[], Iterable[int]]) -> Selector:
        if label not in self._rules:
            self._rules[label] = Hosts(members())
            for index in self._rules[label]:
                self.hosts[index].machine.labels[label] = "true"
        return {label: "true"}

    def _label_exclusions(self, lists: list[str], start: int) -> None:
        """The label's value has the numbers of the lists that name the machine's node."""
        label, named_by = f"excluded/{start // _LISTS_PER_LABEL}", defaultdict(list)
        for number, text in enumerate(lists, start):
            for name in hosts(text):
                named_by[name].append(str(number))
        values = {}
        for host in self.hosts:
            numbers = named_by.get(host.node.name, [])
            value = host.machine.labels[label] = ",".join(numbers) or "none"
            values[value] = numbers
        for number, text in enumerate(lists, start):
            allowed = [value for value, numbers in values.items() if str(number) not in numbers]
            self._exclusions[text] = {label: allowed or "none"}

    def _index(self, keys_of: Callable[[Host], Iterable[str]]) -> dict[str, Hosts]:
        found = defaultdict(list)
        for index, host in enumerate(self.hosts):
            for key in keys_of(host):
                found[key].append(index)
        return {key: Hosts(indices) for key, indices in found.items()}


def is_modelled_constraint(constraint: str, node_count: int) -> bool:
    """Counts, as in `a*2`, are not; nor are square brackets around more than plain choices."""
    opened, closed = (len(re.findall(marks, constraint)) for marks in (r"[(\[]", r"[)\]]"))
    if not _EXPRESSION.fullmatch(constraint) or opened != closed or opened > _MAX_BRACKETS:
        return False
    return node_count == 1 or "[" not in constraint or bool(bracketed_choices(constraint))


def bracketed_choices(constraint: str) -> list[str]:
    """The features of `[a|b]`, of which all the job's nodes must have the same one."""
    found = _ONE_OF.fullmatch(constraint)
    return found[2].split("|") if found else []


def _matching(constraint: str, having: Mapping[str, Hosts]) -> Hosts:
    return _evaluate(iter(re.findall(rf"{_NAME}|\S", constraint)), having)


def _evaluate(tokens: Iterator[str], having: Mapping[str, Hosts]) -> Hosts:
    result, operator = Hosts(), "|"
    for token in tokens:
        if token in (")", "]"):
            break
        if token in ("&", ",", "|"):
            operator = token
            continue
        operand = _evaluate(tokens, having) if token in ("(", "[") else having.get(token, Hosts())
        result = result | operand if operator == "|" else result & operand
    return result
