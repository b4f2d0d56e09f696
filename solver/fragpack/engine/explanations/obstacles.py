"""The first rule that keeps a submission out of one state of the cluster, and its sentence."""

from collections.abc import Hashable
from typing import NamedTuple

from fragpack.engine.explanations.gang_room import room_by_rule, room_for_gang
from fragpack.engine.explanations.quota_room import Quotas
from fragpack.engine.explanations.shortages import Reason
from fragpack.engine.explanations.submissions import Submission
from fragpack.model import Group, Instance
from fragpack.model.jobs import as_names
from fragpack.wording import counted
from fragpack_heuristics.arrays import NONE
from fragpack_heuristics.core import State
from fragpack_heuristics.rules import Measure, Spread

_UNITS = {Measure.CPU: "cpu_units", Measure.MEMORY: "memory_units", Measure.GPU: "gpu_units"}


class Obstacle(NamedTuple):
    code: str
    """A reason's code, or "room" where no machine has any."""
    room: int
    """For a job in a group, the machines with room. Otherwise the most members that fit."""
    limit: int = NONE
    machine: int = NONE
    """For a quota: the limit, and a machine where it stops the job."""


class Obstacles:
    """Remembers its answers, so the state must not change but for a call to `forget`."""

    def __init__(self, state: State) -> None:
        self.state, self._quotas = state, Quotas(state)
        self._known: dict[Hashable, Obstacle | None] = {}
        self._hosts: dict[int, int] = {}

    def forget(self) -> None:
        self._known.clear()
        self._hosts.clear()

    def host(self, shape: int) -> int:
        if shape not in self._hosts:
            self._hosts[shape] = self.state.rooms.first_host(shape)
        return self._hosts[shape]

    def first(self, *submissions: Submission) -> tuple[Submission, Obstacle] | None:
        for each in submissions:
            if found := self.of_room(each) or self.of_quotas(each, self.state):
                return each, found
        return None

    def of_room(self, submission: Submission) -> Obstacle | None:
        if (key := submission.key[:-1]) not in self._known:
            find = self._for_gang if submission.is_gang else self._for_job
            self._known[key] = find(submission)
        return self._known[key]

    def of_quotas(self, submission: Submission, rooms: State) -> Obstacle | None:
        """With the room that `rooms` has."""
        if not len(self.state.problem.limits):
            return None
        if (key := (submission.key, id(rooms))) not in self._known:
            found = self._quotas.shortfall(submission, rooms)
            self._known[key] = Obstacle("quota", *found) if found else None
        return self._known[key]

    def _for_job(self, job: Submission) -> Obstacle | None:
        state, shape = self.state, int(self.state.problem.shape[job.jobs[0]])
        if (host := self.host(shape)) == NONE:
            return Obstacle("room", 0)
        if job.group == NONE or state.groups.seats(job.group, host):
            return None
        fitting = state.rooms.fitting(shape)
        if state.groups.seats_by_machine(job.group)[fitting].any():
            return None
        return Obstacle("group_rule", int(fitting.sum()))

    def _for_gang(self, gang: Submission) -> Obstacle | None:
        if room_for_gang(self.state, gang) >= gang.needed:
            return None
        rule, room = next(step for step in room_by_rule(self.state, gang) if step[1] < gang.needed)
        return Obstacle("gang_incomplete" if rule is None else rule.name.lower(), room)


def reason_of(instance: Instance, state: State, who: Submission, obstacle: Obstacle) -> Reason:
    code, room = obstacle.code, obstacle.room
    if code == "quota" and not who.is_gang:
        shape = int(state.problem.shape[who.jobs[0]])
        wanted = state.limits.amount(obstacle.limit, shape, obstacle.machine, False)
        quota = _quota_text(instance, state, obstacle.limit)
        return Reason(code, f"wants {wanted:,} more, but {quota}")
    group = instance.groups[who.group]
    if code == "group_rule":
        rules = " and ".join(rule_text(group, kind) for kind in Spread if rule_text(group, kind))
        where = f"{room:,} of {counted(len(instance.machines), 'machine')}"
        return Reason(code, f"has room on {where}, but group {group.id!r} {rules}")
    needs, most = gang_text(group, who), f"at most {room:,}{' more' if who.present else ''}"
    if code == "quota":
        quota = _quota_text(instance, state, obstacle.limit)
        return Reason(code, f"{needs}, but its quotas leave room for {most}: {quota}")
    withheld = sum(bool(instance.jobs[job].withheld) for job in who.jobs)
    if (free := len(who.jobs) - withheld) < who.needed:
        others = f", apart from {withheld:,} withheld" if withheld else ""
        return Reason(
            code, f"{needs}, but only {free:,} {'waits' if free == 1 else 'wait'}{others}"
        )
    kind = Spread.MAX_PER_MACHINE if code == "gang_incomplete" else Spread[code.upper()]
    cause = f", as it {rule}" if (rule := rule_text(group, kind)) else ""
    return Reason(code, f"{needs}, but there is room for {most}{cause}")


def gang_text(group: Group, gang: Submission) -> str:
    has = f" and has {gang.present:,}" if gang.present else ""
    return f"gang {group.id!r} needs {gang.present + gang.needed:,} members{has}"


def rule_text(group: Group, kind: Spread) -> str:
    """What the group does under a rule of that kind; nothing if it has none."""
    if kind == Spread.MAX_PER_MACHINE and group.max_per_machine:
        return f"allows {group.max_per_machine:,} on a machine"
    if kind == Spread.SAME_LABEL and group.same_label:
        return f"stays within one {group.same_label!r}"
    if kind == Spread.SAME_GPU_TYPE and group.same_gpu_type:
        return "stays on one GPU type"
    if kind == Spread.SEGMENT and (segment := group.segment):
        return f"takes whole segments of {segment.size:,} in each {segment.label!r}"
    return ""


def _quota_text(instance: Instance, state: State, limit: int) -> str:
    limits = state.problem.limits
    quota, units = instance.quotas[limits.quota[limit]], _UNITS[Measure(limits.measure[limit])]
    types = f" on {' or '.join(as_names(quota.gpu_type))}" if quota.gpu_type else ""
    held = f"{state.limits_used[limit]:,} of its {limits.cap[limit]:,} {units}{types}"
    return f"quota {quota.id!r} holds {held}"
