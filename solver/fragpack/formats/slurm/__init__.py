"""Slurm dumps in, `scontrol` commands out. Nothing here contacts a cluster."""

from fragpack.formats.slurm.export import is_from_slurm
from fragpack.formats.slurm.importer import import_slurm

__all__ = ["import_slurm", "is_from_slurm"]
