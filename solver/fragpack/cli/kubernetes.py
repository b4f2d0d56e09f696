"""`fragpack import kubernetes` and `fragpack export`."""

import sys
from enum import StrEnum
from typing import Annotated

from typer import Argument, Option, Typer

from fragpack.cli import options


class Format(StrEnum):
    KUBERNETES = "kubernetes"
    BINDINGS = "bindings"
    CSV = "csv"


def register(app: Typer, importers: Typer) -> None:
    importers.command("kubernetes")(import_dumps)
    app.command()(export)


def import_dumps(
    dumps: Annotated[
        list[str],
        Argument(metavar="DUMP...", help="JSON or YAML: dumps and manifests; - is standard input."),
    ],
    output: options.InstanceOutput = "-",
    strict: Annotated[
        bool, Option("--strict", help="Fail on a placement rule that is not modelled.")
    ] = False,
    daemons_as_overhead: Annotated[
        bool,
        Option(
            "--daemons-as-overhead",
            help="Take DaemonSet and static pods off their node's capacity, so nodes can be idle.",
        ),
    ] = False,
) -> None:
    """Read the output of `kubectl get nodes,pods -A -o json`, and manifests.

    Nodes become machines, bound pods running jobs, and pending pods and manifests the batch.
    """
    from fragpack.formats.kubernetes import import_kubernetes
    from fragpack.formats.native import save

    options.require_outputs(output, inputs=dumps)
    instance = import_kubernetes(*dumps, strict=strict, daemons_as_overhead=daemons_as_overhead)
    save(instance, output)
    counts = {
        "machines": len(instance.machines),
        "GPUs": sum(len(machine.gpu_slots) for machine in instance.machines),
        "running jobs": len(instance.running),
        "jobs to place": len(instance.jobs),
    }
    print(", ".join(f"{name}: {count:,}" for name, count in counts.items()), file=sys.stderr)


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
            help="Patches that pin pods to nodes, Binding objects, or a table.  "
            "[default: csv if FILE ends in .csv, else kubernetes]",
        ),
    ] = None,
    jobs: options.JobsOption = None,
) -> None:
    """Write a plan as Kubernetes YAML or as CSV."""
    from fragpack.checker import Cluster
    from fragpack.formats.files import write_atomically
    from fragpack.formats.kubernetes import export_kubernetes
    from fragpack.formats.native import load
    from fragpack.formats.plan_table import plan_csv

    options.require_outputs(output, inputs=(instance_path, plan_path, jobs))
    instance = load(instance_path, jobs)
    plan = options.plan_for(instance, plan_path)
    Cluster(instance, plan).require_legal()
    if form is Format.CSV or (form is None and output.lower().endswith(".csv")):
        text = plan_csv(instance, plan)
    else:
        text = export_kubernetes(instance, plan, bindings=form is Format.BINDINGS)
    write_atomically(output, text)
