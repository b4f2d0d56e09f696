"""Who is preemptible, and with what rank and claim each pod waits, so that plans obey policy.

A plan may evict any preemptible job for any job of an earlier stage, which is more than schedulers
allow. So no waiting pod may be of an earlier stage than a preemptible one that it must not evict.
"""

from collections import defaultdict
from collections.abc import Collection, Set
from dataclasses import dataclass, field
from typing import NamedTuple

from fragpack.formats.kubernetes.drafts import Draft
from fragpack.formats.kubernetes.gangs.groups import JobGroups
from fragpack.formats.kubernetes.policy.accounts import Account
from fragpack.formats.kubernetes.policy.ceilings import Ceilings
from fragpack.formats.kubernetes.policy.priorities import Priorities
from fragpack.formats.kubernetes.policy.rights import Claimant, Evictee, Rights, may_evict
from fragpack.formats.kubernetes.policy.settings import settings_in_the_way
from fragpack.formats.notes import Notes

_Nodes = frozenset[str]
_Standing = tuple[bool, int]
"""Whether a waiting pod has a claim, and its rank. The greater is of an earlier stage."""
_LOWERED = "ranked lower, so that no plan evicts what the scheduler would not"
_EVICTS_LESS = (
    "with fewer victims than the scheduler allows, as policy protects those from other pods"
)


@dataclass(eq=False)
class _Running:
    """Pods that every waiting pod treats alike."""

    victim: Evictee
    rank: int
    pods: list[Draft] = field(default_factory=list)


class _Kind(NamedTuple):
    claimant: Claimant
    rank: int
    hosts: frozenset[_Nodes]
    quotas: frozenset[str]


@dataclass(eq=False)
class _Waiting:
    """Pods with the same rights. `allowed` and `barred` share a node or a quota with them."""

    claimant: Claimant
    rank: int
    pods: list[Draft]
    allowed: set[_Running]
    barred: set[_Running]

    @property
    def has_claim(self) -> bool:
        return self.claimant.has_claim

    def standing(self, preemptible: Set[_Running]) -> _Standing:
        """The best claim and rank with which they reach none that is barred."""
        ranks = [each.rank for each in self.barred & preemptible]
        return self.has_claim and not ranks, min([self.rank, *ranks])

    def victims(self, has_claim: bool, rank: int) -> set[_Running]:
        return {each for each in self.allowed if has_claim or each.rank < rank}


def obey_policies(
    drafts: Collection[Draft],
    groups: JobGroups,
    ceilings: Ceilings,
    priorities: Priorities,
    notes: Notes,
) -> None:
    pending = [draft for draft in drafts if not draft.host and not draft.waits_for]
    has_queues = any(draft.seats for draft in drafts)
    if not (pending and has_queues) and not any(map(priorities.never_preempts, pending)):
        return
    rights = Rights(drafts, ceilings, priorities)
    evictable = [draft for draft in drafts if draft.host and draft.can_be_evicted]
    waiting, running = _kinds(pending, evictable, groups, rights, ceilings)
    for kind in waiting:
        for setting in settings_in_the_way(kind.claimant, {each.victim for each in kind.barred}):
            for draft in kind.pods:
                notes.untidy("pending pod", draft.id, f"kept from evicting some pods by {setting}")
    preemptible = _grow(waiting) if has_queues else running
    kept = {draft for each in preemptible for draft in each.pods}
    for draft in evictable:
        draft.can_be_evicted = draft.is_victim_by_policy = draft in kept
    if not kept:
        return
    # Only claims that were weighed here may stand.
    for draft in pending:
        draft.reclaims = not any(each.guaranteed for seat in draft.seats for each in seat.accounts)
    for kind, (has_claim, rank) in _standings(waiting, preemptible).items():
        evicts_less = kind.victims(kind.has_claim, kind.rank) - (
            kind.victims(has_claim, rank) & preemptible
        )
        for draft in kind.pods:
            draft.reclaims |= has_claim
            if evicts_less:
                notes.untidy("pending pod", draft.id, _EVICTS_LESS)
            elif (has_claim, rank) != (kind.has_claim, kind.rank):
                notes.untidy("pending pod", draft.id, _LOWERED)
            _lower(draft, rank, groups)


def _lower(draft: Draft, rank: int, groups: JobGroups) -> None:
    """Members share a rank, under which the running ones would be evicted too easily."""
    for member in groups.members.get(draft.group, [draft]) if rank < draft.rank else ():
        member.rank, member.can_be_evicted = rank, False


def _grow(waiting: list[_Waiting]) -> set[_Running]:
    """In the order of the stages, each kind adds its victims, if those before it can bear them.

    A kind that gains nothing holds nobody back: it gives way instead.
    """
    preemptible, spared = set[_Running](), set[_Running]()
    for kind in sorted(waiting, key=lambda kind: (not kind.has_claim, -kind.rank)):
        has_claim, rank = kind.standing(preemptible)
        if gained := kind.victims(has_claim, rank) - spared:
            preemptible |= gained
            highest = max(each.rank for each in gained)
            spared |= {each for each in kind.barred if highest >= rank or each.rank <= highest}
    return preemptible


def _standings(waiting: list[_Waiting], preemptible: Set[_Running]) -> dict[_Waiting, _Standing]:
    """A new pod counts towards its guarantee, which then gives up lower pods to outsiders.

    For an outsider's sake, a plan could make room for it by evicting one that is barred to it. If
    so, it gets a rank with which it does not count.
    """
    standings = {kind: kind.standing(preemptible) for kind in waiting}
    under = {each: _guarantees(each.pods) for each in preemptible}
    own = {kind: _guarantees(kind.pods) for kind in waiting}
    first_outsider: dict[Account, _Standing] = {}
    lowest_victim: dict[Account, int] = {}
    for kind, standing in sorted(standings.items(), key=lambda item: item[1], reverse=True):
        for victim in kind.victims(*standing) & preemptible:
            for account in under[victim] - own[kind]:
                first_outsider.setdefault(account, standing)
                lowest_victim[account] = min(victim.rank, lowest_victim.get(account, victim.rank))
    for kind, (has_claim, rank) in standings.items():
        if barred := [each.rank for each in kind.barred & preemptible]:
            risky = (
                a
                for a in own[kind]
                if a in first_outsider and first_outsider[a] > (False, min(barred))
            )
            standings[kind] = has_claim, min([rank, *(lowest_victim[account] for account in risky)])
    return standings


def _guarantees(pods: list[Draft]) -> set[Account]:
    accounts = {account for draft in pods for seat in draft.seats for account in seat.accounts}
    return {
        each for account in accounts for each in account.upwards() if each.guaranteed in each.owed
    }


def _kinds(
    pending: list[Draft],
    evictable: list[Draft],
    groups: JobGroups,
    rights: Rights,
    ceilings: Ceilings,
) -> tuple[list[_Waiting], set[_Running]]:
    charges = ceilings.charges
    kinds: dict[_Kind, list[Draft]] = defaultdict(list)
    for pods in groups.submissions(pending):
        # A pod that fits no node is never placed, so it evicts nothing.
        if not (placeable := list(filter(charges.fits_a_node, pods))):
            continue
        hosts = frozenset(map(charges.hosts, placeable))
        quotas = frozenset[str]().union(*map(ceilings.capping, pods))
        kinds[_Kind(rights.claimant(pods), pods[0].rank, hosts, quotas)] += pods
    rivals = _Rivals(kinds, groups.submissions(evictable), rights, ceilings)
    waiting = []
    for kind, pods in kinds.items():
        near = rivals.of(kind)
        victims = {
            victim for victim in {each.victim for each in near} if may_evict(kind.claimant, victim)
        }
        allowed = {each for each in near if each.victim in victims}
        waiting.append(_Waiting(kind.claimant, kind.rank, pods, allowed, near - allowed))
    return waiting, rivals.all


class _Rivals:
    """The running pods that a plan could evict, by the nodes and quotas that they hold."""

    def __init__(
        self,
        kinds: Collection[_Kind],
        submissions: list[list[Draft]],
        rights: Rights,
        ceilings: Ceilings,
    ) -> None:
        wanted_by: dict[str, list[_Nodes]] = defaultdict(list)
        for hosts in {hosts for kind in kinds for hosts in kind.hosts}:
            for node in hosts:
                wanted_by[node].append(hosts)
        highest: dict[Account, int] = {}
        for kind in kinds:
            for account in kind.claimant.seat.accounts if kind.claimant.seat else ():
                highest[account] = max(kind.rank, highest.get(account, kind.rank))
        wanted = {id for kind in kinds for id in kind.quotas}
        found: dict[tuple[Evictee, int, frozenset[_Nodes | str]], _Running] = {}
        self._holders: dict[_Nodes | str, set[_Running]] = defaultdict(set)
        for pods in submissions:
            victim, rank = rights.victim(pods), pods[0].rank
            if any(highest.get(account, rank) <= rank for account in rights.guarded(victim)):
                continue
            nodes = frozenset(hosts for draft in pods for hosts in wanted_by[draft.host])
            quotas = frozenset(id for draft in pods for id in ceilings.capping(draft) & wanted)
            held: frozenset[_Nodes | str] = nodes | quotas
            if (key := (victim, rank, held)) not in found:
                found[key] = _Running(victim, rank)
                for each in held:
                    self._holders[each].add(found[key])
            found[key].pods += pods
        self.all = set(found.values())

    def of(self, kind: _Kind) -> set[_Running]:
        return set[_Running]().union(*(self._holders[each] for each in kind.hosts | kind.quotas))
