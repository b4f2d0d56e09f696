"""A catalogue's kinds, as they would be in an instance's cluster."""

from typing import Any

from fragpack.engine.run import Run
from fragpack.formats.catalogue import read_catalogue
from fragpack.model import Instance
from fragpack.model.catalogue import Catalogue, MachineKind, kinds_beside
from fragpack.model.joining import with_units
from fragpack.sizing.doubts import doubts_about


def on_offer(instance: Instance, catalogue: Any, run: Run) -> tuple[Instance, list[MachineKind]]:
    """The instance comes back in units that suit both."""
    if not isinstance(catalogue, Catalogue) or catalogue.units != instance.units:
        catalogue = read_catalogue(catalogue, instance)
    instance = with_units(instance, catalogue.units)
    kinds = kinds_beside(instance, catalogue)
    for doubt in doubts_about(kinds, instance):
        run.warn(doubt)
    return instance, kinds
