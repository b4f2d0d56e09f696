"""Placing by whole machine loads: column generation, rounded to a layout."""

from fragpack.engine.patterns.dive import pack

__all__ = ["pack"]
