"""The first rule that keeps a submission out of one state of the cluster, and its sentence."""

from collections.abc import Hashable, Set
from typing import NamedTuple

from fragpack.engine.compiling import extra_resources
from fragpack.engine.compiling.counters import measures_by_key
from fragpack.engine.explanations.quota_room import quota_shortfall
from fragpack.engine.explanations.shortages import Reason
from fragpack.engine.explanations.submissions import Submission, room_by_rule, room_for_gang
from fragpack.model import Group, Instance
from fragpack.model.jobs import as_names
from fragpack.model.phrases import Phrases
from fragpack.wording import counted, listed
from fragpack_heuristics.arrays import NONE
from fragpack_heuristics.core import Barrier, RuleWalk, State
from fragpack_heuristics.rules import Spread
from fragpack_heuristics.tables import MEMORY


class Hindrance(NamedTuple):
    code: str
    """A reason's code, or "room" where no machine has any."""
    room: int
    """For a job in a group, the machines with room. Otherwise the most members that fit."""
    limit: int = NONE
    machine: int = NONE
    """For a quota: the limit, and a machine where it stops the job."""


class Obstacles:
    """Remembers its answers, so the state must not change but for a call to `forget`.

    A lone job's come from the core's walk through the rules. A gang's come from counting.
    """

    def __init__(self, state: State, quota_state: State | None = None) -> None:
        """Quotas may be taken from another state, to ask what they alone would keep out."""
        self.state, self._quota_state = state, quota_state or state
        self._walk = RuleWalk(state, quota_state)
        self._known: dict[Hashable, Hindrance | None] = {}
        self._hosts: dict[int, int] = {}

    def forget(self) -> None:
        self._known.clear()
        self._hosts.clear()

    def host(self, shape: int) -> int:
        """An eligible machine with room, or NONE."""
        if shape not in self._hosts:
            self._hosts[shape] = self.state.rooms.first_host(shape)
        return self._hosts[shape]

    def first(self, *submissions: Submission) -> tuple[Submission, Hindrance] | None:
        for each in submissions:
            if found := self.of(each):
                return each, found
        return None

    def of(self, submission: Submission) -> Hindrance | None:
        if (key := submission.key) not in self._known:
            if submission.is_gang:
                self._known[key] = self._gang_room(submission) or self._gang_quotas(submission)
            else:
                self._known[key] = self._of_job(submission.jobs[0])
        return self._known[key]

    def _of_job(self, job: int) -> Hindrance | None:
        walk, host = self._walk, self.host(int(self.state.problem.jobs.shape[job]))
        if host == NONE:
            return Hindrance("room", 0)
        if walk.on_machine(job, host) == Barrier.PASSED:
            return None
        furthest = walk.survey(job)
        if furthest == Barrier.GROUP:
            return Hindrance("group_rule", walk.stopped)
        if furthest == Barrier.QUOTA:
            return Hindrance("quota", 0, walk.culprit, walk.example)
        return None

    def _gang_room(self, gang: Submission) -> Hindrance | None:
        if (key := gang.room_key) not in self._known:
            self._known[key] = None
            if room_for_gang(self.state, gang) < gang.needed:
                steps = room_by_rule(self.state, gang)
                rule, room = next((rule, room) for rule, room in steps if room < gang.needed)
                code = "gang_incomplete" if rule is None else rule.name.lower()
                self._known[key] = Hindrance(code, room)
        return self._known[key]

    def _gang_quotas(self, gang: Submission) -> Hindrance | None:
        if not self.state.problem.jobs.limit_set[gang.jobs].any():
            return None
        found = quota_shortfall(gang, self.state, self._quota_state)
        return Hindrance("quota", *found) if found else None


def reason_of(
    instance: Instance,
    state: State,
    who: Submission,
    obstacle: Hindrance,
    to_come: Set[str],
    outranking: int,
) -> Reason:
    """`outranking` is what the plan gives to higher ranks, of a quota that is in the way."""
    code, room = obstacle.code, obstacle.room
    if code == "quota" and not who.is_gang:
        shape = int(state.problem.jobs.shape[who.jobs[0]])
        wanted = state.limits.amount(obstacle.limit, shape, obstacle.machine, False)
        return Reason(code, _quota_text(instance, state, obstacle.limit, outranking, int(wanted)))
    group = instance.groups[who.group]
    if code == "group_rule":
        rules = " and ".join(rule_texts(group))
        where = f"{room:,} of {counted(len(instance.machines), 'machine')}"
        fewest = _fewest_text(instance, state, who.group)
        return Reason(code, f"has room on {where}, but group {group.id!r} {rules}{fewest}")
    needs, most = gang_text(group, who), f"at most {room:,}{' more' if who.present else ''}"
    if code == "quota":
        quota = _quota_text(instance, state, obstacle.limit, outranking)
        return Reason(code, f"{needs}, but its quotas leave room for {most}: {quota}")
    members = [instance.jobs[job] for job in who.jobs]
    withheld = sum(bool(job.withheld) for job in members)
    later = sum(job.id in to_come and not job.withheld for job in members)
    if (free := len(members) - withheld - later) < who.needed:
        absent = {"withheld": withheld, "yet to arrive": later}
        others = " and ".join(f"{count:,} {cause}" for cause, count in absent.items() if count)
        others = others and f", apart from {others}"
        return Reason(
            code, f"{needs}, but only {free:,} {'waits' if free == 1 else 'wait'}{others}"
        )
    kind = Spread.MAX_PER_MACHINE if code == "gang_incomplete" else Spread[code.upper()]
    cause = f", as it {rule}" if (rule := _rule_text(group, kind)) else ""
    cause += _fewest_text(instance, state, who.group) if kind == Spread.SKEW else ""
    return Reason(code, f"{needs}, but there is room for {most}{cause}")


def _fewest_text(instance: Instance, state: State, group: int) -> str:
    """The values of a spread that hold the others back."""
    if (rule := instance.groups[group].spread) is None:
        return ""
    groups = state.problem.groups
    spread = next(each for each in groups.spreads(group) if groups.kind[each] == Spread.SKEW)
    domains = groups.domain[groups.scope[spread]]
    hosts = dict(zip(domains.tolist(), range(len(domains)), strict=True))
    values = rule.values_among(instance.machines)
    if absent := [repr(value) for at, value in enumerate(values) if at not in hosts]:
        return f", and no machine has its {'values' if absent[1:] else 'value'} {listed(absent)}"
    if not (
        counts := {v: state.groups.members_in(spread, hosts[at]) for at, v in enumerate(values)}
    ):
        return ", which no machine has"
    fewest = [repr(value) for value, count in counts.items() if count == min(counts.values())]
    return f", and has only {counted(min(counts.values()), 'member')} in {listed(fewest)}"


def gang_text(group: Group, gang: Submission) -> str:
    has = f" and has {gang.present:,}" if gang.present else ""
    return f"gang {group.id!r} needs {gang.present + gang.needed:,} members{has}"


def rule_texts(group: Group) -> list[str]:
    """What the group does under each of its rules."""
    return [text for kind in Spread if (text := _rule_text(group, kind))]


def _rule_text(group: Group, kind: Spread) -> str:
    """What the group does under a rule of that kind; nothing if it has none."""
    if kind == Spread.MAX_PER_MACHINE and group.max_per_machine:
        return f"allows {group.max_per_machine:,} on a machine"
    if kind == Spread.SAME_LABEL and group.same_label:
        return f"stays within one {group.same_label!r}"
    if kind == Spread.SAME_GPU_TYPE and group.same_gpu_type:
        return "stays on one GPU type"
    if kind == Spread.SEGMENT and (segment := group.segment):
        return f"takes whole segments of {segment.size:,} in each {segment.label!r}"
    if kind == Spread.SKEW and (spread := group.spread):
        return f"is spread over {spread.label!r} with a skew of at most {spread.max_skew:,}"
    return ""


def _quota_text(
    instance: Instance, state: State, limit: int, outranking: int, wanted: int = 0
) -> str:
    limits, phrases = state.problem.limits, Phrases(instance.units)
    measures = measures_by_key(extra_resources(instance) if limits.measure[limit] > MEMORY else ())
    key = next(key for key, measure in measures.items() if measure == limits.measure[limit])
    quota, most = instance.quotas[limits.quota[limit]], int(limits.cap[limit])
    used, taken = int(state.limits_used[limit]), int(state.limits.taken(limit))
    (more, held, cap, given, idle), noun = phrases.of_cap(
        key, wanted, used, most, outranking, taken - used, margin=taken + wanted - most
    )
    types = f" on {' or '.join(as_names(quota.gpu_type))}" if quota.gpu_type else ""
    text = f"quota {quota.id!r} holds {held.beside(cap)} of its {cap}{noun}{types}"
    if outranking:
        takers = (
            "entitled jobs or higher ranks" if (limits.guarantee != NONE).any() else "higher ranks"
        )
        text += f", of which this plan gives {given.beside(cap)} to {takers}"
    if taken > used:
        text += f", and keeps {idle.beside(cap)} more that the quotas below it reserve"
    return f"wants {more} more, but {text}" if wanted else text
