"""The manual's examples run, its links lead somewhere, and it covers all that is public."""

import re
import shutil
from pathlib import Path
from urllib.parse import unquote

import pytest
from typer.main import get_command

import fragpack
from fragpack.cli.app import app
from manual import BLOCK, examples_in, run_examples

ROOT = Path(__file__).parents[1]
PAGES = [*sorted(ROOT.glob("*.md")), *sorted(ROOT.glob("docs/*.md")), ROOT / "instances/README.md"]
COMMANDS = get_command(app).commands

each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))


def text_of(page):
    return (ROOT / page).read_text(encoding="utf-8")


@each_page
@pytest.mark.filterwarnings("ignore::fragpack.InputWarning")
def test_the_examples_run(page, tmp_path, monkeypatch):
    shutil.copytree(ROOT / "instances", tmp_path / "instances")
    monkeypatch.chdir(tmp_path)
    run_examples(examples_in(text_of(page)), page)


def prose_of(page):
    return BLOCK.sub("", text_of(page))


def anchors_of(page):
    headings = re.findall(r"^#+ (.+)$", prose_of(page), re.M)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


def leads_somewhere(page, link):
    path, _, anchor = unquote(link).partition("#")
    target = page.parent / path if path else page
    return target.exists() and (not anchor or anchor in anchors_of(target))


@each_page
def test_relative_links_lead_somewhere(page):
    links = re.findall(r"\]\((?!\w+:)([^)\s]+)", prose_of(page))
    assert [link for link in links if not leads_somewhere(page, link)] == []


def test_the_readme_links_to_every_page():
    readme = text_of("README.md")
    assert [page.name for page in ROOT.glob("docs/*.md") if f"docs/{page.name}" not in readme] == []


def test_the_table_of_the_api_has_exactly_the_public_names():
    table = text_of("docs/python.md").split("## The public API")[1].split("\n#")[0]
    first_cells = " ".join(re.findall(r"^\|(.*?)\|", table, re.M))
    assert sorted(re.findall(r"`(\w+)`", first_cells)) == sorted(fragpack.__all__)


def test_the_table_of_commands_has_exactly_the_commands():
    names = [
        f"{name} {subcommand}".strip()
        for name, command in COMMANDS.items()
        for subcommand in getattr(command, "commands", [""])
    ]
    listed = re.findall(r"^\| `fragpack ([a-z ]+)`", text_of("docs/commands.md"), re.M)
    assert sorted(listed) == sorted(names)


@pytest.mark.parametrize("name", ["solve", "generate"])
def test_the_tables_of_options_are_complete(name):
    section = text_of("docs/commands.md").split(f"## {name.title()}\n")[1].split("\n#")[0]
    options = [each.opts for each in COMMANDS[name].params if each.param_type_name == "option"]
    listed = set(re.findall(r"`(-[\w-]+)", section))
    assert [flags for flags in options if listed.isdisjoint(flags)] == []
