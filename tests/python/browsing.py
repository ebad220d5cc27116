"""The fixtures and helpers of the page's tests."""

import shutil
from pathlib import Path

import pytest

from support import cli


@pytest.fixture(scope="module")
def browser():
    with pytest.importorskip("playwright.sync_api").sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=shutil.which("chromium") or pytest.skip("needs Chromium"))


@pytest.fixture
def view(browser):
    """Opens the page of some files. It must raise no error, and ask for nothing but itself."""
    tab, troubles = browser.new_page(viewport={"width": 1400, "height": 900}), []
    tab.set_default_timeout(20_000)
    tab.on("pageerror", lambda error: troubles.append(error))
    tab.on("dialog", lambda dialog: (troubles.append(dialog), dialog.dismiss()))
    tab.on("request", lambda request: request.url.startswith("file:") or troubles.append(request))

    def open_page(*arguments, at="", command="view"):
        cli(command, *arguments, "-o", "page.html")
        tab.goto("about:blank")
        tab.goto(Path("page.html").resolve().as_uri() + at)
        return tab

    yield open_page
    tab.close()
    assert troubles == []


def section(tab, title):
    return tab.locator("section", has=tab.get_by_role("heading", name=title, exact=True))


def span_shown(tab):
    start, end = map(float, tab.locator("canvas").get_attribute("data-view").split())
    return start, end - start


def visit_every_view(tab):
    """Each has something to say, and fits the window's width."""
    for link in tab.locator("header a").all():
        link.click()
        tab.wait_for_selector(f"header a[aria-current][href='{link.get_attribute('href')}']")
        assert tab.locator("main section").count() > 0
        assert tab.evaluate("document.documentElement.scrollWidth <= innerWidth")
