"""The rules of a group, one method each."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field

from ortools.sat.python.cp_model import IntVar

from fragpack.engine.exact.job_rules import JobRules
from fragpack.engine.exact.terms import Costs, Terms, each, negated
from fragpack_heuristics.arrays import NONE
from fragpack_heuristics.rules import Spread


@dataclass
class Members:
    """A group's members in one domain."""

    arriving: Terms = field(default_factory=list)
    staying: Terms = field(default_factory=list)
    fixed: int = 0
    at_home: int = 0
    """The problem's jobs that run here before the plan."""

    @property
    def present(self) -> Terms:
        return self.arriving + self.staying


def add_group_rules(rules: JobRules, costs: Costs) -> Iterator[None]:
    """Add each group's rules to the model, and its scatter to `costs`."""
    groups = rules.problem.groups
    fixed: dict[int, Counter[int]] = defaultdict(Counter)
    for spread, domain in groups.fixed.tolist():
        fixed[spread][domain] += 1
    cohorts = defaultdict(list)
    for at, cohort in enumerate(rules.cohorts.all):
        cohorts[cohort.group].append(at)
    for group, spreads in rules.cohorts.spreads.items():
        rule = GroupRules(rules, group, cohorts[group])
        for spread in spreads:
            costs += rule.add_spread(spread, fixed.pop(spread, Counter()))
        yield
    settled = sum(len(fixed[s]) - 1 for s in fixed if groups.kind[s] == Spread.NEAR)
    settled += sum(max(fixed[s].values()) - 1 for s in fixed if groups.kind[s] == Spread.APART)
    if settled:
        scatter = rules.model.integer(settled, settled)
        rules.model.equal([(scatter, 1)], settled)
        costs.append((scatter, groups.scatter_cost))


class GroupRules:
    """Placing or moving a member touches the group, which binds all of its rules."""

    def __init__(self, rules: JobRules, group: int, cohorts: list[int]) -> None:
        self._rules, self._model, self._cohorts = rules, rules.model, cohorts
        groups, counts = rules.problem.groups, [rules.counts[at] for at in cohorts]
        self._fixed = int(groups.fixed_count[group])
        self._needed = int(groups.min_placed[group]) - self._fixed
        zero = self._model.zero
        self._entered = each(c.entered for c in counts if c.entered is not zero)
        self._staying = each(c.stays for c in counts if c.stays is not zero)
        self._evicted = each(c.out for c in counts if c.stays is not zero and c.out is not zero)
        self._moved = each(
            c.entered for c in counts if c.stays is not zero and c.entered is not zero
        )
        self._touched = self._any_of(self._entered) if self._entered else zero
        self._gang_is_complete()
        self._evictions_leave_a_gang_or_nothing()

    def add_spread(self, spread: int, fixed: Counter[int]) -> Costs:
        groups = self._rules.problem.groups
        domains, size = self._by_domain(spread, fixed), int(groups.size[spread])
        if groups.kind[spread] == Spread.NEAR:
            return [(self._scatter(list(domains.values())), groups.scatter_cost)]
        if groups.kind[spread] == Spread.APART:
            return [(self._crowding(list(domains.values())), groups.scatter_cost)]
        if groups.kind[spread] == Spread.SKEW:
            counted = range(groups.domain_count[groups.scope[spread]])
            known = [domains[domain] for domain in sorted(domains) if domain in counted]
            self._skew_is_small(known + [Members()] * (len(known) < len(counted)), size)
            return []
        if groups.kind[spread] == Spread.MAX_PER_MACHINE:
            for members in domains.values():
                self._machine_has_few(members, size)
            return []
        for domain in [domain for domain in domains if domain < 0]:
            self._none_stays_unless(domains.pop(domain), self._model.zero)
        if groups.kind[spread] == Spread.SEGMENT:
            for members in domains.values():
                self._segments_are_whole(members, size)
        else:
            self._members_share_a_domain(list(domains.values()))
        return []

    def _by_domain(self, spread: int, fixed: Counter[int]) -> dict[int, Members]:
        rules, domain = self._rules, self._rules.cohorts.domain
        domains = defaultdict(Members, {at: Members(fixed=count) for at, count in fixed.items()})
        for at in self._cohorts:
            for count, machine in rules.entries(at):
                domains[domain(spread, machine)].arriving.append((count, 1))
            if (home := rules.problem.jobs.home[rules.cohorts.all[at].example]) != NONE:
                domains[domain(spread, home)].staying.append((rules.counts[at].stays, 1))
                domains[domain(spread, home)].at_home += len(rules.cohorts.all[at].submissions)
        return domains

    def _any_of(self, terms: Terms) -> IntVar:
        flag = self._model.integer(1, self._model.at_start(terms) > 0)
        self._none_unless(terms, [flag])
        return flag

    def _none_unless(self, terms: Terms, flags: list[IntVar]) -> None:
        for count, _ in terms:
            self._model.at_most([(count, 1), *each(flags, -self._model.largest(count))], 0)

    def _gang_is_complete(self) -> None:
        present = self._entered + self._staying
        self._model.at_most([(self._touched, max(self._needed, 0)), *negated(present)], 0)

    def _evictions_leave_a_gang_or_nothing(self) -> None:
        """A gang that was already too small may also stay as it is."""
        model, present = self._model, self._entered + self._staying
        if not self._evicted or self._needed <= 0:
            return
        complete = model.integer(1, model.at_start(present) >= self._needed)
        model.at_most([(complete, self._needed), *negated(present)], 0)
        allowed = [complete]
        if model.peak(self._staying) < self._needed:
            allowed.append(model.integer(1, model.at_start(self._evicted) == 0))
            for count, _ in self._evicted:
                model.at_most(
                    [(count, 1), (allowed[1], model.largest(count))], model.largest(count)
                )
        self._none_unless(self._staying, allowed)
        if self._fixed:
            model.at_most(each(allowed, -1), -1)

    def _machine_has_few(self, members: Members, most: int) -> None:
        """Only a machine that a member enters is held to it."""
        model, room = self._model, most - members.fixed
        excess = model.peak(members.staying) - room
        if members.arriving and excess > 0:
            entered = self._any_of(members.arriving)
            model.at_most([*members.present, (entered, excess)], room + excess)
        elif members.arriving:
            model.at_most(members.present, room)

    def _none_stays_unless(self, members: Members, chosen: IntVar) -> None:
        """Once the group is touched."""
        model, away = self._model, [(self._touched, 1), (chosen, -1)]
        if members.fixed:
            model.at_most(away, 0)
        for count, _ in members.staying:
            most = model.largest(count)
            model.at_most([(count, 1), (self._touched, most), (chosen, -most)], most)

    def _members_share_a_domain(self, domains: list[Members]) -> None:
        model, choices = self._model, []
        for members in domains:
            chosen = model.zero
            if members.arriving and model.peak(members.present) >= self._needed:
                chosen = model.integer(1, model.at_start(members.arriving) > 0)
                choices.append(chosen)
                # Both are implied, but they keep the linear relaxation from splitting the gang.
                model.at_most([(chosen, max(self._needed, 0)), *negated(members.present)], 0)
                model.at_most([*members.arriving, (chosen, -model.peak(self._entered))], 0)
            self._none_unless(members.arriving, [chosen])
            self._none_stays_unless(members, chosen)
        model.equal([*each(choices), (self._touched, -1)])

    def _segments_are_whole(self, members: Members, size: int) -> None:
        model = self._model
        count, rest = divmod(model.at_start(members.present) + members.fixed, size)
        segments = model.integer((model.peak(members.present) + members.fixed) // size, count)
        odd = model.integer(size - 1, rest) if members.staying or members.fixed else model.zero
        model.equal([*members.present, (segments, -size), (odd, -1)], -members.fixed)
        model.at_most([(odd, 1), (self._touched, size - 1)], size - 1)

    def _scatter(self, domains: list[Members]) -> IntVar:
        """At least the number of domains in use, less one."""
        model = self._model
        used = each(self._any_of(members.present) for members in domains if not members.fixed)
        held = sum(members.fixed > 0 for members in domains)
        scatter = model.integer(max(len(domains) - 1, 0), max(model.at_start(used) + held - 1, 0))
        if self._staying or self._fixed:
            model.at_most([*used, (scatter, -1)], 1 - held)
        else:
            model.at_most([*used, (scatter, -1), (self._touched, -1)], 0)
        return scatter

    def _crowding(self, domains: list[Members]) -> IntVar:
        """At least the most members in any domain, less one."""
        model = self._model
        peak = max((model.peak(each.present) + each.fixed for each in domains), default=1)
        start = max((model.at_start(each.present) + each.fixed for each in domains), default=1)
        crowding = model.integer(max(peak - 1, 0), max(start - 1, 0))
        for members in domains:
            model.at_most([*members.present, (crowding, -1)], 1 - members.fixed)
        return crowding

    def _skew_is_small(self, domains: list[Members], most: int) -> None:
        """For each domain that gains; and for all of them, once a member moves."""
        if not domains:
            return
        model, before = self._model, [each.at_home + each.fixed for each in domains]
        peak = [model.peak(each.present) + each.fixed for each in domains]
        start = [model.at_start(each.present) + each.fixed for each in domains]
        least, moves = model.integer(min(peak), min(start)), self._any_of(self._moved)
        tolerated = max(max(before) - min(before), most)
        for members, had, highest, now in zip(domains, before, peak, start, strict=True):
            model.at_most([(least, 1), *negated(members.present)], members.fixed)
            above = [*members.present, (least, -1)]
            if had <= most:
                model.at_most(above, most - members.fixed)
                continue
            gains = model.integer(1, now > had)
            model.at_most([*members.present, (gains, -highest)], had - members.fixed)
            model.at_most([*above, (gains, highest)], most + highest - members.fixed)
            model.at_most([*above, (moves, highest)], tolerated + highest - members.fixed)
