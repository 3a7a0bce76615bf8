import pytest
from support.browser import WEBGL, Page, chromium

from twoflop.cli import main


@pytest.fixture(scope="package")
def launch():
    with chromium() as launch:
        yield launch


@pytest.fixture(scope="package")
def browser(launch):
    return launch(WEBGL)


@pytest.fixture
def visit(browser, tmp_path):
    """Opens the page that a command writes, or that is given as text, from a file."""
    pages = []

    def visit(source, profile=None, using=browser, **settings):
        path = tmp_path / f"page {len(pages)}.html"
        if isinstance(source, str):
            path.write_text(source, "utf-8")
        else:
            assert main([*source, str(path)]) == 0
        address = path.as_uri() + (f"?profile={profile}" if profile else "")
        pages.append(Page(using, address, **{"viewport": {"width": 900, "height": 600}} | settings))
        return pages[-1]

    yield visit
    for page in pages:
        page.close()
        assert page.complaints == []
