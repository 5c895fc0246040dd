import pytest

from pytest_replayer.evolver.texts import document


@pytest.mark.parametrize(
    "active",
    ["Ask @someone", "&#64;someone", "Fixes #12", "![](https://x.example/a.png)", "<img src=x>", "[a](b)"],
)
def test_a_plan_that_does_more_than_format_is_fenced(active):
    plan = "## Steps\n\n1. Edit `@decorator` in **SKILL.md**\n\n```\n<b> @name #1\n```\n"
    assert document(plan) == plan
    assert document(f"{plan}\n{active}").startswith("````text\n## Steps")
