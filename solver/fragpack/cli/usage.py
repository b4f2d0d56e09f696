"""Help that shows commands and arguments as the manual writes them."""

from typing import Any

import typer
from typer.core import TyperArgument, TyperCommand, TyperGroup

COMMANDS_BY_JOB = {
    "Get an instance": ("import", "generate"),
    "Place a batch": ("solve", "explain", "check"),
    "Use a plan": ("export", "apply", "report"),
    "Look after a running cluster": ("inspect", "headroom", "defrag"),
    "Plan ahead": ("forecast", "size"),
    "Try methods and weights": ("compare", "replay", "sweep"),
    "Set up": ("schema",),
}


class CommandsByJob(TyperGroup):
    def format_commands(self, ctx: Any, formatter: Any) -> None:
        width = max(map(len, self.commands))
        for title, names in COMMANDS_BY_JOB.items():
            rows = [
                (name.ljust(width), self.commands[name].get_short_help_str(limit=200))
                for name in names
            ]
            with formatter.section(title):
                formatter.write_dl(rows)


class _Command(TyperCommand):
    """Typer would add braces and Python's type names: `{INSTANCE} [[JOBS]]`, `<list[str]>`."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        """An option that is shown as `--admit JOB...` takes every word up to the next option."""
        list_flags = {
            flag
            for param in self.params
            if (param.metavar or "").endswith("...")
            for flag in param.opts
        }
        # Typer wants the flag before each value: `--admit a b` becomes `--admit a --admit b`.
        words: list[str] = []
        open_flag = None
        for word in args:
            if word.startswith("-"):
                open_flag = word if word in list_flags else None
            elif open_flag is not None and words[-1] != open_flag:
                words.append(open_flag)
            words.append(word)
        return super().parse_args(ctx, words)

    def collect_usage_pieces(self, ctx: Any) -> list[str]:
        return [*(_name(argument) for argument in self._arguments()), "[OPTIONS]"]

    def format_options(self, ctx: Any, formatter: Any) -> None:
        arguments = self._arguments()
        options = (param for param in self.get_params(ctx) if param not in arguments)
        sections = {
            "Arguments": [(_name(argument), argument.help or "") for argument in arguments],
            "Options": [row for option in options if (row := option.get_help_record(ctx))],
        }
        for title, rows in sections.items():
            if rows:
                with formatter.section(title):
                    formatter.write_dl(rows)

    def _arguments(self) -> list[TyperArgument]:
        return [param for param in self.params if isinstance(param, TyperArgument)]


def _name(argument: TyperArgument) -> str:
    name = argument.metavar or str(argument.name).upper()
    return name if argument.required or name.startswith("[") else f"[{name}]"


def use_plain_usage(app: typer.Typer) -> None:
    """Apply to every command that is registered on the app or under it."""
    for command in app.registered_commands:
        command.cls = _Command
    for group in app.registered_groups:
        if group.typer_instance is not None:
            use_plain_usage(group.typer_instance)
