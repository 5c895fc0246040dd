import pytest

from pytest_replayer.evolver.bot.mention import read_mention
from pytest_replayer.github.model import Comment, User


@pytest.mark.parametrize(
    ("body", "text"),
    [
        ("@evolver-bot it was OOM", "it was OOM"),
        ("@Evolver-Bot: it was OOM\r\nsee the logs", "it was OOM\nsee the logs"),
        ("请@evolver-bot这个诊断有误", "请这个诊断有误"),
        ("> The agent said: disk\n\n@evolver-bot no, OOM", "no, OOM"),
        ("@evolver-bot see\n```\n> a log line\n```", "see\n```\n> a log line\n```"),
        ("@evolver-bot", ""),
        ("> @evolver-bot it was OOM\n\nAgreed", None),
        ("Write `@evolver-bot` to correct it", None),
        ("````\n```\n@evolver-bot\n````", None),
        ("@evolver-bot-2 and ops@evolver-bot.example and @evolver-bot/team", None),
        ("<!-- replayer reply 1 done -->\n@evolver-bot", None),
    ],
)
def test_only_a_mention_in_ones_own_words_counts(body, text):
    mention = read_mention("a/b", 1, Comment(id=1, user=User(login="maintainer"), body=body), "evolver-bot")
    assert (mention and mention.text) == text
