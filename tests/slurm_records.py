"""Small Slurm records, in the JSON of 24.11, and their import."""

import json
import re
import warnings

from fragpack import Placement, Plan, check, export_slurm, forecast, import_slurm
from fragpack.model import Unplaced
from fragpack.model.room import Room, excluding_rule

NOW, HOUR = 1_800_000_000, 3600


def number(value):
    return {"set": value is not None, "infinite": False, "number": value or 0}


def node(name="n1", gres="gpu:a100:4", **fields):
    sizes = {"cpus": 32, "real_memory": 64000, "threads": 1, "sockets": 2, "cores": 16}
    state = {"state": ["IDLE"], "gres_used": "", "partitions": ["main"]}
    return {"name": name, "gres": gres} | sizes | state | fields


def pending(id=1, **fields):
    record = {
        "job_id": id,
        "job_state": ["PENDING"],
        "state_reason": "Resources",
        "partition": "main",
        "required_switches": 0,
        "scheduled_nodes": "",
        "job_resources": None,
    }
    counts = {"cpus": 1, "node_count": 1, "tasks": 1, "priority": 100, "memory_per_cpu": 100}
    counts |= {key: fields.pop(key) for key in counts if key in fields}
    return record | {key: number(value) for key, value in counts.items()} | fields


def running(id, held, cpus=1, memory=100, **fields):
    """`held` has the GRES of each node."""
    each = {"cpus": {"count": cpus}, "memory": {"allocated": memory}}
    record = {
        "job_state": ["RUNNING"],
        "nodes": ",".join(held),
        "gres_detail": list(held.values()),
        "job_resources": {"nodes": {"allocation": [{"name": name} | each for name in held]}},
    }
    return pending(id, cpus=cpus * len(held), **record | fields)


def reservation(name, nodes, start, end, *flags):
    """Its times are in hours from now."""
    times = {
        "start_time": number(int(NOW + start * HOUR)),
        "end_time": number(int(NOW + end * HOUR)),
    }
    return {"name": name, "node_list": nodes, "flags": list(flags)} | times


class Imported:
    """An instance, and what its import warned of."""

    def __init__(self, *paths, **options):
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            self.instance = import_slurm(*paths, **options)
        self.said = "\n".join(str(warning.message) for warning in caught)
        self.jobs = {job.id: job for job in (*self.instance.jobs, *self.instance.running)}
        self.machines = {machine.id: machine for machine in self.instance.machines}
        self.groups = {group.id: group for group in self.instance.groups}

    def eligible(self, id):
        return [name for name, m in self.machines.items() if not excluding_rule(self.jobs[id], m)]

    def free(self, machine):
        """CPUs, memory, and the units of each card."""
        room = Room.of(self.machines[machine])
        for job in self.instance.running:
            if job.machine == machine:
                room.take(job, job.slots, job.starts)
        return room.cpu_units // 1000, room.memory_units, room.gpu_slots

    def starts(self, method=None):
        """By Slurm's job, its forecast start in hours from `NOW`, or else its outlook."""
        return {
            row.gang or row.job: row.outlook if row.start is None else (row.start - NOW) / HOUR
            for row in forecast(self.instance, method).jobs
        }

    def plan(self, spots):
        """From a machine, or a machine and slots, by job."""
        spots = {id: (spot, []) if isinstance(spot, str) else spot for id, spot in spots.items()}
        return Plan(
            placements=[Placement(job=id, machine=m, slots=s) for id, (m, s) in spots.items()],
            unplaced=[Unplaced(job=j.id) for j in self.instance.jobs if j.id not in spots],
        )

    def allows(self, spots):
        return not check(self.instance, self.plan(spots)).violations

    def pins(self, spots):
        """The nodes that the script gives each job, and the script."""
        with warnings.catch_warnings(action="ignore"):
            script = export_slurm(self.instance, self.plan(spots))
        return dict(re.findall(r"JobId=(\d\S*) ReqNodeList=(\S+)", script)), script


def import_records(
    folder, nodes, jobs=(), partitions=None, text=None, reservations=None, **options
):
    lists = {"nodes": nodes, "jobs": None if jobs is None else list(jobs), "partitions": partitions}
    lists["reservations"], paths = reservations, []
    for key, records in lists.items():
        if records is not None:
            paths.append(folder / f"{key}.json")
            paths[-1].write_text(json.dumps({key: records, "last_update": number(NOW)}))
    if text is not None:
        paths.append(folder / "more.txt")
        paths[-1].write_text(text)
    return Imported(*paths, **options)
