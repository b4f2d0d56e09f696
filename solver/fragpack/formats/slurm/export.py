"""A plan as a shell script of `scontrol` commands."""

import re
import shlex
from collections import defaultdict
from collections.abc import Mapping

from fragpack.formats.legal_plan import Destination, LegalPlan
from fragpack.formats.notes import Notes
from fragpack.formats.slurm.machines import NODE_LABEL, PARTITION_PREFIX
from fragpack.formats.slurm.pins import NODE_COUNTS, pin_obstacle
from fragpack.model import InputError, Instance, Job, Plan
from fragpack.model.variants import Variant, service_of, submitted_id

_MEMBER_ID = re.compile(r"(\d+(?:_\d+)?)(?:-\d+)?", re.ASCII)
# In a node list, Slurm reads commas and brackets as several nodes, and a slash as a file.
_NODE_NAME = re.compile(r"\w[\w.-]*", re.ASCII)
_OPENING = """\
#!/bin/sh
# Pins pending jobs to their planned nodes. Slurm still picks the cards and cores, and the moment.
# A pinned job waits for its nodes even if others are free. To undo a pin:
#   scontrol update JobId=ID ReqNodeList=
status=0

# On a running job, the same update would be a request to shrink it.
pending() {
  state=$(squeue --all --array --noheader --jobs="$1" --format=%T)
  [ "$state" = PENDING ] && return
  echo "job $1 is not pending: left alone" >&2
  return 1
}

"""
_IN_TIME = """\
# A job that would no longer end before a reservation of its nodes would wait until after it.
in_time() {
  [ "$(date +%s)" -le "$2" ] && return
  echo "job $1 would now run into a reservation: left alone" >&2
  return 1
}

"""


def is_from_slurm(instance: Instance) -> bool:
    """Whether its machines have the labels that `import_slurm` gives."""
    return any(
        NODE_LABEL in machine.labels
        and any(key.startswith(PARTITION_PREFIX) for key in machine.labels)
        for machine in instance.machines
    )


class Pins:
    """The jobs of a plan that the dump shows no reason against pinning, and their script."""

    def __init__(self, instance: Instance, plan: Plan) -> None:
        legal, self._notes = LegalPlan(instance, plan), Notes()
        if plan.moves or plan.evictions:
            raise InputError(
                "this plan moves or evicts running jobs, and the script touches only pending ones; "
                "requeue those jobs, and import the cluster again"
            )
        self.spots = dict(_spots_by_job(legal, self._notes))
        self._lines = {id: _command(id, spots) for id, spots in self.spots.items()}
        # Only an import's clock is known to be the script's.
        dated = self.spots.items() if is_from_slurm(instance) else ()
        self._timed = {id: at for id, spots in dated if (at := _last_start(spots, instance.now))}
        for id, at in self._timed.items():
            self._lines[id] = f"in_time {shlex.quote(id)} {at} &&\n{self._lines[id]}"
        obstacles = {
            id: pin_obstacle(id, spots[0].job, [spot.machine for spot in spots])
            for id, spots in self.spots.items()
        }
        self.leave_out({id: cause for id, cause in obstacles.items() if cause})

    def leave_out(self, causes: Mapping[str, str]) -> None:
        for id, cause in causes.items():
            del self.spots[id]
            self._notes.untidy("job", id, f"not pinned: {cause}")
            self._lines[id] = f"# {id} is not pinned: {' '.join(cause.split())}.\n"

    def script(self) -> str:
        self._notes.report()
        opening = _OPENING + ("" if self._timed.keys().isdisjoint(self.spots) else _IN_TIME)
        return f'{opening}{"".join(self._lines.values())}exit "$status"\n'


def _last_start(spots: list[Destination], now: float) -> int | None:
    """With which the job still ends before the next closure of its nodes."""
    starts = (
        int(start - job.duration)
        for job, machine, *_ in spots
        for closure in machine.closures
        if (start := closure.span[0]) > now and job.duration and closure.name not in job.tolerations
    )
    return min(starts, default=None)


def _command(id: str, spots: list[Destination]) -> str:
    nodes = list(map(_node, spots))
    words, undo = ["scontrol", "update", f"JobId={id}", f"ReqNodeList={','.join(nodes)}"], ""
    if counts := _open_counts(spots[0].job):
        # Slurm would add nodes to the list, up to the most that the job accepts.
        words.append(f"NumNodes={len(nodes)}-{len(nodes)}")
        undo = f"  # To undo, also set NumNodes={counts}"
    return f"if pending {shlex.quote(id)}; then {shlex.join(words)} || status=1; fi{undo}\n"


def _spots_by_job(plan: LegalPlan, notes: Notes) -> dict[str, list[Destination]]:
    """In the order of the batch, which is that of Slurm's queue."""
    spots = {placement.job.id: placement for placement in plan.placements}
    by_job = defaultdict(list)
    for job in plan.jobs.values():
        if job.id not in spots:
            continue
        # Copies made with `count` also end in a number, but are no members of a Slurm job.
        found = _MEMBER_ID.fullmatch(job.id)
        if service_of(job):
            notes.untidy("replica", job.id, "that no Slurm job stands for: left out")
        elif found is None or found[1] not in (job.id, job.group):
            notes.untidy("job", job.id, "whose id is not a Slurm job's: left out")
        elif isinstance(job, Variant) and NODE_COUNTS not in (job.origin or ()):
            reading = "with shapes that Slurm does not know, so no pin chooses one: left out"
            notes.untidy("job", submitted_id(job), reading)
        else:
            by_job[found[1]].append(spots[job.id])
    return by_job


def _node(spot: Destination) -> str:
    job, machine, *_ = spot
    if not _NODE_NAME.fullmatch(node := machine.labels.get(NODE_LABEL, machine.id)):
        raise InputError(f"job {job.id!r} is on {machine.id!r}, which is not a Slurm node's name")
    return node


def _open_counts(job: Job) -> str:
    if not re.fullmatch(r"[0-9,:-]*", counts := (job.origin or {}).get(NODE_COUNTS, "")):
        raise InputError(f"job {job.id!r}: {counts[:60]!r} is not a range or list of node counts")
    return counts
