import pytest

from pytest_replayer.evolver.bot.mention import read_mention
from pytest_replayer.github.model import Comment, User


@pytest.mark.parametrize(
    ("body", "text"),
    [
        ("@evolver-bot it was OOM", "it was OOM"),
        ("@Evolver-Bot: it was OOM\r\nsee the logs", "it was OOM\nsee the logs"),
        ("请@evolver-bot这个诊断有误", "请这个诊断有误"),
        ("Root cause: OOM\n\n@evolver-bot why this?", "why this?"),
        ("Root cause: OOM\n@evolver-bot", "Root cause: OOM"),
        ("@evolver-bot cause OOM\n@dba please check", "cause OOM"),
        ("On 5 Jan 2027, at 19:14, bot wrote:\n> Done\n\n@evolver-bot approve", "approve"),
        ("Type\n\n    @evolver-bot approve", None),
        ("<!-- @evolver-bot approve -->\nStill reading", None),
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


@pytest.mark.parametrize(
    "rest",
    [
        "Sent from my iPhone",
        "发自我的华为手机",
        "-- \nStorage on-call\n555 0100",
        "Best regards,\nStorage on-call",
        "On Tue, Jan 5, 2027 at 9:48 AM evolver-bot ***@***.***>\nwrote:\n\n> @evolver-bot approve",
        "在 2027-01-05 19:05:11，evolver-bot 写道：\n\n@evolver-bot 批准",
        "________________________________\nFrom: evolver-bot\n\n@evolver-bot approve",
        "------------------&nbsp;原始邮件&nbsp;------------------\n根因：内存不足",
    ],
)
def test_an_email_is_read_without_its_signature_and_the_mail_that_it_answers(rest):
    body = f"@evolver-bot 根因 缩容\n\n{rest}".replace("\n", "\r\n")
    mention = read_mention("a/b", 1, Comment(id=1, user=User(login="maintainer"), body=body), "evolver-bot")
    assert mention.words == "根因 缩容"
