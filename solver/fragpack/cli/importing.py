"""The commands that make or describe files: `import openb`, `import csv`, `generate`, `schema`."""

import json
import sys
from typing import TYPE_CHECKING, Annotated, Any

import typer
from typer import Argument, Option

from fragpack.cli.options import (
    Columns,
    InstanceOutput,
    Ranks,
    Seed,
    Split,
    Units,
    header_meanings,
    units_in,
)
from fragpack.cli.outputs import require_outputs
from fragpack.report.formatting import printable
from fragpack.wording import counted

if TYPE_CHECKING:
    from fragpack.model import Instance

importers = typer.Typer(
    help="Read spreadsheets, Kubernetes or Slurm dumps, or a trace.", no_args_is_help=True
)


def register(app: typer.Typer) -> None:
    importers.command("csv")(import_csv)
    importers.command("openb")(import_openb)
    app.add_typer(importers, name="import")
    app.command()(generate)
    app.command()(schema)


def _option(name: str, metavar: str, text: str) -> Any:
    return Option(name, metavar=metavar, help=text)


def import_csv(
    machines: Annotated[
        str | None,
        Argument(metavar="MACHINES", help="Columns: name, cpus, memory, gpus, gpu_type."),
    ] = None,
    jobs: Annotated[
        str | None,
        Argument(
            metavar="[JOBS]",
            help="The same columns. Not needed if MACHINES is a workbook with a sheet 'jobs'.",
        ),
    ] = None,
    output: InstanceOutput = "-",
    jobs_option: Annotated[
        str | None,
        _option("--jobs", "TABLE", "In place of JOBS. Without MACHINES, for `fragpack size`."),
    ] = None,
    running: Annotated[
        str | None, _option("--running", "TABLE", "Running jobs: also a column machine.")
    ] = None,
    workload_types: Annotated[
        str | None,
        _option("--workload-types", "TABLE", "Expected jobs: also a column probability."),
    ] = None,
    quotas: Annotated[
        str | None,
        _option("--quotas", "TABLE", "Columns team, gpus, guarantee, parent and others."),
    ] = None,
    services: Annotated[
        str | None,
        _option("--services", "TABLE", "A row for each shape: also columns demand, throughput."),
    ] = None,
    ranks: Ranks = None,
    column: Columns = None,
    gpus_per_machine: Annotated[
        int | None,
        _option(
            "--gpus-per-machine",
            "N",
            "Spread a job with more GPUs over several machines.  "
            "[default: the largest machine's, or 8]",
        ),
    ] = None,
    split: Split = False,
    units: Units = None,
    decimal: Annotated[
        str | None, _option("--decimal", "MARK", "'.' or ',': decides what 1,024 means.")
    ] = None,
    now: Annotated[
        str | None,
        _option("--now", "TIME", "When the batch starts.  [default: the latest arrival]"),
    ] = None,
    next_batch: Annotated[
        str | None, _option("--next-batch", "TIME", "When unplaced jobs get their next chance.")
    ] = None,
    patience: Annotated[
        str | None, _option("--patience", "TIME", "The wait after which a job is old, or false.")
    ] = None,
) -> None:
    """Read tables of machines and jobs: CSV, TSV or xlsx.

    BOOK.xlsx:SHEET picks a sheet. Prints how each column and unit was read. A lone table with
    arrivals and durations is a history of jobs, for `fragpack size`.
    """
    from fragpack.formats.tables import import_tables

    if jobs is not None and jobs_option is not None:
        raise typer.BadParameter("give JOBS or --jobs, not both")
    if machines is None and jobs_option is None and services is None:
        raise typer.BadParameter("give a table of machines and one of jobs, or --jobs alone")
    jobs = jobs or jobs_option
    require_outputs(output, inputs=(machines, jobs, running, workload_types, quotas, services))
    instance = import_tables(
        machines,
        jobs,
        running,
        workload_types,
        quotas=quotas,
        services=services,
        split=split,
        ranks=ranks,
        columns=header_meanings(column),
        decimal=decimal,
        account=lambda line: _say(line, output),
        now=now,
        next_batch=next_batch,
        patience=patience,
        units=units_in(units),
        gpus_per_machine=gpus_per_machine,
    )
    _write(instance, output)


def import_openb(
    nodes: Annotated[str, Argument(metavar="NODES", help="An openb_node_list_*.csv.")],
    pods: Annotated[str, Argument(metavar="PODS", help="An openb_pod_list_*.csv.")],
    output: InstanceOutput = "-",
) -> None:
    """Read Alibaba's 2023 GPU trace. Every pod is a job of the batch."""
    from fragpack.formats import openb

    require_outputs(output, inputs=(nodes, pods))
    _write(openb.import_openb(nodes, pods), output)


def generate(
    output: InstanceOutput = "-",
    machines: Annotated[int, _option("--machines", "N", "How many machines.")] = 20,
    load: Annotated[
        float, _option("--load", "SHARE", "The share of all GPU that the batch asks for.")
    ] = 0.9,
    running: Annotated[
        float, _option("--running", "SHARE", "The share of all GPU that is already in use.")
    ] = 0,
    deadlines: Annotated[
        float, _option("--deadlines", "SHARE", "The share of jobs with a deadline.")
    ] = 0,
    gangs: Annotated[
        float, _option("--gangs", "SHARE", "The share of whole-GPU jobs that are in gangs.")
    ] = 0,
    rack_size: Annotated[
        int | None, _option("--rack-size", "N", "Machines to a rack; half the gangs stay in one.")
    ] = None,
    arrival_span: Annotated[
        float, _option("--arrival-span", "SECONDS", "Let jobs arrive over this time, and end.")
    ] = 0,
    ranks: Annotated[int, _option("--ranks", "N", "How many ranks the jobs have.")] = 1,
    teams: Annotated[int, _option("--teams", "N", "How many teams, each with a GPU quota.")] = 0,
    guarantees: Annotated[
        float, _option("--guarantees", "SHARE", "The share of all GPU that is guaranteed to teams.")
    ] = 0,
    preemptible: Annotated[
        float, _option("--preemptible", "SHARE", "The share of jobs that may be evicted.")
    ] = 0,
    multi_node: Annotated[
        float, _option("--multi-node", "SHARE", "The share of large jobs that span machines.")
    ] = 0,
    shapes: Annotated[
        float, _option("--shapes", "SHARE", "The share of whole-GPU jobs with other shapes too.")
    ] = 0,
    services: Annotated[
        int, _option("--services", "N", "How many services; half of them survive a zone.")
    ] = 0,
    zones: Annotated[
        int | None,
        _option("--zones", "N", "How many zones.  [default: 3 with --services or --spread]"),
    ] = None,
    spread: Annotated[
        float, _option("--spread", "SHARE", "The share of part-GPU jobs that spread over zones.")
    ] = 0,
    mig: Annotated[
        float, _option("--mig", "SHARE", "The share of A100 and H100 machines that are cut.")
    ] = 0,
    seed: Seed = 0,
) -> None:
    """Make up a realistic cluster and batch. The same options give the same file."""
    from fragpack.simulation.generate import generate

    require_outputs(output)
    instance = generate(
        machines,
        load=load,
        running=running,
        deadlines=deadlines,
        gangs=gangs,
        rack_size=rack_size,
        arrival_span=arrival_span,
        ranks=ranks,
        teams=teams,
        guarantees=guarantees,
        preemptible=preemptible,
        multi_node=multi_node,
        shapes=shapes,
        services=services,
        zones=zones,
        spread=spread,
        mig=mig,
        seed=seed,
    )
    _write(instance, output)


def schema(
    kind: Annotated[
        str | None, Argument(metavar="[instance|plan]", help="Without it, both, in one object.")
    ] = None,
    output: Annotated[str, Option("--output", "-o", metavar="FILE", help="Write it here.")] = "-",
) -> None:
    """Print the JSON Schemas of instances and plans."""
    from fragpack.formats.files import write_atomically
    from fragpack.formats.native import json_schema
    from fragpack.model import Instance, Plan

    schemas = {"instance": json_schema(Instance), "plan": json_schema(Plan)}
    if kind is not None and kind not in schemas:
        raise typer.BadParameter(f"expected instance or plan, not {kind!r}")
    write_atomically(output, json.dumps(schemas[kind] if kind else schemas, indent=2) + "\n")


def _write(instance: "Instance", output: str) -> None:
    from fragpack.formats.native import save

    save(instance, output)
    counts = {
        "machine": len(instance.machines),
        "GPU": sum(len(machine.gpu_slots) for machine in instance.machines),
        "job": len(instance.jobs),
    }
    others = {"running job": len(instance.running), "service": len(instance.services)}
    counts |= {noun: count for noun, count in others.items() if count}
    sizes = ", ".join(counted(count, noun) for noun, count in counts.items())
    _say(f"Wrote {sizes}" + ("" if output == "-" else f" to {output}"), output)


def _say(line: str, output: str) -> None:
    """Print to standard output, unless the instance goes there."""
    from fragpack.formats.files import is_standard_output

    print(printable(line), file=sys.stderr if is_standard_output(output) else sys.stdout)
