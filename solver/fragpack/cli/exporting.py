"""`fragpack export`."""

from enum import StrEnum
from typing import Annotated

from typer import Option, Typer

from fragpack.cli import options
from fragpack.cli.outputs import require_outputs


class Format(StrEnum):
    KUBERNETES = "kubernetes"
    BINDINGS = "bindings"
    SCRIPT = "script"
    MIG_PARTED = "mig-parted"
    SLURM = "slurm"
    CSV = "csv"


def register(app: Typer) -> None:
    app.command()(export)


def export(
    instance_path: options.InstancePath,
    plan_path: options.PlanPath,
    output: Annotated[
        str,
        Option(
            "--output",
            "-o",
            metavar="FILE",
            callback=options.table_name,
            help="Write here; - is standard output.",
        ),
    ] = "-",
    form: Annotated[
        Format | None,
        Option(
            "--format",
            help="Patches that pin pods to nodes, Binding objects, a script of kubectl commands "
            "that also moves and evicts, MIG layouts, a script of scontrol commands, or a table.  "
            "[default: csv if FILE ends in .csv, slurm for an import from Slurm, script if FILE "
            "ends in .sh, else kubernetes]",
        ),
    ] = None,
    jobs: options.JobsOption = None,
) -> None:
    """Write a plan for Kubernetes, mig-parted or Slurm, or as CSV."""
    from fragpack.formats.files import write_atomically
    from fragpack.formats.kubernetes import export_kubernetes, export_mig_parted
    from fragpack.formats.native import load
    from fragpack.formats.plan_table import plan_csv
    from fragpack.formats.slurm import is_from_slurm
    from fragpack.operating.slurm_pins import export_slurm

    require_outputs(output, inputs=(instance_path, plan_path, jobs))
    instance = load(instance_path, jobs)
    plan = options.plan_for(instance, plan_path)
    if form is None:
        form = Format.SLURM if is_from_slurm(instance) else Format.KUBERNETES
        if output.lower().endswith(".csv"):
            form = Format.CSV
        elif output.lower().endswith(".sh") and form is Format.KUBERNETES:
            form = Format.SCRIPT
    if form is Format.CSV:
        text = plan_csv(instance, plan)
    elif form is Format.MIG_PARTED:
        text = export_mig_parted(instance, plan)
    elif form is Format.SLURM:
        text = export_slurm(instance, plan)
    else:
        text = export_kubernetes(
            instance, plan, bindings=form is Format.BINDINGS, script=form is Format.SCRIPT
        )
    write_atomically(output, text)
