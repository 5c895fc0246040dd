import json

import pytest

from pytest_replayer.run.project import Project
from pytest_replayer.settings import load_settings
from tests.postmortem.incident import PROMPT, WRONG
from tests.support.stand_ins import chat_messages


@pytest.fixture
def suite(pytester):
    """An empty suite in the working folder; gives a function that opens it."""
    pytester.makepyprojecttoml(
        '[tool.replayer]\nskill_paths = ["SKILL.md"]\ndata_sources = ["metrics", "logs", "slow_queries"]\n'
    )
    return lambda: Project(load_settings())


@pytest.fixture
def chat(pytester):
    """`chat(prompt, turn, person, turn, …)` saves a conversation and gives its file."""

    def save(*turns, name="chat.json"):
        messages = []
        for number, turn in enumerate(turns):
            messages += chat_messages(turn) if number % 2 else [{"role": "user", "content": turn}]
        (path := pytester.path / name).write_text(json.dumps(messages))
        return path

    return save


@pytest.fixture
def files(pytester):
    """What git would see under cases/ and issues/."""

    def read():
        paths = (path for name in ("cases", "issues") for path in (pytester.path / name).rglob("*"))
        seen = (path for path in paths if path.is_file() and ".replayer_cache" not in path.parts)
        return {str(path.relative_to(pytester.path)): path.read_text() for path in seen}

    return read


@pytest.fixture
def postmortem(replayer, suite, chat):
    """`postmortem(what a person replied, *options)` gives the result for case T-1."""
    return lambda said, *options: (
        replayer("postmortem", chat(PROMPT, WRONG, said, "OK"), "--case", "T-1", "--json", *options).json
    )
