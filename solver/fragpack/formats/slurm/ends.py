"""When started jobs end. A suspended one keeps its memory and cards, and gives up its CPUs."""

import math
from collections import defaultdict
from collections.abc import Mapping

from fragpack.formats.slurm.demands import CPU
from fragpack.formats.slurm.dump import SlurmDump
from fragpack.formats.slurm.occupancy import Holding
from fragpack.formats.slurm.records import SlurmJob


def ends_of(dump: SlurmDump, holdings: Mapping[str, list[Holding]]) -> dict[str, float]:
    """By started job, its end, or infinity. `holdings` are by node, and are changed.

    A job that Slurm suspended resumes when those that took its CPUs end, and so it outlasts them.
    Those CPUs are therefore counted as its own, and not as theirs.
    """
    ends, suspended = {}, defaultdict(list)
    for on_node in holdings.values():
        for holding in on_node:
            if "SUSPENDED" in holding.job.job_state:
                suspended[holding.job.id].append(holding)
            else:
                ends[holding.job.id] = _end(holding.job, dump.now)
    resumed: dict[str, list[Holding]] = defaultdict(list)
    for id, parts in suspended.items():
        job = parts[0].job
        if not job.priority:  # An operator suspended it, and only an operator resumes it.
            ends[id] = math.inf
            for part in parts:
                part.amounts[CPU] = 0
            continue
        ahead = []
        for part in parts:
            takers = _takers(job, holdings[part.node])
            node, earlier = dump.nodes.get(part.node), resumed[part.node]
            if node and sum(each.amounts[CPU] for each in (part, *earlier)) > node.usable_cpus:
                takers = [*earlier, *takers]
            _take_back(part.amounts[CPU], takers)
            ahead += takers
            earlier.append(part)
        resumes = max((dump.now, *(ends[each.job.id] for each in ahead)))
        ends[id] = resumes + max((60 * job.time_limit or math.inf) - job.pre_sus_time, 1)
    return ends


def start_of(job: SlurmJob, now: int) -> int:
    return job.start_time or job.submit_time or now


def _end(job: SlurmJob, now: int) -> float:
    # Without a limit, Slurm shows an end that is a year away.
    if not job.time_limit:
        return math.inf
    if 0 < job.start_time < job.end_time:
        return job.end_time  # Unlike the limit, this allows for suspensions.
    return start_of(job, now) + 60 * job.time_limit


def _takers(job: SlurmJob, on_node: list[Holding]) -> list[Holding]:
    """The jobs that started as it was suspended or later; failing that, all that run."""
    running = [each for each in on_node if "RUNNING" in each.job.job_state]
    return [each for each in running if each.job.start_time >= job.suspend_time] or running


def _take_back(cpus: int, takers: list[Holding]) -> None:
    for taker in takers:
        lent = min(cpus, taker.amounts[CPU])
        taker.amounts[CPU] -= lent
        cpus -= lent
