"""Trees of accounts as quotas."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Mapping

from fragpack.formats.builder import QuotaFields, divide_up
from fragpack.formats.kubernetes.drafts import Draft
from fragpack.formats.kubernetes.gpus import schemes
from fragpack.formats.kubernetes.policy.accounts import Account, AccountLedger
from fragpack.formats.kubernetes.policy.charges import ANY_GPU, Charges, counts_cards, unit_of
from fragpack.formats.notes import Notes
from fragpack.model import InputError
from fragpack.model.fields import MAX_AMOUNT, MAX_QUOTA_DEPTH

_Charged = dict[Draft, int]
_UNLIKE = "whose pods' GPUs are not all one size of share: no queue in it reclaims from another"


class Ceilings:
    def __init__(
        self, charges: Charges, counted: Collection[str], source: str, notes: Notes
    ) -> None:
        """`counted` has the resources that nodes count."""
        self.charges, self._counted, self._source, self._notes = charges, counted, source, notes
        self.members: dict[Account, list[Draft]] = defaultdict(list)
        self._quotas: dict[str, QuotaFields] = {}
        self.ample: dict[str, int] = {}
        """For each resource that only quotas count, so much that no machine runs out of it."""

    def cap(self, name: str, resource: str, most: int, pods: Iterable[Draft]) -> None:
        """On what the pods hold of a resource, in billionths."""
        self.members[Account(name, most={resource: most})] += pods

    def accounts(
        self, name: str, parents: Mapping[str, str], root: Account | None = None
    ) -> dict[str, Account]:
        """One for each key of `parents`, named by putting the key for `{}` in `name`.

        Those whose parent is not among the keys are put under `root`.
        """
        before, after = name.split("{}", 1)
        made: dict[str, Account] = {}
        for key in parents:
            line: dict[str, None] = {}
            while key in parents and key not in made and key not in line:
                line[key], key = None, parents[key]
            upper = made.get(key, root)
            if is_cycle := key in line:
                reading = "in a cycle of parents: no pod under it starts"
                self._notes.untidy("queue", before + key + after, reading)
            for lower in reversed(line):
                made[lower] = account = Account(before + lower + after, upper)
                account.is_under_cycle = is_cycle or bool(upper and upper.is_under_cycle)
                if len(list(account.upwards())) > MAX_QUOTA_DEPTH:
                    raise InputError(
                        f"{self._source}: queue {lower!r} is below too many others; "
                        f"a tree may have {MAX_QUOTA_DEPTH - 1} levels"
                    )
                if upper:
                    upper.children.append(account)
                upper = account
        return made

    def join(self, draft: Draft, account: Account) -> None:
        self.members[account].append(draft)
        if account.is_under_cycle:
            draft.waits_for = "its queue is under a cycle of parents"

    def ledger(self, accounts: Iterable[Account]) -> AccountLedger:
        """Of the trees of these accounts, with their running pods."""
        ledger = AccountLedger(roots := {account.root for account in accounts})
        for account in (each for root in roots for each in root.bottom_up()):
            running = [draft for draft in self.members.get(account, ()) if draft.host]
            ledger.add(account, self.charges.total(running, resources_of(account)))
        return ledger

    def quotas(self, *, evict: bool) -> list[QuotaFields]:
        for root in dict.fromkeys(account.root for account in self.members):
            tree = list(root.bottom_up())
            for resource in dict.fromkeys(
                name for each in tree for name in (*each.most, *each.owed)
            ):
                charged = {account: self._charged(account, resource) for account in tree}
                if not (pods := [draft for own in charged.values() for draft in own]):
                    continue
                is_cards = all(counts_cards(draft, resource) for draft in pods)
                sizes = self._sizes(pods, resource) if is_cards else set()
                if len(sizes) == 1:
                    self._add_tree(root, resource, charged, min(sizes))
                    continue
                self._add_caps(root, resource, charged, max(sizes, default=0))
                is_owed = any(each.parent and resource in each.owed for each in tree)
                if evict and is_owed and any(counts_cards(draft, resource) for draft in pods):
                    self._notes.untidy("tree of queues", root.name, _UNLIKE)
        return list(self._quotas.values())

    def capping(self, draft: Draft) -> frozenset[str]:
        """The ids of the quotas that cap what it holds."""
        found = set()
        for id in draft.quotas:
            quota = self._quotas.get(id)
            while quota:
                if quota.gpu_units is not None or (quota.guarantee, quota.reserved) == (None, None):
                    found.add(quota.id)
                quota = self._quotas.get(quota.parent or "")
        return frozenset(found)

    def _charged(self, account: Account, resource: str) -> _Charged:
        pods = self.members.get(account, ())
        return {draft: units for draft in pods if (units := self.charges.of(draft, resource))}

    def _sizes(self, pods: list[Draft], resource: str) -> set[int]:
        """The GPU units that one unit of the resource may be."""
        if resource == ANY_GPU:
            return {1}
        return set().union(*map(self.charges.units_of_a_gpu, pods)) or {schemes.WHOLE_CARD}

    def _add_tree(
        self, root: Account, resource: str, charged: dict[Account, _Charged], size: int
    ) -> None:
        """GPUs, which quotas can reserve and guarantee. What is promised comes off each amount."""
        promised = Counter[Account]()
        for account in charged:
            for upper in account.upwards():
                promised[upper] += divide_up(account.promised[resource], unit_of(resource))

        def in_units(amounts: Mapping[str, int], account: Account, most: int | None) -> int | None:
            if resource not in amounts:
                return None
            units = max(0, amounts[resource] // unit_of(resource) - promised[account]) * size
            return min(units, MAX_AMOUNT if most is None else most)

        nearest: dict[Account | None, str] = {None: ""}
        is_guaranteed = any(resource in account.owed for account in charged)
        for account in reversed(charged):
            cap = in_units(account.most, account, None)
            guarantee = in_units(account.owed, account, cap)
            reserved = in_units(account.reserved, account, cap) or None
            nearest[account] = nearest[account.parent]
            if (cap, guarantee, reserved) != (None, None, None):
                quota = self._new_quota(account, resource, root)
                quota.gpu_units, quota.guarantee, quota.reserved = cap, guarantee, reserved
                quota.parent, nearest[account] = nearest[account] or None, quota.id
            for draft in charged[account] if nearest[account] else ():
                draft.quotas += (nearest[account],)
            if is_guaranteed:
                account.guaranteed = account.guaranteed or resource

    def _add_caps(
        self, root: Account, resource: str, charged: dict[Account, _Charged], largest_share: int
    ) -> None:
        """Quotas reserve only GPUs. So a reserve comes off the caps above it, and what it covers
        is not charged to them."""
        unit, taken, levels = unit_of(resource), Counter[Account](), Counter[Account]()
        for account, pods in charged.items():
            taken[account] += divide_up(account.promised[resource], unit)
            if pods and resource in account.most:
                left = min(max(0, account.most[resource] // unit - taken[account]), MAX_AMOUNT)
                quota = self._new_quota(account, resource, root)
                self._state_cap(quota, resource, left, pods, largest_share, levels[account])
            if parent := account.parent:
                idle = max(0, account.reserved.get(resource, 0) // unit - taken[account])
                taken[parent] += taken[account] + idle
                charged[parent] |= _beyond(idle, pods) if idle else pods
                if idle or levels[account]:
                    levels[parent] = max(levels[parent], levels[account] + bool(idle))

    def _state_cap(
        self, quota: QuotaFields, resource: str, most: int, pods: _Charged, share: int, level: int
    ) -> None:
        """`level` is how many reserves, one above another, have come off the pods' charges."""
        for draft in pods:
            draft.quotas += (quota.id,)
        is_whole = not level or all(n == self.charges.of(d, resource) for d, n in pods.items())
        if is_whole and share:
            quota.gpu_units = min(most * share, MAX_AMOUNT)
            if sum(pods.values()) <= most:
                return
        if is_whole and resource == "cpu":
            quota.cpu_units = most
        elif is_whole and resource == "memory":
            quota.memory_units = most
        elif is_whole and resource in self._counted:
            quota.resources = {resource: most}
        else:
            name = f"quota:{resource}" + ("" if is_whole else f":unreserved-{level}")
            quota.resources = {name: most}
            for draft, units in pods.items():
                own = draft.charges = draft.charges or {}
                more = max(0, min(units, MAX_AMOUNT) - own.get(name, 0))
                own[name] = own.get(name, 0) + more
                self.ample[name] = min(self.ample.get(name, 0) + more, MAX_AMOUNT)

    def _new_quota(self, account: Account, resource: str, root: Account) -> QuotaFields:
        id = f"{account.name}:{resource}"
        while id in self._quotas:
            id += "'"
        self._quotas[id] = QuotaFields(id, gpu_type=sorted(root.gpu_types) or None)
        return self._quotas[id]


def resources_of(account: Account) -> set[str]:
    """Those that it, or one above it, counts."""
    return {
        name
        for each in account.upwards()
        for name in (*each.most, *each.owed, each.guaranteed)
        if name
    }


def _beyond(reserve: int, pods: _Charged) -> _Charged:
    """What is left of each charge once the reserve has gone to running pods, and then in turn."""
    left = {}
    for draft in sorted(
        pods,
        key=lambda d: (not d.host, bool(d.waits_for or d.unmodelled), -d.rank, d.turn_in_queue),
    ):
        covered = min(reserve, pods[draft])
        reserve -= covered
        if covered < pods[draft]:
            left[draft] = pods[draft] - covered
    return left


def note_missing_queue(draft: Draft, notes: Notes) -> None:
    if not draft.host:
        notes.untidy("pending pod", draft.id, "of a queue that is not in the dump: no ceiling")
