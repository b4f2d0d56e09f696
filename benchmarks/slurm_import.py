"""Time and memory of `fragpack import slurm` on a large made-up cluster, as JSON and as text.

Each node has 64 cores and 8 GPUs, and there are ten jobs a node, of which about three run. The
records are padded to the size of Slurm's own: the JSON is indented, and lists every core of each
node that a job runs on.
"""

import argparse
import json
import os
import random
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

import msgspec

CORES, CARDS, JOBS_A_NODE, NODES_A_SWITCH, NOW = 64, 8, 10, 32, 1_800_000_000
TYPES = ("a100", "h100", "l40s")
MOST_SECONDS, MOST_BYTES = 30, 2e9


@dataclass
class Job:
    id: int
    nodes: int
    cards: int
    cpus: int
    memory: int
    minutes: int
    account: str
    partition: str
    features: str = ""
    excluded: str = ""
    hosts: list[str] = field(default_factory=list)
    first_card: int = 0

    @property
    def held(self) -> str:
        last = self.first_card + self.cards - 1
        return f"gpu:{self.partition}:{self.cards}(IDX:{self.first_card}-{last})"


def type_of(node: int) -> str:
    return TYPES[node // NODES_A_SWITCH % len(TYPES)]


def make_jobs(node_count: int) -> list[Job]:
    rng, jobs = random.Random(0), []

    def add(nodes: int, cards: int, partition: str, **more: object) -> None:
        cpus, memory = cards * rng.choice((2, 4, 6, 8)), cards * 4000 * rng.randint(1, 24)
        minutes, account = 30 * rng.randint(1, 48), f"team{rng.randrange(200)}"
        jobs.append(
            Job(len(jobs) + 1, nodes, cards, cpus, memory, minutes, account, partition, **more)
        )

    for first in range(0, node_count, 4):
        nodes = range(first, min(first + 4, node_count))
        if rng.random() < 0.25:
            add(len(nodes), CARDS, type_of(first), hosts=[f"n{node:05}" for node in nodes])
            continue
        for node in nodes:
            card = 0
            while card + (cards := rng.choice((1, 1, 2, 4))) <= CARDS:
                add(1, cards, type_of(node), hosts=[f"n{node:05}"], first_card=card)
                card += cards
    while len(jobs) < JOBS_A_NODE * node_count:
        nodes = rng.choice((2, 4, 8)) if rng.random() < 0.05 else 1
        cards = CARDS if nodes > 1 else rng.choice((1, 1, 2, 4, 8))
        excluded = f"n{rng.randrange(100):05}" if rng.random() < 0.05 else ""
        add(nodes, cards, rng.choice(TYPES), features=rng.choice(("", "ib")), excluded=excluded)
    return jobs


def number(value: int) -> dict[str, object]:
    return {"set": True, "infinite": False, "number": value}


def padding(texts: int, numbers: int) -> dict[str, object]:
    """Stands for the fields that an import does not read."""
    unread = {f"unread_text_{index}": "some text" for index in range(texts)}
    return unread | {f"unread_number_{index}": number(0) for index in range(numbers)}


def json_job(job: Job) -> dict[str, object]:
    cores = [{"index": index, "status": ["UNALLOCATED"]} for index in range(CORES)]
    each = {"cpus": {"count": job.cpus}, "memory": {"allocated": job.memory}}
    allocation = [each | {"name": name, "sockets": [{"cores": cores}]} for name in job.hosts]
    numbers = {
        "priority": 10**6 - job.id,
        "node_count": job.nodes,
        "tasks": job.nodes,
        "cpus": job.cpus * job.nodes,
        "memory_per_node": job.memory,
        "time_limit": job.minutes,
        "submit_time": NOW - 900,
        "start_time": NOW - 600 if job.hosts else 0,
    }
    zeros = (
        "array_job_id array_max_tasks het_job_id end_time deadline last_sched_evaluation max_nodes "
        "minimum_cpus_per_node tasks_per_node tasks_per_core tasks_per_tres sockets_per_node "
        "cores_per_socket threads_per_core memory_per_cpu minimum_tmp_disk_per_node"
    )
    return {
        "job_id": job.id,
        "job_state": ["RUNNING" if job.hosts else "PENDING"],
        "state_reason": "None" if job.hosts else "Priority",
        "account": job.account,
        "partition": job.partition,
        "features": job.features,
        "excluded_nodes": job.excluded,
        "required_switches": 0,
        "flags": ["USING_DEFAULT_QOS", "USING_DEFAULT_WCKEY"],
        "shared": [],
        "tres_per_node": f"gres/gpu:{job.cards}",
        "nodes": ",".join(job.hosts),
        "gres_detail": [job.held] * len(job.hosts),
        "job_resources": {"nodes": {"allocation": allocation}} if job.hosts else None,
        **{
            key: number(value) for key, value in (dict.fromkeys(zeros.split(), 0) | numbers).items()
        },
        **padding(70, 22),
    }


def text_job(job: Job) -> str:
    hosts, unread = ",".join(job.hosts), " ".join(f"Unread{index}=(null)" for index in range(50))
    state = "RUNNING Reason=None" if job.hosts else "PENDING Reason=Priority"
    detail = f"Nodes={hosts} CPU_IDs=0-{job.cpus - 1} Mem={job.memory} GRES={job.held}"
    return f"""\
JobId={job.id} JobName=job
   UserId=user(1000) Priority={10**6 - job.id} Account={job.account} QOS=normal JobState={state}
   RunTime=00:10:00 TimeLimit={job.minutes // 60}:{job.minutes % 60:02}:00
   SubmitTime=2027-01-15T07:45:00 StartTime={"2027-01-15T07:50:00" if hosts else "Unknown"}
   LastSchedEval=2027-01-15T07:50:00 Partition={job.partition} ExcNodeList={job.excluded}
   NodeList={hosts} NumNodes={job.nodes} NumCPUs={job.cpus * job.nodes} NumTasks={job.nodes}
   ReqB:S:C:T=0:0:*:* NtasksPerN:B:S:C=0:0:*:* MinCPUsNode=1 MinTmpDiskNode=0 {unread}
     {detail if hosts else ""}
   MinMemoryNode={job.memory}M Features={job.features} OverSubscribe=OK Contiguous=0
   Command=/home/user/train.sh
   WorkDir=/home/user
   TresPerNode=gres/gpu:{job.cards}

"""


def node_records(node_count: int, jobs: list[Job]) -> Iterator[tuple[dict[str, object], str]]:
    hosted: dict[str, list[Job]] = {f"n{node:05}": [] for node in range(node_count)}
    for job in jobs:
        for name in job.hosts:
            hosted[name].append(job)
    for node, (name, own) in enumerate(hosted.items()):
        kind, cards = type_of(node), sum(job.cards for job in own)
        fields = {
            ("name", "NodeName"): name,
            ("state", "State"): "MIXED",
            ("cpus", "CPUTot"): CORES,
            ("real_memory", "RealMemory"): 10**6,
            ("alloc_cpus", "CPUAlloc"): sum(job.cpus for job in own),
            ("alloc_memory", "AllocMem"): sum(job.memory for job in own),
            ("gres", "Gres"): f"gpu:{kind}:{CARDS}(S:0-1)",
            ("gres_used", "GresUsed"): f"gpu:{kind}:{cards}(IDX:0-{cards - 1})",
            ("active_features", "ActiveFeatures"): f"ib,rack{node // NODES_A_SWITCH}",
            ("partitions", "Partitions"): f"all,{kind}",
        }
        text = "\n   ".join(f"{key}={value}" for (_, key), value in fields.items())
        yield {key: value for (key, _), value in fields.items()} | padding(35, 8), text + "\n\n"


def write_json(path: Path, key: str, records: Iterator[dict[str, object]]) -> None:
    with path.open("w") as file:
        file.write(f'{{\n  "{key}": [')
        for index, record in enumerate(records):
            text = msgspec.json.format(json.dumps(record), indent=2)
            file.write(("," * bool(index) + "\n" + text).replace("\n", "\n    "))
        file.write("\n  ]\n}\n")


def write_dumps(folder: Path, node_count: int) -> None:
    jobs = make_jobs(node_count)
    write_json(folder / "nodes.json", "nodes", (each for each, _ in node_records(node_count, jobs)))
    write_json(folder / "jobs.json", "jobs", map(json_job, jobs))
    (folder / "nodes.txt").write_text("".join(text for _, text in node_records(node_count, jobs)))
    with (folder / "jobs.txt").open("w") as file:
        file.writelines(map(text_job, jobs))
    firsts = range(0, node_count, NODES_A_SWITCH)
    leaves = (f"SwitchName=s{n} Nodes=n[{n:05}-{n + NODES_A_SWITCH - 1:05}]\n" for n in firsts)
    top = f"SwitchName=top Switches={','.join(f's{n}' for n in firsts)}\n"
    (folder / "topology.conf").write_text("".join(leaves) + top)


def measure(folder: Path, suffix: str) -> bool:
    dumps = [folder / f"nodes.{suffix}", folder / f"jobs.{suffix}", folder / "topology.conf"]
    command = [sys.executable, "-m", "fragpack", "import", "slurm", *dumps]
    start = time.perf_counter()
    with subprocess.Popen([*command, "-o", folder / "instance.json"]) as process:
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise SystemExit("The import failed.")
    seconds, size = time.perf_counter() - start, sum(path.stat().st_size for path in dumps)
    peak = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    print(
        f"| {'JSON' if suffix == 'json' else 'Text'} | {size / 1e6:,.0f} | {seconds:.1f} "
        f"| {usage.ru_utime + usage.ru_stime:.1f} | {peak / 1e6:,.0f} |",
        flush=True,
    )
    return seconds <= MOST_SECONDS and peak <= MOST_BYTES


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--nodes", type=int, default=10_000)
    nodes = parser.parse_args().nodes
    print(f"{nodes:,} nodes and {nodes * JOBS_A_NODE:,} jobs:\n")
    print(
        "| Form | Dumps, MB | Seconds | CPU seconds | Peak memory, MB |\n|---|---:|---:|---:|---:|"
    )
    with tempfile.TemporaryDirectory() as folder:
        write_dumps(Path(folder), nodes)
        met = [measure(Path(folder), suffix) for suffix in ("json", "txt")]
    sys.exit(0 if all(met) else "A target was missed.")


if __name__ == "__main__":
    main()
