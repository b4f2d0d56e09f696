"""Queues, quotas and groups form trees, in which each names its parent."""

from collections.abc import Mapping


def lineage(name: str, parents: Mapping[str, str]) -> list[str]:
    """The name and those above it, up to one that `parents` lacks or that closes a cycle."""
    line: dict[str, None] = {}
    while name in parents and name not in line:
        line[name] = None
        name = parents[name]
    return list(line)
