"""`format_1_snapshot/` has each kind of source as a release recorded it. Never edit or record it again."""

import os
import shutil
from pathlib import Path

from tests.support.suites import outcomes

SAMPLE = Path(__file__).parent / "format_1_snapshot"


def test_it_replays_with_none_of_its_sources(pytester, serve, monkeypatch):
    shutil.copytree(SAMPLE, pytester.path, dirs_exist_ok=True)
    real, settings = serve(lambda request: {}), pytester.path / "pyproject.toml"
    text = settings.read_text("utf-8")
    for port in (18441, 18442):
        text = text.replace(f"http://127.0.0.1:{port}", real.url)
    settings.write_text(text, "utf-8")
    monkeypatch.setenv("QUERY", 'max_over_time(disk_used_percent{pod="db-0"}[10m])')  # it was never recorded
    has_prometheus = shutil.which("prometheus") or os.environ.get("REPLAYER_REQUIRE_PROMETHEUS")
    cases = ["DISK-1", "DISK-2"] if has_prometheus else ["DISK-1"]

    pytester.runpytest(*(f"cases/{case}" for case in cases))

    assert outcomes(pytester.path) == dict.fromkeys(cases, "passed")
    assert not real.requests
