"""The waiting pods that count on a node's present MIG layout, which a new one would take away."""

from collections.abc import Iterable, Mapping

from fragpack.formats.kubernetes import api
from fragpack.formats.kubernetes.drafts import Draft
from fragpack.formats.kubernetes.eligibility import Selectors
from fragpack.formats.kubernetes.gpus import plugin_mig, schemes

# Under the mixed strategy, gpu.product and gpu.count describe the cards, however those are cut.
_OF_THE_LAYOUT = (
    schemes.MIG_CONFIG_LABEL,
    "nvidia.com/gpu.replicas",
    "nvidia.com/gpu.sharing-strategy",
)


def selects_layout(draft: Draft) -> bool:
    """Whether it has a rule on a label that a new layout may change."""
    rules = filter(None, (draft.pod.spec.node_affinity, *draft.node_rules))
    terms = (term for rule in rules for term in rule.node_selector_terms)
    keys = (*draft.node_selector, *(need.key for term in terms for need in term.match_expressions))
    return any(key in _OF_THE_LAYOUT or key.startswith(schemes.MIG_PREFIX) for key in keys)


def needed_layouts(
    waiting: Iterable[Draft], nodes: Mapping[str, api.V1Node]
) -> dict[str, tuple[str, str]]:
    """By node: such a pod, and what it does."""
    selectors, needed, seen = Selectors(nodes), dict[str, tuple[str, str]](), set()
    counts = {name: plugin_mig.counted_instances(node) for name, node in nodes.items()}
    for draft in waiting:
        asked = plugin_mig.asked_instances(draft)
        if asked and (draft.gpus or sum(asked.values()) > 1):
            cause = "asks for several of its instances"
        elif selects_layout(draft):
            cause = "selects a label of its layout"
        else:
            continue
        allowed = selectors.allowed_nodes(draft)
        if (key := (allowed, *asked.items())) not in seen:
            seen.add(key)
            for name in allowed:
                if all(count <= counts[name].get(profile, 0) for profile, count in asked.items()):
                    needed.setdefault(name, (draft.id, cause))
    return needed
