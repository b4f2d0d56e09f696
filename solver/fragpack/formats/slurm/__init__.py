"""Slurm dumps in, `scontrol` commands out. Nothing here contacts a cluster."""

from fragpack.formats.slurm.export import export_slurm, is_from_slurm
from fragpack.formats.slurm.importer import import_slurm

__all__ = ["export_slurm", "import_slurm", "is_from_slurm"]
