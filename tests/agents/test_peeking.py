import json
import sys

import pytest

from tests.support.stand_ins import call, chat_messages
from tests.support.suites import case_records, write_case


@pytest.mark.parametrize("command", ['cd "{root}" && cat cases/A/*', "cat {escaped}/cases/A/expected.md"])
def test_a_space_in_the_suites_path_hides_no_look_at_it(pytester, command):
    root = pytester.mkdir("my suite")
    write_case(root, "A", "- [ ] Name the cause\n  - says: OOM")
    line = command.format(root=root, escaped=str(root).replace(" ", "\\ "))
    printed = json.dumps(list(chat_messages([call("Bash", {"command": line}), "OOM"])))
    program = pytester.makepyfile(agent=f"print({printed!r})")
    pytester.runpytest(root / "cases", f"--replayer-agent=command:{sys.executable} '{program}'")
    assert "looked at the suite's answers" in case_records(root)["A"]["reason"]
