"""KAI-Scheduler's reclaim tests, restated as instances.

What a case leaves unsaid is as the builders in its pkg/scheduler/test_utils fill it in.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import fragpack
from benchmarks.go_literals import read_table

GPU = 1000
UNLIMITED = 10**6 * GPU
Fields = dict[str, Any]

_CONSTANTS = {
    "PriorityTrainNumber": 50,
    "PriorityInteractivePreemptibleNumber": 75,
    "PriorityBuildNumber": 100,
    "PriorityInferenceNumber": 125,
    "Minute": 1,
}
_PREEMPTIBLE_BELOW = 100
_KNOWN_FIELDS = {
    "case": "Name Jobs Nodes Queues Departments JobExpectedResults TaskExpectedResults Mocks",
    "node": "GPUs CPUMillis CPUMemory",
    # Weights, and what is deserved of CPU and memory, have no counterpart.
    "queue": "Name ParentQueue DeservedGPUs MaxAllowedGPUs MaxAllowedCPUs MaxAllowedMemory "
    "GPUOverQuotaWeight DeservedCPUs DeservedMemory",
    "job": "Name QueueName Priority Tasks RootSubGroupSet PreemptionDelay JobAgeInMinutes "
    "RequiredGPUsPerTask RequiredCPUsPerTask RequiredMemoryPerTask",
    # A task's priority only orders the like tasks of one job.
    "task": "State NodeName NodeAffinityNames Priority",
}


@dataclass(frozen=True)
class Outcome:
    """The ids of pods."""

    started: set[str]
    evicted: set[str]
    moved: set[str]


def read_cases(path: Path) -> Iterator[tuple[fragpack.Instance, Outcome]]:
    """Each case, with what it expects of KAI."""
    table = read_table(path, "[]integration_tests_utils.TestTopologyMetadata", _CONSTANTS)
    for number, entry in enumerate(table, 1):
        case = entry["TestTopologyBasic"]
        try:
            yield _instance(case), _expected(case)
        except ValueError as error:
            raise SystemExit(f"{path}: case {number}: {error}") from None


def _require_known(kind: str, fields: Fields) -> None:
    if unknown := fields.keys() - _KNOWN_FIELDS[kind].split():
        raise ValueError(f"cannot restate a {kind}'s {', '.join(sorted(unknown))}")


def _instance(case: Fields) -> fragpack.Instance:
    _require_known("case", case)
    jobs = sorted(case["Jobs"], key=lambda job: -job["Priority"])
    # Without a stated age, each job is a minute older than the next.
    pods = [pod for at, job in enumerate(jobs) for pod in _pods(job, len(jobs) - at)]
    machines = [_machine(name, node) for name, node in case["Nodes"].items()]
    return fragpack.Instance(
        machines=machines,
        jobs=[pod for pod in pods if "machine" not in pod],
        running=list(_on_cards([pod for pod in pods if "machine" in pod], machines)),
        groups=[{"id": job["Name"], "min_placed": _min_available(job)} for job in jobs],
        quotas=[quota for queue in _queues(case) for quota in _quotas(queue)],
        # KAI moves a pod only to start another, and never to tidy up.
        weights={"unserved": 1000, "migration": 1, "fragmentation": 0, "activation": 0},
    )


def _cpu_and_memory(cores: float, memory_bytes: float) -> Fields:
    """In millicores and MB, as a queue's limits are."""
    return {"cpu_units": round(cores * 1000), "memory_units": round(memory_bytes / 1e6)}


def _machine(name: str, node: Fields) -> Fields:
    _require_known("node", node)
    # Despite its name, the builder reads CPUMillis as cores.
    room = _cpu_and_memory(node.get("CPUMillis", 20_000), node.get("CPUMemory", 20e9))
    return {"id": name, "gpu_slots": [GPU] * node.get("GPUs", 0), "labels": {"node": name}, **room}


def _queues(case: Fields) -> list[Fields]:
    if "Departments" in case:
        return case["Departments"] + case["Queues"]
    below = [queue | {"ParentQueue": "default"} for queue in case["Queues"]]
    return [{"Name": "default", "DeservedGPUs": -1}, *below]


def _quotas(queue: Fields) -> list[Fields]:
    """The queue, and its twin in a second tree that caps the work that is not preemptible."""
    _require_known("queue", queue)
    name, parent, gpus = queue["Name"], queue.get("ParentQueue"), queue.get("DeservedGPUs", 0)
    deserved = UNLIMITED if gpus < 0 else round(gpus * GPU)
    quota = {"id": name, "parent": parent, "guarantee": deserved}
    if queue.get("MaxAllowedGPUs", 0) > 0:
        quota["gpu_units"] = round(queue["MaxAllowedGPUs"] * GPU)
    for field, key in (("MaxAllowedCPUs", "cpu_units"), ("MaxAllowedMemory", "memory_units")):
        if field in queue:
            (quota[key],) = queue[field].arguments
    return [quota, {"id": _twin(name), "parent": parent and _twin(parent), "gpu_units": deserved}]


def _twin(queue: str) -> str:
    return f"{queue}/not-preemptible"


def _min_available(job: Fields) -> int:
    return job["RootSubGroupSet"].arguments[0] if "RootSubGroupSet" in job else len(job["Tasks"])


def _pod_ids(job: Fields) -> list[str]:
    return [f"{job['Name']}-{at}" for at in range(len(job["Tasks"]))]


def _pods(job: Fields, default_age: int) -> Iterator[Fields]:
    _require_known("job", job)
    gpus, queue = job.get("RequiredGPUsPerTask", 0), job["QueueName"]
    preemptible = job["Priority"] < _PREEMPTIBLE_BELOW
    delay = job.get("PreemptionDelay", {}).get("Duration", 0)
    common = {
        "group": job["Name"],
        "rank": job["Priority"],
        "preemptible": preemptible,
        "reclaims": job.get("JobAgeInMinutes", default_age) >= delay,
        "quotas": [queue] if preemptible else [queue, _twin(queue)],
        "gpu_units": round(min(gpus, 1) * GPU),
        "gpu_count": math.ceil(gpus),
        **_cpu_and_memory(job.get("RequiredCPUsPerTask", 1), job.get("RequiredMemoryPerTask", 1e9)),
    }
    for name, task in zip(_pod_ids(job), job["Tasks"], strict=True):
        _require_known("task", task)
        pod = common | {"id": name}
        if "NodeAffinityNames" in task:
            pod["selector"] = {"node": task["NodeAffinityNames"]}
        if task["State"] == "Running":
            # The tests let KAI restart a victim on another node.
            pod |= {"machine": task["NodeName"], "movable": preemptible}
        elif task["State"] != "Pending":
            raise ValueError(f"cannot restate a task that is {task['State']}")
        yield pod


def _on_cards(running: list[Fields], machines: list[Fields]) -> Iterator[Fields]:
    """The cases name no cards, so pods share one only where the node has too few."""
    free = {machine["id"]: list(machine["gpu_slots"]) for machine in machines}
    for pod in sorted(running, key=lambda pod: -pod["gpu_units"]):
        cards = free[pod["machine"]]
        slots = sorted(range(len(cards)), key=cards.__getitem__, reverse=True)[: pod["gpu_count"]]
        for slot in slots:
            cards[slot] -= pod["gpu_units"]
        yield pod | {"slots": slots}


def _expected(case: Fields) -> Outcome:
    """A pod that the case does not mention goes with its gang, or else stays as it is."""
    outcome = Outcome(set(), set(), set())
    changes = {
        ("Pending", "Pipelined"): outcome.started,
        ("Running", "Releasing"): outcome.evicted,
        ("Running", "Pipelined"): outcome.moved,
    }
    of_jobs, of_pods = case.get("JobExpectedResults", {}), case.get("TaskExpectedResults", {})
    for job in case["Jobs"]:
        names, of_job = _pod_ids(job), of_jobs.get(job["Name"], {})
        if not of_job and _min_available(job) == len(names):
            of_job = next((of_pods[name] for name in names if name in of_pods), {})
        for name, task in zip(names, job["Tasks"], strict=True):
            before = task["State"]
            after = of_pods.get(name, of_job).get("Status", before)
            if (before, after) in changes:
                changes[before, after].add(name)
            elif before != after:
                raise ValueError(f"cannot restate a change from {before} to {after}")
    return outcome
