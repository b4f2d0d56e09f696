"""Kubernetes dumps and manifests in, pins for pods out. Nothing here contacts a cluster."""

from fragpack.formats.kubernetes.export import export_kubernetes
from fragpack.formats.kubernetes.export.mig_parted import export_mig_parted
from fragpack.formats.kubernetes.importer import import_kubernetes

__all__ = ["export_kubernetes", "export_mig_parted", "import_kubernetes"]
