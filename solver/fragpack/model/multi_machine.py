"""A job over several machines stands for a gang with one member on each."""

from fragpack.model.jobs import Group, Job

GANG_KEYS = ("machine_count", "same_label", "near_labels", "segment")


def stands_for_gang(job: Job) -> bool:
    """One with shapes does so only once it has a shape."""
    has_rules = job.machine_count > 1 or job.same_label or job.near_labels or job.segment
    return bool(has_rules) and not job.shapes


def group_of(job: Job) -> Group:
    return Group(
        id=job.id,
        min_placed=job.machine_count,
        max_per_machine=1,
        same_gpu_type=True,
        same_label=job.same_label,
        near_labels=job.near_labels,
        segment=job.segment,
    )


def member_ids(job: Job) -> list[str]:
    """The only member of a job on one machine keeps the job's id."""
    count = job.machine_count
    return [f"{job.id}-{number}" for number in range(count)] if count > 1 else [job.id]


def gang_of(job: Job) -> tuple[Group, list[Job]]:
    """The group and its members."""
    stated = {name: getattr(job, name) for name in job.model_fields_set.difference(GANG_KEYS)}
    member = Job(**stated | {"group": job.id})
    return group_of(job), [member.model_copy(update={"id": id}) for id in member_ids(job)]


def segment_fault(group: Group, members: int) -> str | None:
    """Say so if no number of members that may start makes whole segments."""
    if group.segment is None or members - members % group.segment.size >= max(group.min_placed, 1):
        return None
    return f"has a segment of {group.segment.size}, which does not divide its {members} members"
