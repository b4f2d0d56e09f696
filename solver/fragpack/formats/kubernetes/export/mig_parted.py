"""A plan's layouts as a configuration for NVIDIA's mig-parted, and the labels that select it."""

import hashlib
import re
import shlex
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import yaml

from fragpack.formats.kubernetes.export.layouts import (
    Layouts,
    cuts_itself,
    new_layouts,
    running_pieces,
)
from fragpack.formats.kubernetes.export.steps import require_modelled
from fragpack.formats.kubernetes.gpus.cuts import WHOLE_PROFILE, Piece
from fragpack.formats.kubernetes.gpus.schemes import MIG_CONFIG_LABEL
from fragpack.formats.legal_plan import LegalPlan
from fragpack.formats.notes import Notes
from fragpack.model import InputError, Instance, Machine, Plan
from fragpack.wording import counted, joined

_PROFILE = re.compile(r"([0-9]+c\.)?[0-9]+g\.[0-9]+gb([+-][a-z][a-z0-9.,]*)?")
_HEADING = f"""\
# MIG layouts for nvidia-mig-parted. Cards that are not listed stay as they are.
#
# Applying a layout destroys every instance on its cards, and pauses the node's device plugin,
# feature discovery and DCGM. If a card changes its MIG mode, every GPU of the node may be reset,
# or the node rebooted. No pod is evicted: first make sure that those cards are still idle.
#
# Under the GPU operator, add these mig-configs to the key config.yaml of the ConfigMap that
# migManager.config.name names, run the commands below, and wait until each node's label
# {MIG_CONFIG_LABEL}.state is "success". Without it, run on each machine:
#   nvidia-mig-parted apply -f FILE -c NAME
"""
_NOTHING = "the plan needs no card to be cut anew"


def export_mig_parted(instance: Instance, plan: Plan) -> str:
    """The MIG layouts that a plan needs, as YAML for NVIDIA's mig-parted.

    Its comments have the node labels to set, and say what that resets. Raises `InputError` if the
    plan is not legal, or would change a card that is in use.
    """
    legal, notes = LegalPlan(instance, plan), Notes()
    if not any(machine.geometry for machine in legal.machines.values()):
        raise InputError(
            "no machine has cards that are cut; give machines a geometry, "
            "or import from Kubernetes with --recut"
        )
    arriving = [spot for spot in (*legal.moves, *legal.placements) if spot.job.profile]
    require_modelled(spot.job for spot in arriving)
    for spot in arriving:
        if cuts_itself(spot.machine):
            notes.untidy(
                "machine", spot.machine.id, "left out, as DRA or HAMi provides its instances"
            )
    held, comments, configs = running_pieces(legal), list[str](), {}
    for id, layouts in new_layouts(legal).items():
        machine = legal.machines[id]
        _require_safe(machine, layouts, held[id])
        entries = _entries(layouts)
        # The MIG manager acts only when the label changes.
        digest = hashlib.sha256(ascii((entries, machine.labels.get(MIG_CONFIG_LABEL))).encode())
        configs[name := f"fragpack-{digest.hexdigest()[:12]}"] = entries
        comments += _comments(machine, layouts, name, is_busy=bool(held[id]))
        notes.untidy("machine", id, "with cards to cut anew, which destroys their instances")
    if not configs:
        notes.warn(_NOTHING)
    notes.report()
    if not configs:
        return f"# Nothing to apply: {_NOTHING}.\nversion: v1\n"
    config = {"version": "v1", "mig-configs": configs}
    text = yaml.safe_dump(config, sort_keys=False, default_flow_style=None)
    return _HEADING + "".join(f"# {line}".rstrip() + "\n" for line in comments) + text


def _require_safe(machine: Machine, layouts: Layouts, held: Mapping[str, Sequence[Piece]]) -> None:
    if not machine.id.isprintable():
        raise InputError(f"machine {machine.id!r}: that is not the name of a node")
    for card, counts in layouts.items():
        place = f"machine {machine.id!r}, card {card}"
        if users := [id for id, own in held.items() if any(piece.card == card for piece in own)]:
            raise InputError(
                f"{place}: the plan needs new instances there, but mig-parted would first destroy "
                f"that of {users[0]!r}, which is running; list the card's instances in the "
                "machine's offers and plan again, or empty the card first"
            )
        for profile in counts:
            if profile == WHOLE_PROFILE and held:
                raise InputError(
                    f"{place}: switching MIG off may reset every GPU of the machine, "
                    f"on which {min(held)!r} is running"
                )
            if not (_PROFILE.fullmatch(profile) or (profile, len(counts)) == (WHOLE_PROFILE, 1)):
                raise InputError(
                    f"{place}: mig-parted knows only profiles such as 3g.40gb, not {profile!r}"
                )


def _entries(layouts: Layouts) -> list[dict[str, Any]]:
    alike = defaultdict(list)
    for card, counts in layouts.items():
        alike[tuple(sorted(counts.items()))].append(card)
    return [
        {"devices": cards, "mig-enabled": False}
        if WHOLE_PROFILE in dict(counts)
        else {"devices": cards, "mig-enabled": True, "mig-devices": dict(counts)}
        for counts, cards in alike.items()
    ]


def _comments(machine: Machine, layouts: Layouts, name: str, *, is_busy: bool) -> Iterator[str]:
    yield ""
    cards = joined(list(map(str, layouts)), "and")
    yield f"{machine.id}: clears {counted(len(layouts), 'card')} ({cards})."
    if is_busy:
        yield "Its other cards are in use. Go on only if this shows that no MIG mode will change:"
        yield f"  nvidia-mig-parted assert --mode-only -f FILE -c {name}"
    label = f"{MIG_CONFIG_LABEL}={name}"
    yield "  " + shlex.join(["kubectl", "label", "--overwrite", f"node/{machine.id}", label])
