"""The optional libraries that pages and plots need."""

from importlib.util import find_spec


def require_report_extra() -> None:
    """Raise `ModuleNotFoundError` now, and not after a long search, if one of them is missing."""
    for name in ("jinja2", "matplotlib"):
        if find_spec(name) is None:
            message = f"reports and plots need {name}: pip install 'fragpack[report]'"
            raise ModuleNotFoundError(message, name=name)
