"""Kueue picks one flavor and then reclaims on it, while a job's claim must cover all its types."""

from collections import Counter, defaultdict
from collections.abc import Collection, Mapping

from fragpack.formats.kubernetes.drafts import Draft
from fragpack.formats.kubernetes.dump import Dump
from fragpack.formats.kubernetes.policy.accounts import Account
from fragpack.formats.kubernetes.policy.ceilings import Ceilings
from fragpack.formats.kubernetes.policy.flavors import Flavors
from fragpack.formats.kubernetes.quantity import capacity_units

Options = list[dict[str, Account]]
"""For each resource group, the account of each flavor that a pod may get."""


def narrow_to_claims(
    submissions: list[list[Draft]],
    options: Mapping[Draft, Options],
    drafts: Collection[Draft],
    dump: Dump,
    flavors: Flavors,
    ceilings: Ceilings,
) -> None:
    """Leave work that has no free room the first flavor on which it may reclaim.

    It keeps its choice if all that waits in its queue is within the nominal quota of each flavor.
    """
    choices = {
        d: _of_gpus(d, options[d])
        for pods in submissions
        for d in pods
        if d.gpus and not d.waits_for
    }
    if all(len(choice) < 2 for choice in choices.values()):
        return
    narrower = _Narrower(choices, _FreeCards(drafts, dump), flavors, ceilings)
    for submission in submissions:
        pods = [draft for draft in submission if choices.get(draft)]
        if pods and (name := narrower.flavor_to_reclaim(pods)):
            for draft in pods:
                at = options[draft].index(choices[draft])
                options[draft][at] = {name: choices[draft][name]}


class _Narrower:
    def __init__(
        self,
        choices: Mapping[Draft, dict[str, Account]],
        free: "_FreeCards",
        flavors: Flavors,
        ceilings: Ceilings,
    ) -> None:
        self._choices, self._free, self._flavors, self._charges = (
            choices,
            free,
            flavors,
            ceilings.charges,
        )
        demand: dict[Account, Counter[str]] = defaultdict(Counter)
        for draft, choice in choices.items():
            for account in choice.values():
                demand[account].update(self._charges.total([draft], account.owed))
        self._ledger = ledger = ceilings.ledger(demand)
        self._ample = {
            each for each in demand if each not in ledger.would_borrow(each, demand[each])
        }
        self._lent = {
            (root, resource)
            for root in {account.root for account in demand}
            for resource in root.most
            if any(ledger.is_borrowing(each, resource) for each in root.bottom_up())
        }

    def flavor_to_reclaim(self, pods: list[Draft]) -> str | None:
        """Ask in the order of the queue, since each takes quota and room."""
        offered = self._choices[pods[0]].items()
        shared = {
            name: each for name, each in offered if all(name in self._choices[d] for d in pods)
        }
        if self._ample.issuperset(shared.values()):
            return None
        asked = {name: self._charges.total(pods, each.owed) for name, each in shared.items()}
        for name, account in shared.items():
            if not self._ledger.lacking(account, asked[name]) and self._free.take(
                self._hosts(pods, name)
            ):
                self._ledger.add(account, asked[name])
                return None
        for name, account in shared.items():
            is_lent = (account.root, _resource(pods[0])) in self._lent
            is_within = account not in self._ledger.would_borrow(account, asked[name])
            if is_lent and is_within and all(self._hosts(pods, name).values()):
                self._ledger.add(account, asked[name])
                return name
        return None

    def _hosts(self, pods: list[Draft], flavor: str) -> dict[Draft, frozenset[str]]:
        tolerations = self._flavors.tolerations(flavor)
        hosts = {draft: self._charges.hosts(draft, tolerations) for draft in pods}
        return {draft: own & self._flavors.nodes.get(flavor, own) for draft, own in hosts.items()}


def _resource(draft: Draft) -> str:
    return draft.gpus.resource if draft.gpus else ""


def _of_gpus(draft: Draft, options: Options) -> dict[str, Account]:
    resource = _resource(draft)
    return next((each for each in options if any(resource in a.owed for a in each.values())), {})


class _FreeCards:
    """A rough count, as Kubernetes keeps it."""

    def __init__(self, drafts: Collection[Draft], dump: Dump) -> None:
        self._free = Counter[tuple[str, str]]()
        for resource in set(map(_resource, drafts)):
            for name, node in dump.nodes.items():
                if not node.unschedulable:
                    self._free[name, resource] = capacity_units(
                        resource, node.allocatable.get(resource, 0)
                    )
        for draft in drafts:
            if draft.host and draft.gpus:
                self._free[draft.host, draft.gpus.resource] -= draft.gpus.cards

    def take(self, hosts: Mapping[Draft, Collection[str]]) -> bool:
        """The cards for all of these pods, each on one of its nodes, or for none."""
        taken = Counter[tuple[str, str]]()
        for draft, nodes in hosts.items():
            cards, places = (
                draft.gpus.cards if draft.gpus else 0,
                ((n, _resource(draft)) for n in nodes),
            )
            left = ((self._free[place] - taken[place], place) for place in places)
            if (best := min((each for each in left if each[0] >= cards), default=None)) is None:
                return False
            taken[best[1]] += cards
        self._free.subtract(taken)
        return True
