"""Small workloads for the tests of replays and sweeps."""

from random import Random

from fragpack import Instance


def cluster(jobs, machines=1, slots=(100,), **fields):
    machine = {"cpu_units": 64, "memory_units": 64, "gpu_slots": list(slots)}
    return Instance(
        machines=[machine | {"id": f"m{at}"} for at in range(machines)], jobs=jobs, **fields
    )


def job(name, units=100, **fields):
    return {"id": name, "gpu_units": units, **fields}


def workload(seed, count=60, **fields):
    """Mixed jobs with times, more than the cluster holds at once."""
    rng, jobs = Random(seed), []
    for at in range(count):
        units = rng.choice([0, 20, 30, 50, 70, 100, 100])
        jobs.append(
            job(
                f"j{at}",
                units,
                gpu_count=rng.choice([1, 2, 4]) if units == 100 else 1,
                cpu_units=rng.choice([2, 8, 20]),
                arrival=at,
                duration=rng.randint(5, 60),
            )
        )
    return cluster(jobs, machines=5, slots=[100] * 4, **fields)


def with_times(instance, seed, latest_arrival=30):
    """The instance at time 0, with an arrival and a duration for each job."""
    rng = Random(seed)

    def timed(job, arrival):
        return job.model_copy(update={"arrival": arrival, "duration": rng.randint(5, 60)})

    return instance.replace(
        jobs=[timed(job, rng.randint(0, latest_arrival)) for job in instance.jobs],
        running=[timed(job, 0) for job in instance.running],
    )
