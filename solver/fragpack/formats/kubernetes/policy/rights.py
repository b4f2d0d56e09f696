"""Whom a waiting pod's scheduler lets it evict.

Where that holds only while the victim's queue borrows, the queue's guarantee ends it in time.
"""

import math
from collections.abc import Collection, Iterator, Mapping
from typing import NamedTuple

from fragpack.formats.kubernetes.drafts import Draft
from fragpack.formats.kubernetes.policy.accounts import (
    ELASTIC_QUOTA,
    KUEUE,
    Account,
    Billionths,
    Seat,
)
from fragpack.formats.kubernetes.policy.ceilings import Ceilings, resources_of
from fragpack.formats.kubernetes.policy.charges import unit_of
from fragpack.formats.kubernetes.policy.priorities import Priorities


class Claimant(NamedTuple):
    """A waiting gang or pod. Without a seat, it preempts as under the default scheduler."""

    priority: int
    seat: Seat | None = None
    never_preempts: bool = False
    preempts_in_queue: bool = False
    reclaims_on: frozenset[Account] = frozenset()
    borrowing: frozenset[Account] = frozenset()
    """Those of its accounts, and of the ones above, that borrow once it runs."""
    has_claim: bool = False


class Evictee(NamedTuple):
    """A running gang or pod."""

    priority: int
    pod_priority: int
    """As the default scheduler sees it, which knows nothing of Workloads."""
    seats: tuple[Seat, ...]
    lent: frozenset[Account]
    """The accounts from which it could be taken back, with the ones above that borrow."""


def may_evict(claimant: Claimant, victim: Evictee) -> bool:
    if claimant.never_preempts:
        return False
    if (seat := claimant.seat) is None:
        is_elastic = any(each.system.startswith(ELASTIC_QUOTA) for each in victim.seats)
        return victim.pod_priority < claimant.priority and not is_elastic
    if (
        theirs := next((each for each in victim.seats if each.system == seat.system), None)
    ) is None:
        return False
    if theirs.queue != seat.queue:
        pairs = ((own, other) for own in claimant.reclaims_on for other in theirs.accounts)
        return theirs.policy.is_reclaimed and any(
            _may_reclaim(claimant, seat, own, victim, other) for own, other in pairs
        )
    shares_quota = not seat.accounts or not set(seat.accounts).isdisjoint(theirs.accounts)
    is_lower = victim.priority < claimant.priority
    return is_lower and shares_quota and claimant.preempts_in_queue and theirs.policy.is_preempted


def _may_reclaim(
    claimant: Claimant, seat: Seat, own: Account, victim: Evictee, theirs: Account
) -> bool:
    policy, is_lower = seat.policy, victim.priority < claimant.priority
    if theirs not in victim.lent or policy.reclaims == "never":
        return False
    if own.root is not theirs.root or (policy.reclaims == "lower" and not is_lower):
        return False
    shared = set(own.upwards()).intersection(theirs.upwards())
    if not victim.lent.issuperset(each for each in theirs.upwards() if each not in shared):
        return False
    if is_lower and (most := policy.borrower_evicts_up_to) is not None and victim.priority <= most:
        return True
    levels = list(_levels_within(claimant.borrowing, seat, own))[: -len(shared)]
    return (
        claimant.has_claim
        and bool(levels)
        and (any if policy.reclaims_by_any_level else all)(levels)
    )


def _levels_within(borrowing: Collection[Account], seat: Seat, own: Account) -> Iterator[bool]:
    """From the queue up: whether it does not borrow, neither these GPUs nor anything beside."""
    beside = (each for each in seat.accounts if not each.guaranteed)
    for level in zip(*(each.upwards() for each in (own, *beside)), strict=False):
        yield not any(each in borrowing for each in level)


def _has_claim(borrowing: Collection[Account], seat: Seat, own: Account) -> bool:
    levels = zip(_levels_within(borrowing, seat, own), own.upwards(), strict=False)
    entitling = [is_within and own.guaranteed in each.owed for is_within, each in levels]
    return any(entitling) if seat.policy.reclaims_by_any_level else entitling[0]


class Rights:
    def __init__(
        self, drafts: Collection[Draft], ceilings: Ceilings, priorities: Priorities
    ) -> None:
        self._ceilings, self._charges, self._priorities = ceilings, ceilings.charges, priorities
        accounts = {each for draft in drafts for seat in draft.seats for each in seat.accounts}
        self._now, self._with_claims = ceilings.ledger(accounts), ceilings.ledger(accounts)
        self._least_kept: dict[Account, tuple[int, dict[str, float]]] = {}

    def claimant(self, pods: list[Draft]) -> Claimant:
        """Ask in the order of the queue, since each claim leaves less for those after it."""
        never = any(map(self._priorities.never_preempts, pods))
        by_kueue = pods[0].wants_quota
        seats = [seat for seat in _seats(pods) if (seat.system == KUEUE) == by_kueue]
        priority = min(d.priority if by_kueue else self._pod_priority(d) for d in pods)
        if not seats:
            return Claimant(priority, never_preempts=never)
        # KAI and Volcano, whose seats come later, do not read ElasticQuotas.
        seat = seats[-1]
        if len({each.queue for d in pods for each in d.seats if each.system == seat.system}) > 1:
            # No one queue's policy speaks for it.
            return Claimant(priority, Seat("", "", seat.policy), never)
        asked = {
            each: self._charges.total(_members(pods, each), resources_of(each))
            for each in seat.accounts
        }
        ledger = self._with_claims
        borrowing = frozenset(
            upper for each in asked for upper in ledger.would_borrow(each, asked[each])
        )
        of_gpus = [each for each in asked if each.guaranteed in asked[each]]
        beside = [each for each in asked if not each.guaranteed]
        # Guarantees say who borrows GPUs, but not who borrows the CPU that alone is lacking.
        reclaims_on = frozenset(
            own
            for own in of_gpus
            if own.guaranteed in ledger.lacking(own, asked[own])
            or not any(ledger.lacking(each, asked[each]) for each in (own, *beside))
        )
        claimed = [own for own in of_gpus if _has_claim(borrowing, seat, own)]
        for account in claimed + beside if claimed else ():
            ledger.add(account, asked[account])
        preempts = self._preempts(seat, asked)
        return Claimant(priority, seat, never, preempts, reclaims_on, borrowing, bool(claimed))

    def _preempts(self, seat: Seat, asked: Mapping[Account, Billionths]) -> bool:
        if seat.policy.preempts == "lower if it fits":
            return all(n <= each.share(name) for each in asked for name, n in asked[each].items())
        if seat.policy.preempts == "lower if it borrows":
            return any(each in self._now.would_borrow(each, asked[each]) for each in asked)
        return seat.policy.preempts == "lower"

    def victim(self, pods: list[Draft]) -> Evictee:
        seats, lent = _seats(pods), set[Account]()
        for seat in seats:
            for account in seat.accounts:
                resource = account.guaranteed
                size = self._charges.total(_members(pods, account), [resource]).get(resource)
                if size and self._keeps_floor(account, size):
                    lent.update(each for each in account.upwards() if self._lends(each))
        priorities = max(d.priority for d in pods), max(map(self._pod_priority, pods))
        return Evictee(*priorities, seats, frozenset(lent))

    def guarded(self, victim: Evictee) -> list[Account]:
        """Its accounts whose guarantee gives it up for no pod but their own."""
        accounts = (each for seat in victim.seats for each in seat.accounts)
        return [
            a
            for a in accounts
            if a.guaranteed in a.owed and not self._now.is_borrowing(a, a.guaranteed)
        ]

    def _pod_priority(self, draft: Draft) -> int:
        is_of_kueue = any(seat.system == KUEUE for seat in draft.seats)
        return self._priorities.of_pod(draft) if is_of_kueue else draft.priority

    def _lends(self, account: Account) -> bool:
        """A guarantee that was clipped to its cap would not end the reclaiming in time."""
        resource = account.guaranteed
        is_clipped = account.owed.get(resource, 0) > account.most.get(resource, math.inf)
        return self._now.is_borrowing(account, resource) and not is_clipped

    def _keeps_floor(self, account: Account, size: int) -> bool:
        """Even if the victim is the last to go, from a queue that barely borrows."""
        if not account.floor:
            return True
        if account not in self._least_kept:
            self._least_kept[account] = self._when_barely_borrowing(account)
        held, per_gpu = self._least_kept[account]
        left = max(0, held - size)
        return all(left * per_gpu[name] >= floor for name, floor in account.floor.items())

    def _when_barely_borrowing(self, account: Account) -> tuple[int, dict[str, float]]:
        """The GPUs that it holds then, and the least of each resource that comes with one."""
        resource = account.guaranteed
        totals = [
            self._charges.total([d], {resource, *account.floor})
            for d in self._ceilings.members[account]
        ]
        totals = [total for total in totals if resource in total]
        step = math.gcd(*(total[resource] for total in totals)) or unit_of(resource)
        per_gpu = {
            name: min(total.get(name, 0) / total[resource] for total in totals)
            for name in account.floor
        }
        return (account.owed.get(resource, 0) // step + 1) * step, per_gpu


def _seats(pods: list[Draft]) -> tuple[Seat, ...]:
    """A gang's, each with the accounts of all its members."""
    if len(pods) == 1:
        return pods[0].seats
    merged: dict[str, Seat] = {}
    for seat in (seat for draft in pods for seat in draft.seats):
        first = merged.setdefault(seat.system, seat)
        if first.queue == seat.queue:
            merged[seat.system] = first._replace(
                accounts=tuple(dict.fromkeys(first.accounts + seat.accounts))
            )
        else:
            # No one queue's policy speaks for it.
            merged[seat.system] = Seat(
                seat.system, "", seat.policy._replace(is_preempted=False, is_reclaimed=False)
            )
    return tuple(merged.values())


def _members(pods: list[Draft], account: Account) -> list[Draft]:
    return [draft for draft in pods if any(account in seat.accounts for seat in draft.seats)]
