"""Showing results to people: terminal tables, plots and pages."""

from importlib.util import find_spec

REPORT_PACKAGES = ("jinja2", "matplotlib")


def require_report_extra() -> None:
    """Raise `ModuleNotFoundError` now, and not after a long search, if one of them is missing."""
    for name in REPORT_PACKAGES:
        if find_spec(name) is None:
            message = f"reports and plots need {name}: pip install {' '.join(REPORT_PACKAGES)}"
            raise ModuleNotFoundError(message, name=name)
