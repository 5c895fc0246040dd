import subprocess
import sys

import pytest

from pytest_replayer.base.cleanup import TemporaryFolder
from tests.support.lifeline import eventually

PRELUDE = """\
import os, sys
from functools import partial
from pathlib import Path
from pytest_replayer.base import cleanup
here = Path(sys.argv[1])
folder = cleanup.TemporaryFolder("ours-", here)
"""


@pytest.mark.parametrize(
    "script",
    [
        "",
        "cleanup.Cleanup(partial(os.mkdir, here / 'dismissed')).dismiss()",
        "cleanup.Cleanup(partial(os.rmdir, here / 'absent'))",
        "if not os.fork(): sys.exit()\nos.wait(); assert folder.path.exists()",
        "if not os.fork(): sys.stdin.read()",
        "watcher = cleanup._watcher._process; watcher.kill(); watcher.wait()\n"
        "cleanup.TemporaryFolder('more-', here)",
    ],
    ids=["crash", "dismissed", "failing", "fork that exits", "fork that stays", "killed watcher"],
)
def test_what_is_owed_is_done_after_a_crash(tmp_path, script):
    command = [sys.executable, "-c", f"{PRELUDE}{script}\nos._exit(7)", tmp_path]
    with subprocess.Popen(command, stdin=subprocess.PIPE) as process:
        assert process.wait(30) == 7
        assert eventually(lambda: not list(tmp_path.iterdir()))


def test_an_ordinary_exit_waits_for_what_is_owed(tmp_path):
    command = [sys.executable, "-X", "dev", "-c", PRELUDE, tmp_path]
    assert subprocess.run(command, capture_output=True, check=True).stderr == b""
    assert not list(tmp_path.iterdir())


def test_a_folder_goes_with_what_is_read_only_and_not_with_what_it_links_to(tmp_path):
    (kept := tmp_path / "kept").mkdir(0o500)
    with TemporaryFolder("ours-", tmp_path) as folder:
        (folder / "cache").mkdir()
        (folder / "cache/link").symlink_to(kept)
        (folder / "cache").chmod(0)
    assert (list(tmp_path.iterdir()), kept.stat().st_mode & 0o777) == ([kept], 0o500)
