import json
from pathlib import Path

import pytest
from typer.testing import CliRunner

from fragpack.cli.app import app
from small_cases import halves


@pytest.fixture
def run(tmp_path, monkeypatch):
    """Run a command in a folder that holds `halves.json`."""
    monkeypatch.chdir(tmp_path)
    Path("halves.json").write_text(json.dumps(halves()))

    def run(command, status=0, input=None):
        arguments = command.split() if isinstance(command, str) else command
        result = CliRunner().invoke(app, arguments, input=input, catch_exceptions=False)
        assert result.exit_code == status, result.output
        return result

    return run
