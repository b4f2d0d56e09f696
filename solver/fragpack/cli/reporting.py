"""The `report` command."""

from typing import Annotated

import typer

from fragpack.cli import options
from fragpack.cli.outputs import require_outputs


def report(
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

    require_outputs(output, inputs=(instance_path, jobs_path, *plan_paths))
    instance = load(instance_path, jobs_path)
    paths = options.by_title(plan_paths)
    plans = {name: options.plan_for(instance, path) for name, path in paths.items()}
    write_report(
        output, instance, plans, title=title or options.title_of(jobs_path or instance_path)
    )
