"""The rules of a group, and its scatter. `hosts` has the machine of each member on the cluster."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence, Set

from fragpack.model import Group, Machine, TopologySpread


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


def skew_faults(
    spread: TopologySpread,
    values: Sequence[str],
    homes: Mapping[str, Machine],
    hosts: Mapping[str, Machine],
    changed: Set[str],
) -> Iterator[str]:
    """For a group of which a member is placed or moved. `homes` is `hosts` before the plan."""
    label, most, allowed = spread.label, spread.max_skew, set(values)
    for job, host in hosts.items():
        if job in changed and host.labels.get(label) not in allowed:
            yield f"has {job!r} on {host.id!r}, which has none of the values of {label!r}"
            return
    before, after = (Counter(m.labels.get(label) for m in each.values()) for each in (homes, hosts))
    least = min(after[value] for value in values)
    for value in values:
        if after[value] > max(before[value], least + most):
            counts = f"{after[value]} in {label!r} {value!r} and {least} in another"
            yield f"has {counts}, but max_skew is {most}"
            return
    was, now = (max(c[v] for v in values) - min(c[v] for v in values) for c in (before, after))
    if now > max(was, most) and not changed.isdisjoint(homes.keys() & hosts.keys()):
        yield f"has moves that raise its skew over {label!r} to {now}, but max_skew is {most}"


def scatter(group: Group, hosts: Mapping[str, Machine]) -> int:
    """Less one for each label: the values spanned if near, and the most on one value if apart."""

    def counts(label: str) -> Counter[object]:
        """A machine without the label is a value of its own."""
        return Counter(host.labels.get(label) or (host.id,) for host in hosts.values())

    if not hosts:
        return 0
    spanned = sum(len(counts(label)) - 1 for label in group.near_labels)
    return spanned + sum(max(counts(label).values()) - 1 for label in group.apart_labels)
