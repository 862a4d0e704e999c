"""Real Chromium for tests. Mark them `browser`, and use the `page` or `chromium` fixture.

Without Chromium or Playwright they skip, or fail where RISKGLASS_REQUIRE_BROWSER is set.
"""

import os
import shutil
from contextlib import contextmanager
from importlib.util import find_spec

import pytest

PHONE = {"viewport": {"width": 375, "height": 740}, "has_touch": True, "is_mobile": True}
DESKTOP = {"viewport": {"width": 1280, "height": 900}}

_NAMES = ("chromium", "chromium-browser", "google-chrome")
_QUIET = (
    "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking",
    "--disable-component-update", "--disable-sync",
)  # fmt: skip


@contextmanager
def launched():
    """The Chromium on PATH, as a Playwright `Browser`."""
    program = next(filter(None, map(shutil.which, _NAMES)), None)
    if program is None or find_spec("playwright") is None:
        reason = "needs chromium on PATH and the playwright package"
        (pytest.fail if os.environ.get("RISKGLASS_REQUIRE_BROWSER") else pytest.skip)(reason)
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=program, args=_QUIET)
        yield browser
        browser.close()


@contextmanager
def opened(browser, **options):
    """A page in a context of its own. An uncaught error in its scripts fails the test."""
    context = browser.new_context(**(options or DESKTOP))
    errors = []
    context.on("weberror", lambda event: errors.append(event.error))
    try:
        yield context.new_page()
    finally:
        context.close()
    assert not errors, errors


# Not for the session: Playwright holds the thread's event loop, which other tests need.
@pytest.fixture(scope="module")
def chromium():
    with launched() as browser:
        yield browser


@pytest.fixture
def page(chromium):
    with opened(chromium) as page:
        yield page
