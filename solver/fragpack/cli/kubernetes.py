"""`fragpack import kubernetes`."""

import sys
from typing import Annotated

from typer import Argument, Option, Typer

from fragpack.cli import options


def register(importers: Typer) -> None:
    importers.command("kubernetes")(import_dumps)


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
