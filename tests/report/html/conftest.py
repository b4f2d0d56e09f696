import pytest

from browsers import BROWSERS, Page, start
from page_steps import DESKTOP


@pytest.fixture(scope="module", params=BROWSERS)
def page(request):
    with start(request.param) as driver:
        yield Page(driver)


@pytest.fixture
def visit(page, report_of):
    """Open a report. Afterwards, require that no script failed and nothing else was fetched."""
    page.errors.clear()
    yield lambda results, size=DESKTOP, title=None: page.open(
        report_of(results, title).as_uri(), *size
    )
    fetched = page.run("return performance.getEntriesByType('resource').map(entry => entry.name)")
    assert [url for url in fetched if not url.startswith("data:")] == page.errors == []
