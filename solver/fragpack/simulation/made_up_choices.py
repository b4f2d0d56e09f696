"""Shapes, services and spread groups for a made-up instance. An option that is off draws none."""

import math
from random import Random
from typing import Any

from fragpack.model import Machine

_Data = dict[str, Any]

# How much one GPU serves, beside a T4.
_SPEEDS = {"H100": 8, "A100": 4, "L4": 2, "T4": 1, "H100/mig": 4, "A100/mig": 2}
# What a replica takes of a card that is cut.
_PROFILE = "3g.40gb"
_SERVICES_SHARE = 0.2
_SERVICE_NAMES = ("chat", "search", "speech", "vision")
_GROUP_SIZES = (3, 4, 6)
# Of one GPU of a replica, in thousandths of a core and MiB. Every build has as much for each.
_CPU, _MEMORY = 8_000, 32_768


class ChoiceDrawer:
    def __init__(self, random: Random, machines: list[Machine]) -> None:
        self._random, self._machines = random, machines
        self._slot = machines[0].gpu_slots[0]

    def add_shapes(self, jobs: list[_Data], share: float) -> None:
        """The first is the job as it was. The others are slower, or span twice the machines."""
        for job in jobs if share else ():
            can_vary = job["gpu_units"] == self._slot and "group" not in job
            if can_vary and self._random.random() < share:
                others = self._other_shapes(job)
                job["shapes"] = [{}, *(each | {"cost": n} for n, each in enumerate(others, 1))]

    def _other_shapes(self, job: _Data) -> list[_Data]:
        gpus, machines = job["gpu_count"], job.get("machine_count", 1)
        half = {name: job[name] // 2 for name in ("cpu_units", "memory_units")}
        if gpus == 1:
            slower = {"gpu_count": 2, "gpu_type": ["L4", "T4"]}
            return [slower if job["gpu_type"] else half | {"gpu_units": self._slot // 2}]
        split = half | {"gpu_count": gpus // 2, "machine_count": 2 * machines}
        return [split, half | {"gpu_count": gpus // 2}]

    def spread_groups(self, jobs: list[_Data], share: float) -> list[_Data]:
        """Puts jobs into groups. In turn, one must spread over the zones and one prefers to."""
        small = [job for job in jobs if 0 < job["gpu_units"] < self._slot] if share else []
        waiting = self._random.sample(small, round(share * len(small)))
        groups: list[_Data] = []
        while len(waiting) > 1:
            size = min(self._random.choice(_GROUP_SIZES), len(waiting))
            rules = ({"spread": {"label": "zone", "max_skew": 1}}, {"apart_labels": ["zone"]})
            groups.append({"id": f"spread-{len(groups)}"} | rules[len(groups) % 2])
            for _ in range(size):
                waiting.pop()["group"] = groups[-1]["id"]
        return groups

    def services(self, count: int) -> list[_Data]:
        """Each runs on one GPU of up to three types, which serve more the faster they are."""
        if not count:
            return []
        machines, random = self._machines, self._random
        types = [name for name in _SPEEDS if any(m.gpu_type == name for m in machines)]
        gpus = _SERVICES_SHARE * sum(len(machine.gpu_slots) for machine in machines) / count
        has_zones = len({machine.labels["zone"] for machine in machines}) > 1
        services = []
        for number in range(count):
            base = random.choice((10, 15, 25))
            chosen = sorted(random.sample(types, min(len(types), 3)), key=types.index)
            speeds = [base * _SPEEDS[name] for name in chosen]
            shapes = zip(chosen, speeds, strict=True)
            services.append(
                {
                    "id": f"{_SERVICE_NAMES[number % len(_SERVICE_NAMES)]}-api-{number}",
                    "demand": math.ceil(
                        gpus * random.uniform(0.5, 1.5) * sum(speeds) / len(speeds)
                    ),
                    "survive": "zone" if has_zones and number % 2 == 0 else None,
                    "cpu_units": _CPU,
                    "memory_units": _MEMORY,
                    "gpu_units": self._slot,
                    "shapes": [_replica(name, each) for name, each in shapes],
                }
            )
        return services


def _replica(gpu_type: str, throughput: int) -> _Data:
    cut = {"profile": _PROFILE} if gpu_type.endswith("/mig") else {}
    return {"gpu_type": gpu_type, "throughput": throughput} | cut
