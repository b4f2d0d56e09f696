"""The command line: argument handling only. Commands import what they need when they run."""

from fragpack.cli.app import main

__all__ = ["main"]
