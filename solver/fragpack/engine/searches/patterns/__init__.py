"""Placing by whole machine loads: column generation, rounded to a layout."""

from fragpack.engine.searches.patterns.dive import pack

__all__ = ["pack"]
