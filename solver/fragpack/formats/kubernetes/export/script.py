"""A plan as a shell script: the procedure in `procedure.sh`, and a call of it for each step."""

import json
import re
import shlex
from collections import defaultdict
from collections.abc import Iterable, Iterator
from importlib import resources

from fragpack.formats.kubernetes import api, marks, origins
from fragpack.formats.kubernetes.export.instances import allocation_of, needs_allocation
from fragpack.formats.kubernetes.export.steps import NAME, POD_ID, PodArrival, PodSteps
from fragpack.formats.kubernetes.gpus.schemes import MIG_PREFIX
from fragpack.formats.kubernetes.policy import protection
from fragpack.formats.notes import Notes
from fragpack.model import Group, InputError, Job, Machine
from fragpack.model.room import excluding_rule


def script_text(steps: PodSteps, notes: Notes) -> str:
    if not all(origins.seen(machine) for machine in steps.instance.machines):
        raise InputError(
            "a script checks the cluster against the dump, but the instance has machines that "
            "keep no record of one; make it with this version's `fragpack import kubernetes`"
        )
    if bare := [move.job.id for move in steps.moves if not origins.has_owner(move.job)]:
        raise InputError(f"a move would destroy pods that no controller replaces; {_pins(bare)}")
    if early := steps.moves_against_spread():
        raise InputError(
            f"a move would break a topology spread at the moment that it is made; {_pins(early)}"
        )
    placements = []
    for arrival in steps.placements:
        if arrival.is_yet_to_be_made:
            notes.untidy("pod", arrival.job.id, "not yet in the cluster: left out of the script")
        else:
            placements.append(arrival)
    touched = _touched(steps, placements)
    procedure = resources.files(__package__).joinpath("procedure.sh").read_text("utf-8")
    check = _function("check", _checks(steps, placements, touched))
    act = _function("act", _actions(steps, placements, touched))
    return f'{procedure}{_protecting_marks()}{check}{act}\nmain "$@"\n'


def _protecting_marks() -> str:
    tables = {"POD_MARKS": protection.OF_PODS, "NODE_MARKS": protection.OF_NODES}
    lines = {name: "\n  ".join(protection.shell_patterns(own)) for name, own in tables.items()}
    return "".join(f"\n{name}={shlex.quote(text)}\n" for name, text in lines.items())


def _pins(ids: list[str]) -> str:
    return "defrag with " + " ".join(f"--pin {shlex.quote(id)}" for id in ids)


def _touched(steps: PodSteps, placements: list[PodArrival]) -> list[str]:
    """The nodes that pods leave or go to."""
    left = [steps.running[job.id].machine for job in steps.disrupted]
    return sorted({*left, *(arrival.machine.id for arrival in (*steps.moves, *placements))})


def _checks(steps: PodSteps, placements: list[PodArrival], touched: list[str]) -> Iterator[str]:
    groups = {job.group for job in (*steps.disrupted, *(a.job for a in placements))} - {None}
    groups -= {group.id for group in steps.instance.groups if _is_only_a_wish(group)}
    pods, nodes = defaultdict(list), set(touched)
    for job in steps.instance.running:
        if not (origins.seen(job, origins.NOT_YET_BOUND) or origins.seen(job, origins.INSTANCE_OF)):
            pods[job.machine].append(f"{job.id}@{origins.seen(job)}")
        if job.group in groups:
            nodes.add(job.machine)
    for name in sorted(nodes):
        machine = steps.machines[name]
        hosted = " ".join([*pods[name], origins.seen(machine, origins.OVERHEAD)]).strip()
        yield _call("expect_node", _node(name), _node_state(machine), hosted)
    for arrival in placements:
        yield _call("expect_pending", *_pod(arrival.job), origins.seen(arrival.job))
    for arrival in filter(needs_allocation, (*steps.moves, *placements)):
        devices = " ".join(allocation_of(arrival).devices)
        yield _call("expect_devices", _node(arrival.machine.id), devices)
    for move in steps.moves:
        yield _call("expect_replaceable", *_pod(move.job))
    for disrupted in steps.disrupted:
        yield _call("expect_unmarked", *_pod(disrupted))
        yield _call("expect_evictable", *_pod(disrupted), _uid(disrupted))


def _is_only_a_wish(group: Group) -> bool:
    return group.model_dump(exclude_defaults=True).keys() == {"id", "apart_labels"}


def _node_state(machine: Machine) -> str:
    labels = (
        f"label:{key}={value}" for key, value in machine.labels.items() if key != api.NODE_NAME
    )
    return " ".join([origins.seen(machine), *labels])


def _actions(steps: PodSteps, placements: list[PodArrival], touched: list[str]) -> Iterator[str]:
    allocated = list(filter(needs_allocation, placements))
    ungated = [arrival for arrival in allocated if not origins.seen(arrival.job, origins.GATED)]
    if steered := [*steps.moves, *ungated]:
        yield _call("cordon_all_but", *map(_node, _out_of_reach(steps, steered, touched)))
    elif steps.evictions or allocated:
        yield _call("cordon_only", *map(_node, touched))
    for job in steps.evictions:
        yield _call("evict", *_pod(job), _uid(job))
    for job in steps.evictions:
        yield _call("await_gone", *_pod(job), _uid(job))
    for move in steps.moves:
        claim = _allocation(move) if needs_allocation(move) else ()
        yield _call("move", *_pod(move.job), _uid(move.job), *_destination(move), *claim)
    # These come first, so that pods which want whole cards find only the cards that are left.
    for arrival in allocated:
        yield _call("allocate", *_pod(arrival.job), *_allocation(arrival))
    for arrival in placements:
        yield _call("place", *_pod(arrival.job), _uid(arrival.job), *_destination(arrival))


def _out_of_reach(steps: PodSteps, steered: list[PodArrival], touched: list[str]) -> list[str]:
    """The nodes that none of these pods could go to, however much room they had.

    The scheduler undoes an allocation that is all that keeps a pod from some node, even from one
    without GPUs.
    """
    anywhere = {"gpu_type": None, "gpu_units": 0, "profile": None, "gpu_count": 0}
    jobs = [
        (
            a.job.model_copy(update=anywhere | {"selector": _own_selector(a)}),
            bool(a.slots) and not needs_allocation(a),
        )
        for a in steered
    ]

    def could_host(machine: Machine) -> bool:
        opened = machine.model_copy(update={"schedulable": True})
        has_gpus = machine.gpu_slots or any(r.startswith(MIG_PREFIX) for r in machine.resources)
        return any(
            (has_gpus or not needs_gpus) and not excluding_rule(job, opened)
            for job, needs_gpus in jobs
        )

    others = steps.machines.keys() - touched
    return sorted(name for name in others if not could_host(steps.machines[name]))


def _own_selector(arrival: PodArrival) -> dict[str, str | list[str]]:
    """Without the import's own limits, to like cards and a like platform. No scheduler has them."""
    own, limits = arrival.job.selector.items(), (marks.CARDS_LABEL, marks.PLATFORM_LABEL)
    return {key: values for key, values in own if not key.startswith(limits)}


def _allocation(arrival: PodArrival) -> tuple[str, str, str]:
    devices, rivals, status = allocation_of(arrival)
    return " ".join(devices), " ".join(rivals), status


def _destination(arrival: PodArrival) -> tuple[str, str, str, str]:
    pin = {
        "nodeSelector": {api.HOSTNAME: arrival.hostname},
        "schedulingGates": [{"name": marks.GATE, "$patch": "delete"}],
    }
    how = "scheduler" if arrival.is_left_to_scheduler else "binding"
    annotations = arrival.record | arrival.choice_of_cards
    if needs_allocation(arrival):
        how, annotations = "claim", arrival.pin_annotations
    return (
        _node(arrival.machine.id),
        how,
        json.dumps(annotations),
        json.dumps({"metadata": {"annotations": arrival.pin_annotations}, "spec": pin}),
    )


# Names go into URLs, JSON and the arguments of kubectl, so quoting them is not enough.


def _pod(job: Job) -> list[str]:
    if "/" not in job.id or not POD_ID.fullmatch(job.id):
        raise InputError(f"job {job.id!r}: that is not the namespace and name of a pod")
    return job.id.split("/")


def _node(name: str) -> str:
    if not re.fullmatch(NAME, name):
        raise InputError(f"machine {name!r}: that is not the name of a node")
    return name


def _uid(job: Job) -> str:
    if not re.fullmatch(r"[\w.-]*", uid := origins.seen(job).partition("@")[0], re.ASCII):
        raise InputError(f"job {job.id!r}: {uid!r} is not the uid of a pod")
    return uid


def _call(*words: str) -> str:
    if unprintable := [word for word in words if not word.isprintable()]:
        raise InputError(f"no cluster has such names: {unprintable[0][:200]!r}")
    return shlex.join(words)


def _function(name: str, calls: Iterable[str]) -> str:
    body = "".join(f"  {call}\n" for call in calls) or "  :\n"
    return f"\n{name}() {{\n{body}}}\n"
