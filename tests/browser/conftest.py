import os
import shutil
from contextlib import ExitStack
from urllib.parse import urlsplit

import pytest
from browser_console import TAP, Console
from browser_rooms import PATIENCE_S
from playwright.sync_api import expect, sync_playwright

expect.set_options(timeout=1000 * PATIENCE_S)


@pytest.fixture(scope="module")
def browser():
    """For one module only, since Playwright keeps an event loop running in this thread."""
    path = os.environ.get("CHROMIUM") or shutil.which("chromium") or shutil.which("chromium-browser")
    assert path, "These tests need Chromium. Install it, or set $CHROMIUM to its path."
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, args=["--disable-gpu", "--disable-quic"])


@pytest.fixture(scope="module")
def run():
    """Holds the command that a module's tests share."""
    with ExitStack() as stack:
        yield stack


def new_page(browser, **options):
    page = browser.new_page(**{"viewport": {"width": 1200, "height": 800}} | options)
    page.set_default_timeout(1000 * PATIENCE_S)
    page.add_init_script(TAP)
    return page


@pytest.fixture(scope="module")
def desktop(browser):
    """Shared, since a new tab is slow to start. Motion is dear too, with no graphics card."""
    return new_page(browser, reduced_motion="reduce")


@pytest.fixture
def visit(browser, desktop):
    """Opens an address. The test fails if the page logs an error that it does not allow, or asks any other server."""
    faults, visited = [], set()

    def open_page(address, allowed=(), **options):
        def note_error(message):
            if message.type == "error" and not any(words in message.text for words in allowed):
                faults.append(message.text)

        def note_request(request):
            if urlsplit(request.url).netloc not in visited:
                faults.append(request.url)

        visited.add(urlsplit(address).netloc)
        watching.close()
        page = new_page(browser, **options) if options else desktop
        for event, note in {
            "console": note_error,
            "pageerror": lambda it: faults.append(it),
            "request": note_request,
        }.items():
            page.on(event, note)
            watching.callback(page.remove_listener, event, note)
        if options:
            watching.callback(page.close)
        page.goto(address)
        return Console(page)

    with ExitStack() as watching:
        yield open_page
    assert faults == []
