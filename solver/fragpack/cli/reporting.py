"""The `report` command."""

from typing import Annotated

import typer

from fragpack.cli import options
from fragpack.cli.outputs import require_outputs
from fragpack.cli.saving import DefaultFile


def report(
    context: typer.Context,
    instance_path: options.InstancePath,
    plan_paths: Annotated[
        list[str],
        typer.Argument(metavar="PLAN...", help="Plans for the instance; the best one leads."),
    ],
    output: Annotated[
        str,
        typer.Option(
            "--output", "-o", metavar="HTML", help="Write the page here; - is standard output."
        ),
    ] = "report.html",
    jobs_path: options.JobsOption = None,
    title: Annotated[
        str | None,
        typer.Option(metavar="TEXT", help="The page's heading.  [default: the instance's name]"),
    ] = None,
) -> None:
    """Draw the cluster and its plans as one self-contained page."""
    from fragpack.formats.native import load
    from fragpack.report.page import write_report

    source = context.get_parameter_source("output")
    unnamed = source is not None and source.name == "DEFAULT"
    default_file = DefaultFile(output, "report", "-o") if unnamed else None
    require_outputs(default_file or output, inputs=(instance_path, jobs_path, *plan_paths))
    instance = load(instance_path, jobs_path)
    paths = options.by_title(plan_paths)
    plans = {name: options.plan_for(instance, path) for name, path in paths.items()}
    title = title or options.title_of(jobs_path or instance_path)

    def write_to(path: str) -> None:
        write_report(path, instance, plans, title=title)

    if default_file:
        default_file.write(write_to)
    else:
        write_to(output)
