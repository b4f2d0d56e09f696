"""A plan keeps a spread in the end, but the scheduler checks it for each pod that it binds."""

import heapq
from collections import Counter, defaultdict, deque
from collections.abc import Iterable, Iterator
from typing import TypeVar

from fragpack.formats.legal_plan import Destination
from fragpack.model import Group, Machine

_Arrival = TypeVar("_Arrival", bound=Destination)


class MemberCounts:
    """A group's pods by node and by domain, while a plan is carried out."""

    def __init__(self, group: Group, machines: Iterable[Machine]) -> None:
        self._group = group
        self._on_node = Counter[str]()
        values = group.spread.values_among(machines) if group.spread else ()
        self._in_domain = dict.fromkeys(values, 0)
        self._domains_with = Counter({0: len(values)})
        """By a count of pods. With thousands of domains, this finds the least count quickly."""

    def add(self, machine: Machine, pods: int = 1) -> None:
        self._on_node[machine.id] += pods
        if (domain := self._domain(machine)) in self._in_domain:
            self._domains_with[self._in_domain[domain]] -= 1
            self._in_domain[domain] += pods
            self._domains_with[self._in_domain[domain]] += 1

    def admits(self, machine: Machine) -> bool:
        """Whether the scheduler would bind one more pod there now."""
        spread, most = self._group.spread, self._group.max_per_machine
        if most is not None and self._on_node[machine.id] >= most:
            return False
        if spread is None:
            return True
        least = min(+self._domains_with)
        return self._in_domain[self._domain(machine)] + 1 - least <= spread.max_skew

    def in_turn(self, arrivals: Iterable[_Arrival]) -> Iterator[_Arrival]:
        """Add those that can bind. The emptiest domain first binds all, if any order does."""
        queues: dict[str, deque[_Arrival]] = defaultdict(deque)
        for arrival in arrivals:
            queues[self._domain(arrival.machine)].append(arrival)
        emptiest = sorted((self._in_domain[domain], domain) for domain in queues)
        while emptiest:
            count, domain = heapq.heappop(emptiest)
            arrival = queues[domain].popleft()
            if self.admits(arrival.machine):
                self.add(arrival.machine)
                count += 1
                yield arrival
            if queues[domain]:
                heapq.heappush(emptiest, (count, domain))

    def _domain(self, machine: Machine) -> str:
        spread = self._group.spread
        return machine.labels.get(spread.label, "(none)") if spread else ""
