"""Why jobs are left when a forecast ends, and whether they could ever start."""

import numpy as np

from fragpack.engine.compiling import compile_instance, expanded
from fragpack.engine.explanations.choices import reasons_of_plan
from fragpack.engine.scheduling.cluster import ClusterOverTime
from fragpack.engine.scheduling.snapshots import Snapshots
from fragpack.engine.scheduling.timeline import Timeline
from fragpack.model import Instance, Unplaced
from fragpack.model.dependencies import released
from fragpack.wording import listed


def without_start(cluster: ClusterOverTime, timeline: Timeline) -> dict[str, dict[str, object]]:
    """By job, fields of its row: a plan's reason, once every job with a known end has ended."""
    if not len(rows := np.append(timeline.queue, timeline.dependants.held)):
        return {}
    left = Snapshots(cluster).instance(np.sort(rows), timeline.now)
    # Nothing says when a machine that is down or cordoned comes back.
    reopened = {"closures": [], "schedulable": True}
    machines = [machine.model_copy(update=reopened) for machine in left.machines]
    changes = {"machines": machines, "running": [], "jobs": list(map(released, left.jobs))}
    at_best = _reasons(left.model_copy(update=changes), cluster.weights)
    awaited = {job.id: job.withheld_until for job in left.jobs}
    found: dict[str, dict[str, object]] = {}
    for row, best in zip(_reasons(left, cluster.weights), at_best, strict=True):
        fields: dict[str, object] = dict(row) | {"outlook": "unknown"}
        if row.reason == "withheld":
            if names := awaited.get(row.job):
                fields["detail"] = f"waits for {listed(names)}, whose end is unknown"
        elif best.reason != "passed_over":
            fields |= {"outlook": "never"} | (dict(best) if row.reason == "passed_over" else {})
        elif row.reason == "passed_over":
            fields["detail"] = "waits its turn behind a job whose start is unknown"
        else:
            fields["detail"] = f"waits for an end that is unknown: {row.detail}"
        found[row.job] = fields
    return found


def _reasons(instance: Instance, weights: dict[str, float]) -> list[Unplaced]:
    instance = expanded(instance)
    return reasons_of_plan(instance, compile_instance(instance, weights)).unplaced
