"""The rules of a group, and its scatter. `hosts` has the machine of each member on the cluster."""

from collections import Counter
from collections.abc import Iterator, Mapping, Set

from fragpack.model import Group, Machine


def group_faults(
    group: Group, hosts: Mapping[str, Machine], changed: Set[str], lost_a_member: bool
) -> Iterator[str]:
    """Placing or moving a member binds every rule. Evicting one binds only `min_placed`."""
    entered = {host.id for job, host in hosts.items() if job in changed}
    if hosts and (entered or lost_a_member) and len(hosts) < group.min_placed:
        yield f"has {len(hosts)} members placed, but min_placed is {group.min_placed}"
    if not entered:
        return
    if (most := group.max_per_machine) is not None:
        counts = Counter(host.id for host in hosts.values())
        for machine in sorted(entered):
            if counts[machine] > most:
                yield f"has {counts[machine]} on {machine!r}, but max_per_machine is {most}"
    if (label := group.same_label) is not None:
        values = {host.labels.get(label) for host in hosts.values()}
        if len(values) > 1 or None in values:
            yield f"is not within one value of label {label!r}"
    if group.same_gpu_type and len({host.gpu_type for host in hosts.values()}) > 1:
        yield "is on more than one GPU type"
    if (segment := group.segment) is not None:
        sizes = Counter(host.labels.get(segment.label) for host in hosts.values())
        if None in sizes or any(size % segment.size for size in sizes.values()):
            yield f"is not in whole segments of {segment.size} on each {segment.label!r}"


def scatter(group: Group, hosts: Mapping[str, Machine]) -> int:
    """Per label, the values that the members span, less one. No label is a value of its own."""
    return sum(
        len({host.labels.get(label) or (host.id,) for host in hosts.values()}) - 1
        for label in (group.near_labels if hosts else ())
    )
