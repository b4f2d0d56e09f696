"""Finds the runnable examples in a page of the manual, and runs them."""

import re
import shlex
from typing import NamedTuple

from typer.testing import CliRunner

from fragpack.cli.app import app

BLOCK = re.compile(
    r"^(?P<skipped><!-- not run -->\n)?```(?P<language>\w*)\n(?P<code>.*?)^```$", re.M | re.S
)


class Example(NamedTuple):
    """A block of Python, or one `fragpack` command."""

    language: str
    code: str
    line: int


def examples_in(text):
    for block in BLOCK.finditer(text):
        line = text.count("\n", 0, block.start("code"))
        if block["skipped"]:
            continue
        if block["language"] == "python":
            yield Example("python", block["code"], line)
        elif block["language"] == "sh":
            for command in block["code"].replace("\\\n", " ").splitlines():
                if command.startswith("fragpack "):
                    yield Example("sh", shlex.join(shlex.split(command, comments=True)), line)


def run_command(command):
    """What it prints. There is no shell, and so no pipe."""
    result = CliRunner().invoke(app, shlex.split(command)[1:], catch_exceptions=False)
    assert result.exit_code == 0, f"{command}\n{result.output}"
    return result.stdout


def run_examples(examples, page):
    """In the current folder and in order, since later ones use earlier ones' files and names."""
    names = {}
    for language, code, line in examples:
        if language == "sh":
            run_command(code)
        else:
            # Padded, so that a traceback names the line of the page.
            exec(compile("\n" * line + code, page, "exec"), names)
