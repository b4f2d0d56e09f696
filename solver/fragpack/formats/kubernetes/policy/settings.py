"""Which settings keep a waiting pod from evicting, by the names that their users know."""

from collections.abc import Iterable, Iterator

from fragpack.formats.kubernetes.policy.accounts import KAI, KUEUE, VOLCANO
from fragpack.formats.kubernetes.policy.rights import Claimant, Evictee, may_evict

_NOT_RECLAIMING = {
    (KUEUE, "never"): "reclaimWithinCohort: Never of queue {}",
    (KUEUE, "lower"): "reclaimWithinCohort: LowerPriority of queue {}",
    (VOLCANO, "never"): "the lack of any queue's deserved",
}
_NOT_RECLAIMED = {KAI: "reclaimMinRuntime", VOLCANO: "reclaimable: false"}
_NOT_PREEMPTED = {KAI: "preemptMinRuntime"}


def settings_in_the_way(claimant: Claimant, barred: Iterable[Evictee]) -> list[str]:
    """Those without which it could evict one of these pods."""
    found: set[str] = set()
    for victim in barred:
        if may_evict(*_unhindered(claimant, victim)):
            found.update(_settings(claimant, victim))
    return sorted(found)


def _unhindered(claimant: Claimant, victim: Evictee) -> tuple[Claimant, Evictee]:
    claimant = claimant._replace(never_preempts=False)
    if (seat := claimant.seat) is None or not seat.queue:
        return claimant, victim
    preempts = claimant.preempts_in_queue or seat.policy.preempts == "never"
    own = seat._replace(policy=seat.policy._replace(reclaims="any"))
    seats = tuple(
        each._replace(policy=each.policy._replace(is_preempted=True, is_reclaimed=True))
        for each in victim.seats
        if each.queue
    )
    return claimant._replace(seat=own, preempts_in_queue=preempts), victim._replace(seats=seats)


def _settings(claimant: Claimant, victim: Evictee) -> Iterator[str]:
    if claimant.never_preempts:
        yield "preemptionPolicy: Never"
    if (seat := claimant.seat) is None:
        return
    for theirs in (each for each in victim.seats if each.system == seat.system):
        if theirs.queue == seat.queue:
            if seat.policy.preempts == "never":
                yield f"withinClusterQueue: Never of queue {seat.queue}"
            if not theirs.policy.is_preempted:
                yield f"{_NOT_PREEMPTED[seat.system]} of queue {theirs.queue}"
            continue
        is_outranked = seat.policy.reclaims == "lower" and victim.priority < claimant.priority
        if seat.policy.reclaims != "any" and not is_outranked:
            yield _NOT_RECLAIMING[seat.system, seat.policy.reclaims].format(seat.queue)
        if not theirs.policy.is_reclaimed:
            yield f"{_NOT_RECLAIMED[seat.system]} of queue {theirs.queue}"
