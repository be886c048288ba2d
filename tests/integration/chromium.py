"""A Chromium that can reach nothing but loopback, nor Label Studio's route that calls out.

Playwright's own routing would turn the cache off, and without it a page costs twice as much.
"""

import shutil
from contextlib import contextmanager

from playwright.sync_api import sync_playwright

OUR_SCRIPT = "*/labeler.js"
_OPTIONS = [
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",  # it holds for bare addresses too
    "--no-proxy-server",
    "--js-flags=--no-opt --no-maglev",  # a page is gone before optimising its scripts would pay
]


@contextmanager
def running_chromium(profile):
    with sync_playwright() as playwright:
        context = playwright.chromium.launch_persistent_context(
            profile,
            executable_path=shutil.which("chromium-headless-shell") or shutil.which("chromium"),
            args=_OPTIONS,
            viewport={"width": 1360, "height": 700},
            reduced_motion="reduce",
        )
        context.set_default_timeout(90_000)  # a page takes 30 s to load on a slow, busy machine
        yield context
        context.close()


def new_page(context):
    return blocking(context.new_page(), "*/heidi-tips*")


def blocking(page, *patterns):
    session = page.context.new_cdp_session(page)
    session.send("Network.enable")
    session.send("Network.setBlockedURLs", {"urls": [*patterns]})
    return page
