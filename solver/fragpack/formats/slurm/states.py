"""What the states of jobs and nodes mean for a plan. An unknown state fails closed."""

import re

from fragpack.formats.slurm.records import Job, Node

_ENDED = {
    *("COMPLETED", "CANCELLED", "FAILED", "TIMEOUT", "NODE_FAIL", "PREEMPTED", "BOOT_FAIL"),
    *("DEADLINE", "OUT_OF_MEMORY", "REVOKED"),
}
_OPEN = {
    *("IDLE", "MIXED", "ALLOCATED", "COMPLETING", "PLANNED", "CLOUD", "DYNAMIC", "DYNAMIC_NORM"),
    *("DYNAMIC_FUTURE", "POWERED_DOWN", "POWER_UP", "POWERING_UP"),
}
# The last is how the text words one case of Resources.
_WAITS_FOR_ROOM = ("None", "Priority", "Resources", "Nodes_required_for_job_are_DOWN")
_HOLDS = ("JobHeldUser", "JobHeldAdmin")


def has_ended(job: Job) -> bool:
    return not _ENDED.isdisjoint(job.job_state) and "COMPLETING" not in job.job_state


def is_waiting(job: Job) -> bool:
    return "PENDING" in job.job_state or not (job.nodes or "COMPLETING" in job.job_state)


def closing_cause(node: Node) -> str | None:
    """Why the node takes no new job, if it takes none."""
    if closed := sorted(node.states - _OPEN):
        return f"in state {'+'.join(closed)}"
    return "kept for one user or security class" if node.owner or node.mcs_label else None


def waiting_cause(job: Job, *, plan_held: bool) -> str | None:
    """What the job waits for, if that is something other than room."""
    reason = re.split(r"\W", job.state_reason)[0] or "None"
    is_held = job.hold or not job.priority or reason in _HOLDS
    if "PENDING" not in job.job_state:
        return f"in state {'+'.join(job.job_state)}"
    if is_held and not plan_held:
        return "held"
    if job.dependency:
        return "dependent on another job"
    if reason in (*_WAITS_FOR_ROOM, *_HOLDS):
        return None
    if reason == "JobArrayTaskLimit" and job.array_max_tasks:
        return None  # The array's quota holds it back.
    return f"pending for the reason {reason}"
