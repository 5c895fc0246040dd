"""How long Chromium takes to show a report and to answer a click, by the page's own clock."""

import json
import os
import re
import shutil
import signal
import statistics
import subprocess
import sys
import threading
from pathlib import Path

from speed_parts.bench import PARTS, Bench, BrokenRunError, Figures, expect

PATIENCE_SECONDS = 120
FLAGS = (
    "--headless --no-sandbox --disable-gpu --disable-quic --no-first-run --disable-background-networking "
    "--disable-component-update --disable-sync --window-size=1280,900 --enable-logging=stderr"
)


def timings(bench: Bench, report: Path) -> Figures:
    if not (chromium := shutil.which("chromium") or shutil.which("chromium-browser")):
        print("Chromium is not on PATH, so the report was not timed.", file=sys.stderr)
        return {}
    folder = bench.folder("chromium")
    html = report.read_text()
    (page := folder / "report.html").write_text(f"{html}<script>{(PARTS / 'probe.js').read_text()}</script>")
    runs = [_visit(bench, chromium, page) for _ in range(1 + bench.repeat)][1:]
    bench.samples["chromium"] = runs
    return {key: statistics.median(run[key] for run in runs) for key in runs[0]}


def _visit(bench: Bench, chromium: str, page: Path) -> Figures:
    command = [chromium, *FLAGS.split(), f"--user-data-dir={page.parent / 'profile'}", page.as_uri()]
    environment = bench.environment(page.parent)
    with subprocess.Popen(command, env=environment, stderr=subprocess.PIPE, process_group=0) as browser:
        end = threading.Timer(PATIENCE_SECONDS, os.killpg, (browser.pid, signal.SIGKILL))
        end.start()
        try:
            found = next(
                filter(None, (re.search(rb"timings (\{.*\})", line) for line in browser.stderr)), None
            )
        finally:
            end.cancel()
            os.killpg(browser.pid, signal.SIGKILL)
    if not found:
        raise BrokenRunError(f"Chromium gave no timings for {page}")
    figures = json.loads(found[1])
    expect("the click opens a case", figures.pop("opened"), True)
    return figures
