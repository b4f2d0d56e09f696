"""What queues may hold and are owed, in terms that every scheduler's form is turned into."""

import math
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

Billionths = dict[str, int]
"""By resource."""


@dataclass(slots=True, eq=False)
class Account:
    """A queue, or what is above queues. Under Kueue, each has one for each of its flavors."""

    name: str
    parent: "Account | None" = None
    children: list["Account"] = field(default_factory=list)
    most: Billionths = field(default_factory=dict)
    owed: Billionths = field(default_factory=dict)
    """What it holds without borrowing."""
    reserved: Billionths = field(default_factory=dict)
    floor: Billionths = field(default_factory=dict)
    """What it must still hold after another queue has reclaimed from it."""
    promised: Counter[str] = field(default_factory=Counter)
    """To its admitted work that does not run yet."""
    gpu_types: Collection[str] = ()
    """Of a root: those that its tree counts, if not all."""
    guaranteed: str = ""
    """The resource that the guarantees of its tree count, once its quotas are written."""
    is_boundless: bool = False
    """Whether it is owed any number of GPUs."""
    is_under_cycle: bool = False

    def share(self, resource: str) -> float:
        """Above this it borrows. Of GPUs, an account that states no amount is owed none."""
        is_counted = resource == self.guaranteed and not self.is_boundless
        return self.owed.get(resource, 0 if is_counted else math.inf)

    def upwards(self) -> Iterator["Account"]:
        """From itself to its root."""
        account: Account | None = self
        while account:
            yield account
            account = account.parent

    def bottom_up(self) -> Iterator["Account"]:
        """Those below it, each before its parent, and itself."""
        for child in self.children:
            yield from child.bottom_up()
        yield self

    @property
    def root(self) -> "Account":
        return self.parent.root if self.parent else self


class Policy(NamedTuple):
    """Whom a queue's pods may evict, and for whom they may be evicted."""

    preempts: Literal["never", "lower", "lower if it fits", "lower if it borrows"] = "lower"
    """In its own queue. It fits if it alone is within what the queue is owed."""
    reclaims: Literal["never", "lower", "any"] = "any"
    """From queues that borrow, for work that does not."""
    reclaims_by_any_level: bool = False
    """Whether it is enough that one account on its side of the tree does not borrow."""
    borrower_evicts_up_to: int | None = None
    """A pod that borrows may take from other borrowers up to this priority, and below its own."""
    is_preempted: bool = True
    is_reclaimed: bool = True


class Seat(NamedTuple):
    """A pod's place in one system of queues."""

    system: str
    queue: str
    policy: Policy
    accounts: tuple[Account, ...] = ()


KUEUE, KAI, VOLCANO, ELASTIC_QUOTA = "kueue", "kai", "volcano", "elasticquota"


class AccountLedger:
    """What the accounts of some trees hold. To those above it, an account holds its reserve."""

    def __init__(self, roots: Iterable[Account]) -> None:
        self._held: dict[Account, Counter[str]] = defaultdict(Counter)
        for account in (each for root in roots for each in root.bottom_up()):
            self._held[account] += account.promised
            if account.parent:
                self._held[account.parent] += self._held[account] | Counter(account.reserved)

    def add(self, account: Account, asked: Billionths) -> None:
        for each, resource, total in list(self._totals(account, asked)):
            self._held[each][resource] = total

    def is_borrowing(self, account: Account, resource: str) -> bool:
        return self._held[account][resource] > account.share(resource)

    def would_borrow(self, account: Account, asked: Billionths) -> set[Account]:
        """Those, from the account up, that would hold more than they are owed."""
        return {
            each
            for each, resource, total in self._totals(account, asked)
            if total > each.share(resource)
        }

    def lacking(self, account: Account, asked: Billionths) -> set[str]:
        """The resources for which it, or one above it, has no room."""
        totals = self._totals(account, asked)
        return {name for each, name, total in totals if total > each.most.get(name, total)}

    def _totals(self, account: Account, asked: Billionths) -> Iterator[tuple[Account, str, int]]:
        for resource, amount in asked.items():
            for each in account.upwards():
                held, reserved = self._held[each][resource], each.reserved.get(resource, 0)
                yield each, resource, held + amount
                amount = max(held + amount, reserved) - max(held, reserved)
