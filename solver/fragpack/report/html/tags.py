"""What operators know jobs and machines by: teams, ranks, gangs and racks."""

from collections import Counter

from fragpack.checker.quotas import CAPS
from fragpack.model import Instance

_MAX_TOPOLOGY_LABELS = 3


def teams_of(instance: Instance) -> dict[str, str]:
    """By job, its first quota that is more than a budget for disruptions."""
    budgets = {
        quota.id
        for quota in instance.quotas
        if quota.disruptions is not None and all(getattr(quota, cap) is None for cap in CAPS)
    }
    return {
        job.id: team
        for job in (*instance.running, *instance.jobs)
        if (team := next((name for name in job.quotas if name not in budgets), None))
    }


def topology_labels(instance: Instance) -> list[str]:
    """The labels that gangs' rules name, and any that is called a rack. The finest come first."""
    named = {
        label
        for group in instance.groups
        for label in (group.same_label, group.segment and group.segment.label, *group.near_labels)
    }
    values = Counter(name for name, _ in {p for m in instance.machines for p in m.labels.items()})
    labels = [name for name in values if name in named or name.lower().split("/")[-1] == "rack"]
    return sorted(labels, key=lambda name: (-values[name], name))[:_MAX_TOPOLOGY_LABELS]
