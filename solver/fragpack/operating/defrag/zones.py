"""A search that sees only the moves must not undo a spread, or what a service would survive."""

from fragpack.model import Instance, RunningJob
from fragpack.model.jobs import only_on
from fragpack.model.machine import label_values


def in_their_zones(instance: Instance) -> Instance:
    """Without services, and with their replicas and a spread's members held to their values."""
    spread = {group.id: group.spread for group in instance.groups if group.spread}
    if not (spread or instance.services):
        return instance
    machines = {machine.id: machine for machine in instance.machines}
    survive = {service.id: service.survive for service in instance.services}

    def held(job: RunningJob) -> RunningJob:
        rule, home = spread.get(job.group or ""), machines[job.machine].labels
        for label in filter(None, (survive.get(job.service or ""), rule.label if rule else None)):
            if value := home.get(label):
                job = only_on(job, label, {value})
        return job

    return without_services(
        instance.model_copy(update={"running": list(map(held, instance.running))})
    )


def without_services(instance: Instance) -> Instance:
    """Their replicas become plain jobs, which still move only to machines with the label."""
    if not instance.services:
        return instance
    survive = {service.id: service.survive for service in instance.services}
    values = {label: label_values(instance.machines, label) for label in survive.values() if label}

    def plain(job: RunningJob) -> RunningJob:
        if label := survive.get(job.service or ""):
            job = only_on(job, label, values[label])
        return job.model_copy(update={"service": None, "throughput": None}) if job.service else job

    return instance.model_copy(
        update={"services": [], "running": list(map(plain, instance.running))}
    )
