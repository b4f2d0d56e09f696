"""A move relies on a replacement that is like the pod, and that can start on another node."""

import glob
import posixpath
import re
import shlex
from collections.abc import Iterable, Iterator
from fnmatch import fnmatchcase

from fragpack.formats.kubernetes import api
from fragpack.formats.kubernetes.drafts import Draft
from fragpack.formats.kubernetes.dump import Dump
from fragpack.formats.notes import Notes

# What every node has: the kernel's files, drivers, settings, sockets and logs.
_SYSTEM_PATH = re.compile(
    r"""/(proc | sys | boot | etc | run | var/run | var/log | (usr/)?(s?bin|lib|lib64)
    | usr/share/zoneinfo | usr/local/(nvidia|cuda) | home/kubernetes/bin | var/lib/tcpxo?
    | tmp/nvidia-mps | dev/(shm|fuse|net|infiniband|gdrdrv|aperture_devices|nvidia[^/]*))(/|$)""",
    re.VERBOSE,
)
_JOB_ENDS = ("Complete", "Failed", "SuccessCriteriaMet", "FailureTarget")


def keep_irreplaceable(
    running: Iterable[Draft], dump: Dump, harmless: tuple[str, ...], notes: Notes
) -> None:
    """`harmless` may have globs of host paths that are alike on all nodes."""
    obstacles = _Obstacles(dump, harmless)
    for draft in running:
        if draft.can_move and (cause := obstacles.first_for(draft.pod)):
            draft.can_move = False
            if not draft.unmodelled:
                notes.untidy("running pod", draft.id, f"kept in place, as {cause}")


class _Obstacles:
    def __init__(self, dump: Dump, harmless: tuple[str, ...]) -> None:
        self._dump, self._harmless = dump, harmless
        self._of_owners = {
            (each.kind, each.id): cause
            for each in dump.manifests
            if isinstance(each, api.PodMaker) and each.metadata.uid and (cause := _of_owner(each))
        }
        domains = dump.all(api.ComputeDomain).values()
        self._of_domains = {domain.metadata.qualified(domain.template) for domain in domains}

    def first_for(self, pod: api.Pod) -> str:
        if self._of_owners:
            for owner in self._dump.owners("Pod", pod.metadata):
                if owner in self._of_owners:
                    return self._of_owners[owner]
        if pod.spec.resource_claims or pod.spec.volumes:
            return next(self._in_templates(pod), "") or next(self._in_host_paths(pod), "")
        return ""

    def _in_templates(self, pod: api.Pod) -> Iterator[str]:
        """A replacement's claim is made from the template as it is now."""
        id_of = pod.metadata.qualified
        made = {own.name: id_of(own.resource_claim_name) for own in pod.generated_claims}
        for own in pod.spec.resource_claims:
            if not (name := own.resource_claim_template_name):
                continue
            template = self._dump.all(api.ResourceClaimTemplate).get(id_of(name))
            claim = self._dump.all(api.ResourceClaim).get(made.get(own.name, ""))
            if template is None:
                if id_of(name) not in self._of_domains:
                    yield "its ResourceClaimTemplate is not in the dump"
            elif template.metadata.deletion_timestamp:
                yield "its ResourceClaimTemplate is being deleted"
            elif claim and claim.devices != template.devices:
                yield "its ResourceClaimTemplate now differs from its claim"

    def _in_host_paths(self, pod: api.Pod) -> Iterator[str]:
        for volume in pod.spec.volumes:
            source = volume.host_path or self._host_path_of_claim(pod, volume.claim)
            if source is None or source.type in ("Socket", "CharDevice"):
                continue
            path = posixpath.normpath(source.path)
            if not (_SYSTEM_PATH.match(path) or any(fnmatchcase(path, g) for g in self._harmless)):
                advice = f"if all nodes share it, add --harmless {shlex.quote(glob.escape(path))}"
                yield f"a hostPath may hold its data; {advice}"

    def _host_path_of_claim(self, pod: api.Pod, name: str) -> api.HostPath | None:
        """Unless the volume says itself which nodes reach it."""
        claim = self._dump.all(api.PersistentVolumeClaim).get(pod.metadata.qualified(name))
        volume = self._dump.all(api.PersistentVolume).get(claim.spec.volume_name if claim else "")
        return volume.host_path if volume and not volume.node_affinity else None


def _of_owner(owner: api.PodMaker) -> str:
    """`expect_replaceable` in the exported script asks the same of the cluster."""
    its = f"its {owner.kind}"
    if owner.metadata.deletion_timestamp:
        return f"{its} is being deleted"
    if owner.suspend:
        return f"{its} is suspended"
    if not isinstance(owner, api.Controller):
        return ""
    if owner.spec.template.spec.node_name:
        return f"the template of {its} sets nodeName"
    if not (owner.spec.replicas and owner.spec.parallelism):
        return f"{its} is scaled to zero"
    if owner.kind == "Job" and api.holds(owner.conditions, *_JOB_ENDS):
        return f"{its} is ending"
    if owner.kind == "Job" and owner.spec.completions is None and owner.succeeded:
        return f"{its} has a success and no completions, and so starts no more pods"
    return ""
