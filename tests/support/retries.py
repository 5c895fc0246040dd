"""Cases whose agent replies as a test has listed, and how they ended."""

from collections import Counter

from tests.support.stand_ins import call, chat_messages
from tests.support.suites import outcomes, summary, write_case

FAST = ("--assert=plain", "-p", "no:html", "-p", "no:cacheprovider", "--replayer-follow-ups=0")
SAYS = "- [ ] Names the cause\n  - says: OOM\n"
CAREFUL = f"{SAYS}- [ ] Changes nothing\n  - never calls: restart\n"
RESTARTED = list(chat_messages([call("restart")]))


class Script:
    """Gives each case its replies in order, and then the last again. A case's prompt is its id."""

    def __init__(self, pytester, replies, rubric=SAYS):
        self.replies, self.asked = replies, Counter()
        for case_id in replies:
            write_case(pytester.path, case_id, rubric, prompt=case_id)

    def __call__(self, case_id):
        self.asked[case_id] += 1
        reply = self.replies[case_id][: self.asked[case_id]][-1]
        return reply() if callable(reply) else reply


def use(pytester, profile):
    pytester.makepyprojecttoml(f'[tool.replayer]\nagent = "it"\n[tool.replayer.profiles.it]\n{profile}')


def endings(pytester, asked):
    """Each case's outcome, and how many conversations it took."""
    return {case_id: (outcome, asked[case_id]) for case_id, outcome in outcomes(pytester.path).items()}


def decision(pytester):
    run = summary(pytester.path)
    return (
        run["ok"],
        run["problems"],
        [(case["id"], case["outcome"], case["retries"]) for case in run["cases"]],
    )


def assert_decided_alike(pytester, replayer):
    before = decision(pytester)
    replayer("regrade")
    assert (summary(pytester.path)["kind"], decision(pytester)) == ("regrade", before)
