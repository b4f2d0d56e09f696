"""Advance reservations: closures of their nodes, and the jobs that may run in them."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from datetime import datetime, timedelta
from typing import Any

from fragpack.formats.notes import Notes
from fragpack.formats.slurm.dump import RESERVATION_COMMAND, SlurmDump
from fragpack.formats.slurm.hostlists import hosts
from fragpack.formats.slurm.records import SlurmJob, SlurmReservation

_MOST_REPEATS, _REPEATED_FOR = 48, timedelta(weeks=6)
# By flag, the days from one time to the next, for an end on Monday to Sunday.
_DAYS_TO_NEXT = {
    "HOURLY": (1 / 24,) * 7,
    "DAILY": (1,) * 7,
    "WEEKDAY": (1, 1, 1, 1, 3, 2, 1),
    "WEEKEND": (5, 4, 3, 2, 1, 1, 6),
    "WEEKLY": (7,) * 7,
}
# With any of these, its jobs are not bound to its nodes and times.
_LOOSE = ("FLEX", "ANY_NODES", "LICENSE_ONLY", "TIME_FLOAT")

Span = tuple[int | None, int | None]
"""A start and an end, as a closure has them."""


def label_of(reservation: str) -> str:
    """Both the label of its nodes and the name of their closures."""
    return f"reservation/{reservation}"


class AdvanceReservations:
    def __init__(self, dump: SlurmDump, last_end: Callable[[str], float], notes: Notes) -> None:
        """`last_end` says when the jobs that run on a node have ended."""
        self._known, self._now, self._last_end = dump.reservations, dump.now, last_end
        self._nodes = {
            name: list(dump.nodes) if each.node_list == "ALL" else hosts(each.node_list)
            for name, each in self._known.items()
        }
        self._spans = {name: list(_spans(each)) for name, each in self._known.items()}
        self._on_node: dict[str, list[SlurmReservation]] = defaultdict(list)
        self._partial: set[str] = set()
        self._busy_until: dict[str, float] = {}
        for name, each in self._known.items():
            for node in self._nodes[name]:
                self._on_node[node].append(each)
            # At first, Slurm shows only how many cores it has, and not which.
            nodes = filter(None, map(dump.nodes.get, self._nodes[name]))
            if each.core_specializations or 0 < each.core_count < sum(
                n.sockets * n.cores for n in nodes
            ):
                self._partial.add(name)
            if reading := _rough_reading(each, is_partial=name in self._partial):
                notes.untidy("reservation", name, reading)

    def nodes_of(self, name: str) -> Sequence[str]:
        return self._nodes.get(name, ())

    def closures(self, node: str) -> list[dict[str, Any]]:
        return [
            {"start": start, "end": end, "name": label_of(each.name)}
            for each in self._on_node.get(node, ())
            for start, end in self._spans[each.name]
        ]

    def explained_states(self, node: str) -> set[str]:
        """The states that the node has only until a reservation of the dump ends."""
        begun = [each for each in self._on_node.get(node, ()) if each.start_time <= self._now]
        if any("MAINT" in each.flags for each in begun):
            return {"RESERVED", "MAINT", "MAINTENANCE"}
        return {"RESERVED"} if begun else set()

    def tolerated(self, name: str) -> list[str]:
        """The closures that do not bind the reservation's jobs."""
        if (own := self._known.get(name)) is None:
            return []
        return [label_of(each.name) for each in self._known.values() if _overrides(own, each)]

    def opening(self, name: str) -> int:
        return int(self._known[name].start_time)

    def admit(self, job: SlurmJob, arrival: int, seconds: float) -> str | None:
        """Count the job in, or return what is in doubt. Jobs must come in the queue's order.

        No rule can say "start before it ends". So a job counts only if that holds even when the
        reservation's jobs run one at a time.
        """
        if (own := self._known.get(name := job.resv_name)) is None:
            if "," in name:
                return "in any of several reservations, which is not modelled"
            return f"in a reservation that the dump lacks: add the output of {RESERVATION_COMMAND}"
        is_loose = not self._nodes[name] or not set(_LOOSE).isdisjoint(own.flags)
        if is_loose or own.fault or name in self._partial:
            return "in a reservation that is not one of whole nodes and fixed times"
        if name not in self._busy_until:
            ends = map(self._last_end, self._nodes[name])
            self._busy_until[name] = max(self._now, own.start_time, *ends)
        start = max(self._busy_until[name], arrival)
        if job.dependency or start >= own.end_time or self._is_crossed(own, start + seconds):
            return "not sure to start before its reservation ends"
        self._busy_until[name] = start + seconds
        return None

    def _is_crossed(self, own: SlurmReservation, until: float) -> bool:
        """Whether another reservation keeps its jobs off some of its nodes before then."""
        others = {each.name: each for node in self._nodes[own.name] for each in self._on_node[node]}
        return any(
            (start or 0) < until and (end or math.inf) > max(own.start_time, self._now)
            for name, other in others.items()
            if not _overrides(own, other)
            for start, end in self._spans[name]
        )


def _overrides(own: SlurmReservation, other: SlurmReservation) -> bool:
    may_overlap = "OVERLAP" in own.flags and "MAINT" not in other.flags
    return other is own or "MAINT" in own.flags or may_overlap


def _rough_reading(reservation: SlurmReservation, *, is_partial: bool) -> str | None:
    if reservation.fault:
        return f"whose nodes stay closed, with a record that cannot be read: {reservation.fault}"
    if is_partial:
        return "of some cores only: it closes their whole nodes"
    if "TIME_FLOAT" in reservation.flags:
        return "with a floating start: it closes its nodes from that start on"
    if "MAGNETIC" in reservation.flags:
        return "that is magnetic: only jobs that name it are planned in it, though others may join"
    return None


def _spans(reservation: SlurmReservation) -> Iterator[Span]:
    """The last of a series has no end, so that nothing is promised beyond those written out."""
    first, last = int(reservation.start_time), int(reservation.end_time)
    days = next((each for flag, each in _DAYS_TO_NEXT.items() if flag in reservation.flags), None)
    if reservation.fault:
        yield None, None
    elif "TIME_FLOAT" in reservation.flags or not last:
        yield first, None
    elif days is None:
        yield from [(first, last)] if first < last else ()
    else:
        # Slurm repeats it by the local clock.
        start, end = datetime.fromtimestamp(first), datetime.fromtimestamp(last)
        limit = start + _REPEATED_FOR
        for _ in range(_MOST_REPEATS):
            if start >= limit:
                break
            if start.timestamp() < end.timestamp():
                yield int(start.timestamp()), int(end.timestamp())
            step = timedelta(days[end.weekday()])
            start, end = start + step, end + step
        yield int(start.timestamp()), None
