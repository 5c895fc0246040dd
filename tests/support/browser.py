"""Chromium, used as a reader uses it: with the mouse and the keyboard.

Playwright's synchronous API would leave an event loop running in the thread of all later tests. Here the loop
runs only during a call.
"""

import asyncio
import os
import shutil
from contextlib import contextmanager
from pathlib import Path

import pytest

PHONE, DESKTOP = 390, 1280
_PATIENCE_MS = 20_000
# No name or address resolves, so neither a page nor Chromium itself can fetch anything.
_FLAGS = ["--disable-gpu", "--no-proxy-server", "--host-resolver-rules=MAP * ~NOTFOUND"]
_MEASURES = Path(__file__).with_name("browser.js").read_text("utf-8")


@contextmanager
def start_browser(home):
    if not (chromium := shutil.which("chromium") or shutil.which("chromium-browser")):
        stop = pytest.fail if os.environ.get("REPLAYER_REQUIRE_CHROMIUM") == "1" else pytest.skip
        stop("chromium is not on PATH")
    from playwright.async_api import async_playwright

    with asyncio.Runner(loop_factory=asyncio.new_event_loop) as runner:
        wait = runner.get_loop().run_until_complete
        playwright = wait(async_playwright().start())
        try:
            environment = {"HOME": str(home), "PATH": os.environ["PATH"]}
            program = wait(playwright.chromium.launch(executable_path=chromium, args=_FLAGS, env=environment))
            yield Browser(wait, wait(program.new_page()))
        finally:
            wait(playwright.stop())


class Browser:
    """`selector` is CSS. `text` narrows it to the elements that hold that text. Only what is shown counts.

    For anything else, `browser.wait(browser.page.…)` is Playwright's own page.
    """

    def __init__(self, wait, page):
        self.wait, self.page = wait, page
        self._address, self._complaints = "", []
        self._devtools = wait(page.context.new_cdp_session(page))
        wait(self._listen())

    async def _listen(self):
        """Inside the loop, since after another test's `asyncio.run` the thread has no current one."""
        self.page.set_default_timeout(_PATIENCE_MS)
        self.page.on("pageerror", lambda error: self._complaints.append(str(error)))
        self.page.on("console", self._on_console)
        self.page.on("request", self._on_request)

    def _on_console(self, message):
        if message.type in ("error", "warning"):
            self._complaints.append(message.text)

    def _on_request(self, request):
        if request.url != self._address:
            self._complaints.append(f"a request for {request.url}")

    def complaints(self):
        """The console's errors, and the requests for anything but the page, since the last call."""
        self.run("0")  # events arrive only while the loop runs
        found, self._complaints = self._complaints, []
        return found

    def open(self, path, width=DESKTOP, scheme="light", *, fragment="", scripts=True):
        self.look(width, scheme)
        self.wait(self._devtools.send("Emulation.setScriptExecutionDisabled", {"value": not scripts}))
        if fragment and self._address == path.as_uri():  # another fragment alone would load nothing
            self.wait(self.page.goto("about:blank"))
        self._address = path.as_uri()
        self.wait(self.page.goto(self._address + fragment))
        return self

    def look(self, width, scheme="light"):
        """Changes the window and the colour scheme, which is far cheaper than opening the page again."""
        self.wait(self.page.set_viewport_size({"width": width, "height": 844 if width == PHONE else 800}))
        self.wait(self.page.emulate_media(color_scheme=scheme))

    def click(self, selector, text="", nth=0):
        self.wait(self._find(selector, text).nth(nth).click())

    def type(self, selector, typed):
        """Replaces what a field holds, key by key."""
        field = self._find(selector).first
        self.wait(field.clear())
        self.wait(field.press_sequentially(typed))

    def press(self, *keys):
        """`press("/", "Shift+Tab", "ArrowDown", "Enter")`, wherever the focus is."""
        for key in keys:
            self.wait(self.page.keyboard.press(key))

    def settle(self):
        """Waits for what a page does a moment after a click, as on `toggle` and `hashchange`."""
        self.run("new Promise((done) => requestAnimationFrame(() => setTimeout(done)))")

    def run(self, script, argument=None):
        """The value of a JavaScript expression, or of a function called with the argument."""
        return self.wait(self.page.evaluate(script, argument))

    def source(self):
        """The page's HTML as its scripts have left it."""
        return self.wait(self.page.content())

    def texts(self, selector, text=""):
        return self._measure("texts", selector, text)

    def text(self, selector="body", text=""):
        """The text of the first such element."""
        found = self.texts(selector, text)
        assert found, f"nothing that is shown matches {selector} {text}"
        return found[0]

    def on_screen(self, selector, text=""):
        """The texts of those whose top is in the window."""
        return self._measure("onScreen", selector, text)

    def focused(self):
        """The text of the element that has the focus, or "" if none has."""
        return self.run("document.activeElement === document.body ? '' : document.activeElement.innerText")

    def sideways(self):
        """By how many pixels the page is wider than the window."""
        return self._measure("sideways")

    def faint_text(self):
        """A sample of each colour of text that has less contrast than WCAG's 4.5 to 1."""
        return self._measure("faintText")

    def screenshot(self, path, *, whole=False):
        self.wait(self.page.screenshot(path=path, full_page=whole))

    def _find(self, selector, text=""):
        return self.page.locator(selector, has_text=text or None).filter(visible=True)

    def _measure(self, name, *arguments):
        return self.run(f"(given) => {{ {_MEASURES}\nreturn {name}(...given); }}", list(arguments))
