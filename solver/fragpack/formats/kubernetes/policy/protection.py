"""Every spelling of "do not disrupt", as globs that the import and the exported script both use."""

from collections.abc import Iterator, Mapping
from fnmatch import fnmatchcase
from typing import NamedTuple

from fragpack.formats.kubernetes import api


class Values(NamedTuple):
    keeping: tuple[str, ...]
    freeing: tuple[str, ...] = ()
    """Exceptions to those."""


def _any_case(*words: str) -> tuple[str, ...]:
    return tuple("".join(f"[{c.upper()}{c}]" if c.isalpha() else c for c in w) for w in words)


_TRUE, _FALSE = Values(_any_case("true")), Values(_any_case("false"))
_OF_BOTH = dict.fromkeys(
    (
        "spotinst.io/restrict-scale-down",
        "autoscaling.cast.ai/removal-disabled",
        "beta.evictor.cast.ai/eviction-disabled",
    ),
    _TRUE,
)
# A dump has no clock, so no duration is over.
OF_PODS = _OF_BOTH | {
    "karpenter.sh/do-not-disrupt": Values(("?*",), _any_case("false")),
    "karpenter.sh/do-not-evict": _TRUE,
    "cluster-autoscaler.kubernetes.io/safe-to-evict": Values(_any_case("false", "on-completion")),
    "descheduler.alpha.kubernetes.io/prefer-no-eviction": Values(("*",)),
    "volcano.sh/preemptable": Values(("*",), ("1", "t", "T", "true", "True", "TRUE")),
    "volcano.sh/cooldown-time": Values(("*[1-9]*",)),
    "quota.scheduling.koordinator.sh/preemptible": _FALSE,
    "scheduling.koordinator.sh/disable-preemptible": _TRUE,
    "scheduling.koordinator.sh/eviction-cost": Values(("2147483647",)),
    "yunikorn.apache.org/allow-preemption": _FALSE,
    "kai.scheduler/preemptibility": Values(("non-preemptible",)),
    "runai/preemptibility": Values(("non-preemptible",)),
}
OF_NODES = _OF_BOTH | {
    "karpenter.sh/do-not-disrupt": _TRUE,
    "cluster-autoscaler.kubernetes.io/scale-down-disabled": _TRUE,
}


def is_marked(metadata: api.Metadata, table: Mapping[str, Values] = OF_PODS) -> bool:
    for own in (metadata.annotations, metadata.labels):
        for mark in own:
            if mark in table and _keeps(own[mark], table[mark]):
                return True
    return False


def _keeps(value: str, values: Values) -> bool:
    keeps, frees = (any(fnmatchcase(value, glob) for glob in globs) for globs in values)
    return keeps and not frees


def shell_patterns(table: Mapping[str, Values]) -> Iterator[str]:
    """For `KEY=VALUE`. The first that matches decides, and `!` starts an exception."""
    for mark, values in table.items():
        yield from (f"!{mark}={glob}" for glob in values.freeing)
        yield from (f"{mark}={glob}" for glob in values.keeping)
