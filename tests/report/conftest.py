from functools import cache

import pytest

from fragpack.report.page import write_report


@pytest.fixture(scope="session")
def report_of(tmp_path_factory):
    """The page for what a function returns, written once."""

    @cache
    def report_of(results, title=None):
        path = tmp_path_factory.mktemp("page") / "report.html"
        write_report(path, *results(), title=title)
        return path

    return report_of
