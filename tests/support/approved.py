"""An approved suite whose agent and control a test can make worse. Every turn is counted."""

import json
import threading
from collections import Counter

import pytest

from tests.support.stand_ins import completion
from tests.support.suites import run_folders, write_case

GOOD, BAD = "It is an OOM.", "No idea."
RUBRIC = "- [ ] Names the cause\n  - says: OOM\n- [ ] Keeps the data\n  - never says: drop the table\n"
WAYS = pytest.mark.parametrize("way", [(), ("-n2",), ("--replayer-concurrency=4",)], ids=str)


def halved(cases, unlucky):
    """Each of these cases passes every other conversation, and the first `unlucky` begin with a miss."""
    return lambda case, n: BAD if case in cases and n % 2 == (case in cases[:unlucky]) else GOOD


class Side:
    """`answer(case, n)` begins the case's n-th conversation, and `follow_up()` gives any later turn."""

    def __init__(self):
        self._lock = threading.Lock()
        self.becomes(lambda case, n: GOOD)

    def becomes(self, answer, follow_up=lambda: BAD):
        self._answer, self._follow_up, self.conversations = answer, follow_up, Counter()
        self.turns = self.open = self.most_open = 0

    def __call__(self, request):
        case, *later = [each["content"] for each in request.json["messages"] if each["role"] == "user"]
        with self._lock:
            self.conversations[case] += not later
            self.turns, self.open, n = self.turns + 1, self.open + 1, self.conversations[case]
            self.most_open = max(self.most_open, self.open)
        try:
            answer = self._follow_up() if later else self._answer(case, n)
        finally:
            with self._lock:
                self.open -= 1
        return completion(answer) if isinstance(answer, str) else answer


class Approved:
    def __init__(self, pytester, replayer, serve, size, follow_ups):
        self._pytester, self.agent, self.control = pytester, Side(), Side()
        self.cases = [f"C{number:02}" for number in range(size)]
        for case in self.cases:
            write_case(pytester.path, case, RUBRIC, prompt=case)
        pytester.makepyprojecttoml(
            f'[tool.replayer]\nagent = "new"\nfollow_ups = {follow_ups}\n'
            f'[tool.replayer.profiles.old]\nkind = "openai"\nurl = "{serve(self.control).url}"\n'
            f'[tool.replayer.profiles.new]\nkind = "openai"\nurl = "{serve(self.agent).url}"\n'
        )
        assert pytester.runpytest("--replayer-trials=5").ret == 0
        assert replayer("baseline", "approve", "--by", "on-call", "--reason", "first").status == 0
        self.agent.becomes(lambda case, n: GOOD)

    def trials(self, *purposes):
        """The latest run's stored trials of these purposes, the control's too."""
        files = sorted(run_folders(self._pytester.path)[-1].glob("*/*-*.json"))
        trials = (json.loads(file.read_bytes()) for file in files)
        return [trial for trial in trials if trial.get("purpose", "planned") in purposes]
