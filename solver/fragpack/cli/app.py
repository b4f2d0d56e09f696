"""The `fragpack` program: its commands, and how errors and warnings reach the terminal."""

import sys

import typer

from fragpack.cli import importing, kubernetes, operating, replaying, reporting, solving

app = typer.Typer(
    help="Place GPU jobs on a cluster so that the most work is served and what stays free is useful.",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
)
solving.register(app)
operating.register(app)
replaying.register(app)
reporting.register(app)
importing.register(app)
kubernetes.register(app, importing.importers)


def main() -> None:
    try:
        app()
    except ValueError as error:
        from fragpack.model.errors import InputError

        if not isinstance(error, InputError):
            raise
        print(f"error: {error}", file=sys.stderr)
        sys.exit(2)
