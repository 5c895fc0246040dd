"""A team's own keys stay theirs, even under names that we use too."""

import pytest

from pytest_replayer.issues.model import FoundIn
from pytest_replayer.issues.registry import Registry

NAMES = ("fault", "data_source", "sign", "blamed", "resembles", "verified_by", "verified_in")
RUN = "20270101-020000-000-aaaa"


@pytest.mark.parametrize("value", ["on-call", "[on-call, 值班]", "{by: on-call}", "[{by: [on-call]}]"])
def test_keys_of_any_shape_are_the_teams_and_are_not_written_over(tmp_path, value):
    registry = Registry(tmp_path)
    for names in (*([name] for name in NAMES), NAMES):
        keys = ", ".join(f"{name}: {value}" for name in names)
        registry.path.write_text(
            f"- {{id: ISS-1, title: T, {keys}, found_in: [{{case: A, {keys}}}]}}", "utf-8"
        )
        issue = registry.get("ISS-1")
        assert (list(issue.extra), issue.found_in) == (list(names), [FoundIn("A")])
        assert not any(getattr(issue, name) for name in NAMES)
    verified = registry.update("ISS-1", status="fixed", verified_in=RUN, verified_by=["B"])
    assert (verified.verified_in, verified.verified_by, verified.extra) == (RUN, ["B"], issue.extra)


def test_show_tells_what_an_issue_resembles_and_what_is_held_to_its_fix(pytester, replayer):
    entry = f"- {{id: ISS-2, title: T, resembles: ISS-0001, verified_in: {RUN}, verified_by: A}}"
    (pytester.mkdir("issues") / "issues.yaml").write_text(entry)
    shown = replayer("issues", "show", "ISS-2").out
    assert all(text in shown for text in ("Resembles: ISS-0001", RUN, "Held to the fix: A"))
