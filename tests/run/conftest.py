import pytest

from tests.support.github_fixtures import github, pauses, repository, team  # noqa: F401
from tests.support.retries import SAYS, Script, use
from tests.support.stand_ins import completion


@pytest.fixture
def chat(pytester, serve):
    """`chat(replies)` makes an `openai` agent of a `Script`."""

    def start(replies, rubric=SAYS, profile=""):
        script = Script(pytester, replies, rubric)

        def handle(request):
            reply = script(request.json["messages"][0]["content"])
            return completion(reply) if isinstance(reply, str) else reply

        use(pytester, f'kind = "openai"\nurl = "{serve(handle).url}"\n{profile}')
        return script

    return start
