"""What is done with a model's reading. The model is scripted, so nothing here shows how well one reads."""

import pytest

from pytest_replayer.evolver.bot import actions
from pytest_replayer.postmortem.create_or_revise import revise_postmortem
from tests.evolver.bot.test_answer import BY_HAND, DRAFT, declined, filed_as, issues, mention, on_pull
from tests.support.github_evolver import answer, reply_to, tell_bot
from tests.support.servers import Reply
from tests.support.stand_ins import ScriptedModel


@pytest.fixture
def model(github, team, replayer, report, serve, monkeypatch):
    team.push("main", {"issues/issues.yaml": BY_HAND})
    replayer("evolve")
    scripted = ScriptedModel(lambda text: Reply("", 400))
    monkeypatch.setenv("OPENAI_BASE_URL", serve(scripted).url)
    monkeypatch.setenv("REPLAYER_JUDGE", "openai:scripted")
    return scripted


def reads(model, action, **picks):
    reading = {"kind": "request", "action": action, "keep": "", "severity": "", "sentences": []}
    model.script = lambda text: reading | picks


def test_a_reading_is_followed_and_told(github, team, model, report, monkeypatch):
    thread = filed_as(github, "ISS-0051")["number"]
    reads(model, "merge", keep="iss-50")
    reply = tell_bot(github, thread, "same fault, so fold this into iss-50")
    assert reply.startswith("A model read your comment as `merge ISS-0051 into ISS-0050`")
    assert issues(github, team)["ISS-0051"]["merged_into"] == "ISS-0050"

    given = []

    def revise(project, case, cause, **options):
        given.append(cause)
        project.model = None  # the postmortem's own questions are not this test's
        return revise_postmortem(project, case, cause, **options)

    monkeypatch.setattr(actions, "revise_postmortem", revise)
    reads(model, "cause", kind="statement", sentences=[2, 3, 9])
    tell_bot(github, report, "I had a look. A disk failed. Its replicas moved. Off to lunch.")
    assert given == ["A disk failed. Its replicas moved."]
    assert "Its replicas moved." in on_pull(github, team, DRAFT)


def test_a_model_only_picks_and_never_approves(github, team, model, report):
    for text, action, picks, said in [
        ("looks good to me", "approve", {}, "`@evolver-bot approve`"),
        ("ISS-51 repeats ISS-50", "merge", {"keep": "ISS-0052"}, "no command"),
        (
            "Fold ISS-51 into ISS-50",
            "merge",
            {"keep": "ISS-51"},
            "`@evolver-bot merge ISS-0051 into ISS-0050`",
        ),
        ("ISS-51 and ISS-50 are one", "merge", {"keep": "ISS-51"}, "If you want"),
        ("ISS-50 is urgent", "severity", {"severity": "P0"}, "no command"),
        ("ISS-50 is P0 if it recurs", "severity", {"severity": "P0"}, "`@evolver-bot severity ISS-0050 P0`"),
        ("Was it the disk?", "cause", {"sentences": [1]}, "no command"),
        ("They say it was the disk", "cause", {"kind": "statement", "sentences": [1]}, "If you want"),
        ("Compaction, I reckon", "cause", {"kind": "doubt", "sentences": [1]}, "If you want"),
    ]:
        reads(model, action, **picks)
        assert said in declined(github, team, report, text)


def test_a_models_failure_is_told_and_commands_need_none(github, team, model, report):
    refs, comment = team.refs, mention(github, report, "it was the disk")
    [problem] = answer(comment).problems
    assert ("the model" in problem.subject, team.refs) == (True, refs)
    assert "The model that reads free text failed" in reply_to(github, comment)
    model.asked.clear()
    assert "is now P0" in tell_bot(github, report, "severity ISS-50 P0")
    assert model.asked == []
