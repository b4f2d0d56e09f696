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
_UNMODELLED_FLAGS = {
    "GRES_BINDING_ENFORCED": "--gres-flags=enforce-binding",
    "SPREAD_JOB": "--spread-job",
}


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


def unmodelled_option(job: Job) -> str | None:
    """An option of the job that bears on where or whether it may start, and that no rule covers."""
    options = {
        "a heterogeneous allocation": job.het_job_id,
        "--reservation": job.resv_name,
        "--licenses": job.licenses,
        "a burst buffer": job.burst_buffer,
        "--batch": job.batch_features,
        "--contiguous": job.contiguous and job.node_count > 1,
        "--core-spec": job.core_spec or job.thread_spec,
    }
    found = [name for name, is_used in options.items() if is_used]
    found += [option for flag, option in _UNMODELLED_FLAGS.items() if flag in job.flags]
    harmless = ("none", "true", "node", "no", "false", "ok", "yes", "oversubscribe")
    found += [f"--exclusive={word}" for word in sorted(job.sharing.difference(harmless))]
    return found[0] if found else None
