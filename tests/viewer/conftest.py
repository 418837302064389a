"""Chromium. To see the pages, set SKYTILE_SCREENSHOTS to a folder."""

import os
import shutil
from contextlib import contextmanager
from urllib.parse import urlsplit

import pytest

from tests.viewer.screens import DESKTOP


@pytest.fixture(scope="module")
def browser():
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        offline = "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"), args=[offline])


@pytest.fixture
def tab(browser, request):
    @contextmanager
    def opened(url, screen=DESKTOP, is_cut_off=False):
        """It fails on any error in the console, any dialog, and any request to another host."""
        problems, page = [], browser.new_page(**screen)
        page.on("console", lambda message: message.type == "error" and problems.append(message.text))
        page.on("pageerror", problems.append)
        page.on("dialog", problems.append)
        page.on(
            "request",
            lambda sent: urlsplit(sent.url).netloc in ("", urlsplit(url).netloc) or problems.append(sent),
        )
        try:
            page.goto(url)
            yield page
            assert page.evaluate("document.documentElement.scrollWidth") <= screen["viewport"]["width"]
            assert [each for each in problems if not (is_cut_off and "net::ERR_" in str(each))] == []
        finally:
            if folder := os.environ.get("SKYTILE_SCREENSHOTS"):
                page.screenshot(path=f"{folder}/{request.node.name}.png", full_page=True)
            page.close()

    return opened
