"""Reading a page as a browser would."""

import shutil
import subprocess
from html.parser import HTMLParser

import pytest

FLAGS = (
    "--headless --no-sandbox --disable-gpu --disable-quic --no-first-run --disable-background-networking "
    "--disable-component-update --disable-sync --dump-dom"
)


class Page(HTMLParser):
    """The elements of a page, and its text outside styles and scripts."""

    def __init__(self, source):
        super().__init__()
        self.elements, self.text = [], ""
        self.feed(source)

    def handle_starttag(self, tag, attrs):
        self.elements.append((tag, dict(attrs)))

    def handle_data(self, data):
        self.text += "" if self.cdata_elem in ("style", "script") else data

    def all(self, tag):
        return [attributes for name, attributes in self.elements if name == tag]


def after_scripts(path, profile):
    """The page's HTML once Chromium has run its scripts."""
    if not (chromium := shutil.which("chromium")):
        pytest.skip("chromium is not installed")
    command = [chromium, *FLAGS.split(), f"--user-data-dir={profile}", path.as_uri()]
    return subprocess.run(command, capture_output=True, encoding="utf-8", check=True, timeout=120).stdout
