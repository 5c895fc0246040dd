"""What release 0.1.0 stored.

`format_1/` is a project as that release left it, less its reports for people, which nothing reads back.
Never edit or regenerate it: a test that fails on it means that users' files break. A new format gets a new
folder. `replayer_cache/` stands for `.replayer_cache/`, and `github.json` is what was posted on GitHub.
"""

import json
from pathlib import Path

SAMPLE = Path(__file__).parent / "format_1"
FILES = sorted(path.relative_to(SAMPLE).as_posix() for path in SAMPLE.rglob("*") if path.is_file())


def read_json(path):
    return json.loads(Path(path).read_bytes())


def read(path):
    return Path(path).read_text("utf-8")


def marked_posts(path):
    posts = read_json(path)
    return [post["body"] for post in posts["items"] + posts["comments"] if post["body"].startswith("<!--")]


def lost(stored, loaded, where=""):
    """The places at which `loaded` lacks a key or a value of `stored`. It may have further keys."""
    if isinstance(stored, dict) and isinstance(loaded, dict):
        for key, value in stored.items():
            yield from lost(value, loaded[key], f"{where}.{key}") if key in loaded else [f"{where}.{key}"]
    elif isinstance(stored, list) and isinstance(loaded, list) and len(stored) == len(loaded):
        for index, pair in enumerate(zip(stored, loaded, strict=True)):
            yield from lost(*pair, f"{where}[{index}]")
    elif stored != loaded or isinstance(stored, bool) != isinstance(loaded, bool):
        yield f"{where}: {stored!r} became {loaded!r}"
