"""Which cards a pod's scheduler can hand out. A node may have cards that it cannot."""

from collections.abc import Collection, Mapping

from fragpack.formats.kubernetes import api, marks
from fragpack.formats.kubernetes.drafts import Draft
from fragpack.formats.kubernetes.gpus import schemes
from fragpack.formats.kubernetes.gpus.cards import NodeCards
from fragpack.formats.kubernetes.gpus.holdings import is_reservation
from fragpack.formats.kubernetes.gpus.shares import GpuRequest

_DEFAULT = ("", "default-scheduler")
# For each scheme: words in its scheduler's usual name, and the mark that this leaves on a pod.
_SIGNS = {
    schemes.HAMI.name: (("hami",), schemes.HAMI.assignment),
    schemes.VOLCANO.name: (("volcano",), schemes.VOLCANO.assignment),
    schemes.KAI: (marks.KAI_SCHEDULERS, schemes.KAI_GROUP),
    schemes.KOORDINATOR: (("koord",), schemes.KOORDINATOR_ASSIGNMENT),
}


class Schedulers:
    def __init__(
        self,
        askers: Collection[Draft],
        nodes: Mapping[str, api.V1Node],
        cards: Mapping[str, NodeCards],
    ) -> None:
        """`askers` are the pods that ask for GPUs."""
        names = {draft.pod.spec.scheduler_name for draft in askers}
        self._of_scheme = {
            scheme: {name for name in names if any(word in name for word in words)}
            for scheme, (words, _) in _SIGNS.items()
        }
        # A scheduler of any other name is known by its work.
        for scheme, (_, mark) in _SIGNS.items():
            self._of_scheme[scheme].update(_schedulers_marking(mark, askers) - {""})
        hami = schemes.HAMI.name
        others = {name for name, own in cards.items() if own.type.scheme != hami}
        roaming = {draft.pod.spec.scheduler_name for draft in askers if draft.host in others}
        self._only_hami = {n for n in self._of_scheme[hami] if hami in n or n not in roaming}
        """Those that put every request for a GPU through HAMi's filter."""
        in_use = {
            own.type.scheme for own in cards.values() if own.type.resource == schemes.NVIDIA_GPU
        }
        self._hami_takes_all = hami in in_use and not any(map(self._escaped, askers))
        self._takes_unnamed = in_use == {hami} and not self._of_scheme[hami]
        """Whether HAMi can only be meant by pods that name no scheduler."""
        is_handing_out = self._of_scheme[schemes.KOORDINATOR] or any(
            draft.gpus and draft.gpus.scheme == schemes.KOORDINATOR for draft in askers
        )
        self._of_koordinator = frozenset(
            name
            for name, own in cards.items()
            if own.type.scheme == schemes.KOORDINATOR and is_handing_out
        )
        self._mig_to_kai = frozenset(name for name in cards if _is_only_mig_to_kai(nodes[name]))

    def _escaped(self, draft: Draft) -> bool:
        """Whether it shows that HAMi's webhook leaves some pods to the default scheduler."""
        pod = draft.pod
        is_plain = draft.gpus and draft.gpus[:2] == (schemes.PLUGIN, schemes.NVIDIA_GPU)
        is_default = pod.submitted and pod.spec.scheduler_name in _DEFAULT
        return bool(is_plain) and is_default and not self._is_of_hami(pod)

    def _is_of_hami(self, pod: api.Pod) -> bool:
        is_named = pod.spec.scheduler_name in self._only_hami
        return is_named or schemes.HAMI.assignment in pod.metadata.annotations

    def gives_to_hami(self, pod: api.Pod) -> bool:
        """Whether HAMi places it even if it asks for a plain GPU, and so only on its own nodes."""
        if self._is_of_hami(pod) or (self._takes_unnamed and not pod.spec.scheduler_name):
            return True
        return self._hami_takes_all and _awaits_webhook(pod)

    def hands_out(self, pod: api.Pod, request: GpuRequest) -> bool:
        """A pod that names no scheduler was written by hand, and is taken to mean the right one."""
        name, able = pod.spec.scheduler_name, self._of_scheme.get(request.scheme)
        if able is None or not name or name in able:
            return True
        return request.scheme == schemes.HAMI.name and _awaits_webhook(pod)

    def barred_nodes(self, scheduler: str, request: GpuRequest) -> frozenset[str]:
        barred = frozenset[str]()
        if (
            request.scheme == schemes.PLUGIN
            and scheduler not in self._of_scheme[schemes.KOORDINATOR]
        ):
            # The kubelet would pick any card, and Koordinator would go on sharing that one.
            barred |= self._of_koordinator
        if request.scheme != schemes.DRA and scheduler in self._of_scheme[schemes.KAI]:
            barred |= self._mig_to_kai
        return barred


def _schedulers_marking(mark: str, askers: Collection[Draft]) -> set[str]:
    """KAI also marks the pods that hold cards for it, which no scheduler places."""
    return {
        pod.spec.scheduler_name
        for pod in (draft.pod for draft in askers if draft.host)
        if mark in pod.metadata.annotations
        or (mark in pod.metadata.labels and not is_reservation(pod))
    }


def _awaits_webhook(pod: api.Pod) -> bool:
    is_exempt = pod.metadata.labels.get("hami.io/webhook") == "ignore"
    return not (pod.submitted or is_exempt) and pod.spec.scheduler_name in _DEFAULT


def _is_only_mig_to_kai(node: api.V1Node) -> bool:
    """KAI gives no whole card or share on such a node."""
    labels = node.metadata.labels
    if labels.get("nvidia.com/mig.strategy") != "mixed":
        return False
    if (stated := labels.get("node-role.kubernetes.io/mig-enabled")) is not None:
        return stated.lower() in ("true", "t", "1")
    return any(n and name.startswith(schemes.MIG_PREFIX) for name, n in node.allocatable.items())
