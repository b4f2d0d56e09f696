"""A job over several machines stands for a gang with one member on each."""

from fragpack.model.jobs import Group, Job

GANG_KEYS = ("machine_count", "same_label", "near_labels", "segment")


def stands_for_gang(job: Job) -> bool:
    return bool(job.machine_count > 1 or job.same_label or job.near_labels or job.segment)


def gang_of(job: Job) -> tuple[Group, list[Job]]:
    """The group and its members. The only member of a job on one machine keeps the job's id."""
    count = job.machine_count
    group = Group(
        id=job.id,
        min_placed=count,
        max_per_machine=1,
        same_gpu_type=True,
        same_label=job.same_label,
        near_labels=job.near_labels,
        segment=job.segment,
    )
    stated = {name: getattr(job, name) for name in job.model_fields_set.difference(GANG_KEYS)}
    member = Job(**stated | {"group": job.id})
    ids = [f"{job.id}-{number}" for number in range(count)] if count > 1 else [job.id]
    return group, [member.model_copy(update={"id": id}) for id in ids]
