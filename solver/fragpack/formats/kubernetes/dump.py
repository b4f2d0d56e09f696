"""Gathering the objects of one or more files."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any, TypeVar

from fragpack.formats.files import StrPath
from fragpack.formats.kubernetes import api
from fragpack.formats.kubernetes.objects import objects_in
from fragpack.formats.notes import Notes
from fragpack.model import InputError

_Kept = TypeVar("_Kept", bound=api.Object)
Manifest = api.Pod | api.Controller | api.VolcanoJob


class Dump:
    """Objects by kind and id."""

    def __init__(self) -> None:
        self._objects: dict[type, dict[str, Any]] = defaultdict(dict)
        self.nodes, self.pods = self.all(api.Node), self.all(api.Pod)
        self.jobs: dict[str, api.Controller] = {}
        self.manifests: list[Manifest] = []
        """What may stand for pods that do not exist yet."""

    def all(self, kind: type[_Kept]) -> dict[str, _Kept]:
        return self._objects[kind]

    def keep(self, found: api.Object, notes: Notes) -> None:
        kind = type(found)
        if self._objects[kind].setdefault(found.id, found) is not found:
            notes.untidy(kind.__name__, found.id, "given twice: the first counts")

    def job_of(self, pod: api.Pod) -> api.Controller | None:
        if (owner := pod.owner) is None or owner.kind != "Job":
            return None
        return self.jobs.get(pod.metadata.qualified(owner.name))


def read_dump(paths: Sequence[StrPath], source: str, notes: Notes) -> Dump:
    dump = Dump()
    for path in paths:
        for found in objects_in(path, notes):
            if type(found) is api.Pod and found.submitted:
                dump.keep(found, notes)
            elif isinstance(found, Manifest):
                dump.manifests.append(found)
                if isinstance(found, api.Controller) and found.kind == "Job":
                    dump.jobs.setdefault(found.id, found)
            else:
                dump.keep(found, notes)
    if not dump.nodes:
        raise InputError(f"{source}: no nodes; add the output of `kubectl get nodes -o json`")
    return dump
