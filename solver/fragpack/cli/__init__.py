"""The command line: argument handling only.

To keep `--help` quick, commands call the public names, which load on first use, and import anything
else when they run.
"""

from fragpack.cli.app import main

__all__ = ["main"]
