"""Feed every parser mutations of valid samples. Anything but success or a ReplayerError is a fault.

    python benchmarks/fuzz.py [--inputs N] [--seed N] [TARGET ...]

What a parser accepts is then graded and stored, since that is where a wrong type shows. No socket is opened.
"""

import argparse
import json
import random
import re
import sys
import tempfile
import traceback
from collections import Counter
from collections.abc import Callable
from pathlib import Path
from typing import Any
from unittest.mock import patch

from pydantic_core import to_json

sys.path.insert(0, str(CHECKOUT := Path(__file__).parents[1]))

from pytest_replayer.agents import workspace
from pytest_replayer.agents.a2a import A2aAgent
from pytest_replayer.agents.connect import connect
from pytest_replayer.agents.openai import ChatAgent
from pytest_replayer.agents.peeking import PeekingWatch, SuiteAnswers
from pytest_replayer.base import http
from pytest_replayer.base.errors import ReplayerError
from pytest_replayer.base.validation import read_record
from pytest_replayer.cases.expected import parse_case
from pytest_replayer.cases.lint import lint_case
from pytest_replayer.cases.suite import Suite
from pytest_replayer.evolver.user_reports import parse_report
from pytest_replayer.gate import baseline_files
from pytest_replayer.github.model import GitHubIssue
from pytest_replayer.issues.registry import Registry
from pytest_replayer.judging.judge import Judge
from pytest_replayer.llm.anthropic import AnthropicModel
from pytest_replayer.llm.openai import OpenAIModel
from pytest_replayer.results import labels
from pytest_replayer.results.records import Trial
from pytest_replayer.run.follow_ups import write_follow_up
from pytest_replayer.run.scorecard import grade_conversation, score_conversation
from pytest_replayer.settings import Profile, Settings, load_settings
from pytest_replayer.transcripts import reading
from pytest_replayer.transcripts.model import Message, Transcript
from tests.support.stand_ins import completion, verdict
from tests.transcripts.samples import CHAT, PROMPT, RIGHT, SAMPLES, lines

URL = "http://127.0.0.1"
PIECES = [
    *"\n\t\r\0 \"'`\\/*_-#:,&|<>[]{}()!?%@=~：、【】İ²\ufeff\u2028\x85\u200b",
    *("\n---\n", "```", "<!--", "-->", "- [ ] ", "\n  - ", "\n# ", "&a ", "*a", "<<: ", "!!binary ", "? "),
    *("\\ud800", "\\u0000", "\\U99999999", "null", "1e999", "-1", "9" * 30, "9" * 5000, "{9999999999}"),
    *("[" * 2000, "(" * 900, "x" * 300, "<think>", "(?i)", "\\p{", "http://[", "://", "../", "~x/"),
]
VALUES = [None, True, 0, -1, 1.5, 10**30, float("nan"), "", " ", "\ud800", "\0", "²", "{", [], {}, [None]]
VALUES += [[[]], [{}], ["x"], {"type": 1}, {"\ud800": "\ud800"}, "user", "tool", "error", "x" * 5000]

SINGLE_BASELINE = "tests/stored_formats/format_1/cases/baseline.yaml"
RUBRIC = """\
---
prompt: Why is it slow?
tags: [a, b]
expires: 2099-01-02
draft: no
---
# A title
## Root cause
A restart of 存储节点.
## Rubric
- [ ] Look at the metrics
  - calls: metrics with {"cluster": 7} before l*s
  - never calls: logs with /drop\\s+\\w{1,3}/
  - issue: ISS-0001
- [ ] Name it
  - concludes: restart
  - says: `/OOM|kill(ed)?/`
  - withhold: node
  - hint: Read the logs.
"""
SETTINGS = """\
[tool.replayer]
agent = "dev"
redact = ['cust-\\d+']
follow_ups = 2
[tool.replayer.tools.logs]
tool = "Bash"
pattern = 'logs\\.py'
[tool.replayer.profiles.dev]
url = "http://me:secret@127.0.0.1:80/a?key=b"
headers = { x-team = "a" }
timeout = 1.5
api = { status = "run.state", messages = "items[?kind=='a']", send = { path = "/{id}" } }
"""
REGISTRY = (
    "cases:\n- &a {issue_id: A, prompt: Why?, tags: [x], expires: 2 May 2099}\n- <<: *a\n  issue_id: 7\n"
)
REPORTS = [
    "[Agent] TCOC-5140 ws-1: wrong diagnosis, and the button is broken\nWorkspace: ws-1\nEnv: dev",
    "【诊断】ws-2：根因不对\n### Workspace\n\nhttps://agent.test:80/workspaces/ws-2?a=b\n| Ticket | AB-123 |",
]


def mutate(text: str, rng: random.Random) -> str:
    if text[0] in "[{" and _is_json(text) and rng.random() < 0.8:
        values = [json.loads(line) for line in text.splitlines()]
        for _ in range(rng.randint(1, 3)):
            _mutate_data(values, rng)
        return lines(values)
    for _ in range(rng.randint(1, 4)):
        start = rng.randint(0, len(text))
        end = start + rng.choice([0, 0, 1, 5, 40])
        if rng.random() < 0.3 and (words := list(re.finditer(r"(?<=[:=] ).+|\w+", text))):
            start, end = rng.choice(words).span()
        copied = text[(at := rng.randint(0, len(text))) : at + rng.randint(1, 80)]
        value = json.dumps(rng.choice(VALUES))
        text = text[:start] + rng.choice(["", copied, value, *rng.choices(PIECES, k=3)]) + text[end:]
    return text


def _mutate_data(data: Any, rng: random.Random) -> None:
    places, holders = [], [data]
    for holder in holders:
        for key in list(holder) if isinstance(holder, dict) else range(len(holder)):
            places.append((holder, key))
            if isinstance(holder[key], dict | list):
                holders.append(holder[key])
    if not places:
        return
    (holder, key), (other, its_key) = rng.choices(places, k=2)
    if (draw := rng.random()) < 0.2:
        del holder[key]
    elif draw < 0.5 and isinstance(holder[key], str) and holder[key]:
        inner = holder[key]  # which may be JSON in its turn
        holder[key] = mutate(inner if _is_json(inner) else f" {inner}", rng).strip()
    else:
        holder[key] = json.loads(json.dumps(other[its_key] if draw > 0.85 else rng.choice(VALUES)))


def _is_json(text: str) -> bool:
    try:
        return bool([json.loads(line) for line in text.splitlines()])
    except (ValueError, RecursionError):
        return False


class Targets:
    """Each method takes one input through a parser, and through what uses its result."""

    def __init__(self, root: Path) -> None:
        self.root, self.cases = root, root / "cases"
        self.settings = load_settings(self.cases)
        self.keys = Suite(self.settings).keys
        self.case = parse_case(RUBRIC, self.write("cases/A/expected.md", RUBRIC), self.keys)
        self.conversation = reading.read_data(CHAT) or Transcript()
        self.watch = PeekingWatch(SuiteAnswers(self.settings), root / "agent")

    def all(self) -> dict[str, tuple[Callable[[str], object], list[str]]]:
        part = {"parts": [{"text": RIGHT}, {"data": {"a": 1}, "metadata": {}}]}
        task = {"id": "1", "contextId": "2", "status": {"state": "completed", "message": part}}
        interface = {"url": URL, "protocolBinding": "JSONRPC", "protocolVersion": "1.0", "tenant": "a"}
        a2a = [{"supportedInterfaces": [interface]}, {"result": {"task": {**task, "artifacts": [part]}}}]
        chunks = [
            {"choices": [{"delta": message, "finish_reason": "stop"}]} for message in (*CHAT[2:4], CHAT[6])
        ]
        said, used = json.dumps(verdict("met", RIGHT)), {"usage": {"input_tokens": 9, "prompt_tokens": 9}}
        trial = to_json(grade_conversation(self.case, self.conversation, None)).decode()
        trial = json.dumps({"format": 1, "run": "r", **json.loads(trial)})
        return {
            "expected.md": (
                self.expected,
                [RUBRIC, *map(Path.read_text, CHECKOUT.glob("cases/*/expected.md"))],
            ),
            "cases.yaml": (self.registry, [REGISTRY]),
            "issues.yaml": (self.issues, [(CHECKOUT / "issues/issues.yaml").read_text()]),
            "baseline.yaml": (
                self.baseline,
                list(map(Path.read_text, CHECKOUT.glob("cases/*/baseline.yaml"))),
            ),
            "single baseline": (self.single_baseline, [(CHECKOUT / SINGLE_BASELINE).read_text()]),
            "labels.yaml": (self.labels, [self.some_labels()]),
            "settings": (self.pyproject, [SETTINGS]),
            **{name: (self.transcript, [lines(sample)]) for name, sample in SAMPLES.items()},
            "program output": (self.printed, [lines(sample) for sample in SAMPLES.values()]),
            "workspace": (self.workspace, [lines([{"id": 1}, {}, {"status": "idle", "messages": CHAT[:7]}])]),
            "openai": (self.chat, [lines([completion(RIGHT, tool_calls=CHAT[2]["tool_calls"]) | used])]),
            "openai stream": (self.stream, [lines(chunks)]),
            "a2a": (self.a2a, [lines(a2a), lines([{"url": URL}, {"result": task}])]),
            "openai judge": (lambda text: self.judge(OpenAIModel, text), [lines([completion(said) | used])]),
            "anthropic judge": (
                lambda text: self.judge(AnthropicModel, text),
                [lines([{"content": [{"type": "text", "text": said}], "stop_reason": "end_turn", **used}])],
            ),
            "trial": (self.trial, [trial]),
            "report": (self.report, [f" {report}" for report in REPORTS]),
        }

    def write(self, name: str, text: str) -> Path:
        (path := self.root / name).parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(text.encode(errors="surrogatepass"))
        return path

    def grade(self, transcript: Transcript) -> None:
        to_json(grade_conversation(self.case, transcript, None))

    def expected(self, text: str) -> None:
        self.write("suite/A/expected.md", text)
        case = Suite(load_settings(self.root / "suite")).load("A")
        lint_case(case, [])
        if not case.problems:
            card = score_conversation(case, self.conversation, None)
            to_json(card.trial)
            write_follow_up(case, card.mendable(), self.conversation, 3, self.settings)

    def registry(self, text: str) -> None:
        self.write("cases/cases.yaml", text)
        to_json([lint_case(case, []) for case in Suite(self.settings).cases()])

    def issues(self, text: str) -> None:
        registry = Registry(self.write("issues/issues.yaml", text).parent)
        registry.statuses()
        for issue in registry.issues():
            registry.plan_path(issue)

    def baseline(self, text: str) -> None:
        baseline_files.load_baseline(self.write("each/A/baseline.yaml", text).parents[1])

    def single_baseline(self, text: str) -> None:
        baseline_files.load_baseline(self.write("single/baseline.yaml", text).parent)

    def some_labels(self) -> str:
        given = dict.fromkeys(("case", "checkbox", "by", "run", "key"), "a")
        labels.save_label(
            self.cases, labels.Label(**given, label="met", trial=1, verdict="met", checks=["b"])
        )
        return (self.cases / labels.FILE).read_text()

    def labels(self, text: str) -> None:
        labels.load_labels(self.write("cases/labels.yaml", text).parent)

    def pyproject(self, text: str) -> None:
        try:
            connect(load_settings(self.write("team/pyproject.toml", text).with_name("cases")))
        finally:
            load_settings(self.cases)  # forgets the team's patterns

    def transcript(self, text: str) -> None:
        self.grade(reading.read_file(self.write("chat.json", text)))

    def printed(self, text: str) -> None:
        try:
            transcript = reading.read_text(text) or Transcript()
        except ValueError:  # its way to refuse
            return
        self.watch.check(transcript.calls)
        self.grade(transcript)

    def converse(self, agent: Any, replies: list[str]) -> None:
        with answering(replies):
            turn = agent.start("Replay").send(PROMPT)
        self.grade(Transcript([Message("user", PROMPT), *turn.messages], usage=turn.usage))

    def workspace(self, text: str) -> None:
        agent = workspace.WorkspaceAgent({}, Profile(url=URL, timeout=0.002), self.settings)
        self.converse(agent, text.split("\n")[:3])

    def chat(self, text: str) -> None:
        self.converse(ChatAgent({}, Profile(url=URL), Settings()), [text])

    def stream(self, text: str) -> None:
        self.chat("".join(f"data: {line}\n\n" for line in text.split("\n")))

    def a2a(self, text: str) -> None:
        self.converse(A2aAgent({}, Profile(url=URL, timeout=0.002)), text.split("\n")[:2])

    def judge(self, kind: Any, text: str) -> None:
        model = kind("a:b", http.Endpoint("the judge", URL), key_variable="KEY", may_cut=True)
        case = parse_case("- [ ] Names the cause", self.case.path, self.keys)
        with answering([text]):
            checks = case.checkboxes[0].checks
            to_json(Judge(model, self.settings).decide(case, self.conversation, checks, fresh=True))

    def trial(self, text: str) -> None:
        self.grade(read_record(self.write("trial.json", text), Trial).transcript)

    def report(self, text: str) -> None:
        title, _, body = text.partition("\n")
        issue = {"number": 1, "html_url": URL, "title": title, "body": body, "state": "open"}
        to_json(parse_report(GitHubIssue.model_validate(issue), self.settings))


def answering(replies: list[str]) -> Any:
    """Each request gets the next reply, and the last one from then on."""

    def send(endpoint: http.Endpoint, *arguments: object, **options: object) -> http.Response:
        body = replies.pop(0) if len(replies) > 1 else replies[0]
        return http.Response(200, content=body.encode(errors="surrogatepass"))

    return patch.object(http.Endpoint, "send", send)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("targets", nargs="*")
    parser.add_argument("--inputs", type=int, default=2_000, help="for each target")
    parser.add_argument("--seed", type=int, default=1)
    options, total, faults = parser.parse_args(), 0, set()
    with tempfile.TemporaryDirectory() as folder:
        for name, (parse, samples) in Targets(Path(folder)).all().items():
            if options.targets and name not in options.targets:
                continue
            for sample in samples:
                parse(sample)  # mutations of a sample that is refused would reach nothing
            rng, ends = random.Random(f"{options.seed} {name}"), Counter[str]()
            for _ in range(options.inputs):
                text = mutate(rng.choice(sorted(samples)), rng)
                try:
                    parse(text)
                    ends["read"] += 1
                except ReplayerError:
                    ends["refused"] += 1
                except Exception as error:
                    ends["faults"] += 1
                    frames = traceback.extract_tb(error.__traceback__)
                    last = [frame for frame in frames if frame.filename.startswith(str(CHECKOUT))][-1]
                    if (where := f"{type(error).__name__} at {last.filename}:{last.lineno}") not in faults:
                        faults.add(where)
                        print(f"{where}: {str(error)[:200]!a}\n  input: {text[:3000]!a}", file=sys.stderr)
            total += ends.total()
            print(f"{name:28}", ", ".join(f"{number:,} {end}" for end, number in sorted(ends.items())))
    print(f"{total:,} inputs, {len(faults)} distinct faults")
    return bool(faults)


if __name__ == "__main__":
    sys.exit(main())
