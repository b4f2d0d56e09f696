"""`fragpack import slurm`."""

import sys
from typing import Annotated

from typer import Argument, Option, Typer

from fragpack.cli import options
from fragpack.cli.outputs import require_outputs


def register(importers: Typer) -> None:
    importers.command("slurm")(import_dumps)


def import_dumps(
    dumps: Annotated[
        list[str],
        Argument(
            metavar="DUMP...",
            help="Nodes, jobs, partitions, reservations and topology, as JSON or text; "
            "- is standard input.",
        ),
    ],
    output: options.InstanceOutput = "-",
    plan_held: Annotated[
        bool, Option("--plan-held", help="Plan held jobs too, to pin them before their release.")
    ] = False,
    any_gpu_type: Annotated[
        bool, Option("--any-gpu-type", help="Let past jobs run on other GPUs than they did.")
    ] = False,
) -> None:
    """Read the output of `scontrol -d show node` and `scontrol -d show job`, or of `sacct`.

    Add that of `scontrol show partition` and `scontrol show reservation` for a true forecast.
    Nodes become machines, and pending jobs the batch. A job that waits for something that the
    dump does not show, or has a rule that is not modelled, is withheld. Past jobs become a history.
    """
    from fragpack.formats.native import save
    from fragpack.formats.slurm import import_slurm

    require_outputs(output, inputs=dumps)
    instance = import_slurm(*dumps, plan_held=plan_held, any_gpu_type=any_gpu_type)
    save(instance, output)
    # As Slurm counts them: a job on several nodes is one.
    counts = {
        "machines": len(instance.machines),
        "GPUs": sum(len(machine.gpu_slots) for machine in instance.machines),
        "running jobs": len({j.group or j.id for j in instance.running if not j.withheld}),
        "jobs to place": len({j.group or j.id for j in instance.jobs if not j.withheld}),
        "withheld": len({j.group or j.id for j in instance.jobs if j.withheld}),
    }
    print(", ".join(f"{name}: {count:,}" for name, count in counts.items()), file=sys.stderr)
