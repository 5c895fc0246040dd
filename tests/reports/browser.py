"""Reading a page's source. `tests/support/browser.py` uses a page in Chromium."""

from html.parser import HTMLParser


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
