"""What release 0.1.0 stored must open whole, and go on working.

`format_1/` is a project as that release left it, less its reports for people, which nothing reads back.
Never edit or regenerate it: a test that fails here means that users' files break. A new format gets a new
folder. `replayer_cache/` stands for `.replayer_cache/`, and `github.json` is what was posted on GitHub.
"""

import datetime
import json
import os
import re
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path, PurePath
from pkgutil import resolve_name

import pytest
import yaml

from tests.stored_formats import scripts
from tests.support.github_evolver import Evolver
from tests.support.github_fixtures import git
from tests.support.stand_ins import ScriptedAgent, ScriptedModel

# All that this file knows of the product's insides is READERS and to_plain.


def inside(name):
    return resolve_name(f"pytest_replayer.{name}")


def run(folder):
    return inside("results.store:Run")(folder)


def trial(path):
    return inside("base.validation:read_record")(path, inside("results.records:Trial"))


def patterns(folder):
    return inside("patterns.store:Store")(inside("settings:load_settings")(), folder.name)


def registry():
    return inside("issues.registry:Registry")(Path("issues"))


def suite():
    return inside("cases.suite:Suite")(inside("settings:load_settings")())


def waiting_jobs(path):
    queue, jobs = inside("evolver.service.queue:Queue")(path), []
    while job := queue.oldest("queued"):
        jobs.append(job)
        queue.remove(job)
    return {"first_start": queue.first_start, "done": queue.count("done"), "queued": jobs}


READERS = {
    "results/*/run.json": lambda p: run(p.parent).info(),
    "results/*/summary.json": lambda p: run(p.parent).summary(),
    "results/*/*/trial-*.json": trial,
    "results/*/*/workspace-before.json": trial,
    "results/asked/*.json": trial,
    "cases/baseline.yaml": lambda p: inside("gate.baseline:load_baseline")(p.parent),
    "cases/labels.yaml": lambda p: inside("results.labels:load_labels")(p.parent),
    "cases/_labels/*.json": lambda p: inside("results.labels:load_exhibit")(p.parents[1], p.stem),
    "cases/cases.yaml": lambda p: {case.id: case for case in suite().cases()},
    "cases/*/expected.md": lambda p: suite().case(p.parent.name),
    "cases/*/postmortem.json": lambda p: inside("postmortem.stored:load_postmortem")(p.parent),
    "issues/issues.yaml": lambda p: list(registry().entries().values()),
    "issues/*/plan.md": lambda p: registry().plan(registry().get(p.parent.name)),
    "issues/reports/*.json": lambda p: inside("evolver.progress:load_progress")(p.parents[1], int(p.stem)),
    "patterns/*/v*.json": lambda p: patterns(p.parent).version(int(p.stem[1:])),
    "patterns/*/reviews/*.json": lambda p: patterns(p.parents[1]).review(p.stem),
    "patterns/*/drift/*.json": lambda p: {a.id: a for a in patterns(p.parents[1]).assessments()}[p.stem],
    "*_cache/verdicts/*.json": lambda p: inside("judging.cache:VerdictCache")(p.parents[1]).get(p.stem),
    "*_cache/durations.json": lambda p: (
        inside("results.durations:Durations")(p.parent, "prod", inside("results.store:Results")(p)).seconds
    ),
    "*_cache/evolver/jobs.sqlite": waiting_jobs,
    "github.json": lambda p: [
        inside("github.model:Post")(body=body).claimed_marker for body in marked_posts(p)
    ],
}


def to_plain(obj):
    """As JSON data, with every field: also those that are left out of a file when they have their default."""
    if fields := getattr(obj, "__dataclass_fields__", None) or getattr(type(obj), "model_fields", None):
        return {name: to_plain(getattr(obj, name)) for name in fields}
    if isinstance(obj, dict):
        return {key: to_plain(value) for key, value in obj.items()}
    if isinstance(obj, list | tuple):
        return [to_plain(item) for item in obj]
    return str(obj) if isinstance(obj, datetime.date | PurePath) else obj


SAMPLE = Path(__file__).parent / "format_1"
FILES = sorted(path.relative_to(SAMPLE).as_posix() for path in SAMPLE.rglob("*") if path.is_file())
# These load into no record of their own, so each names the test that depends on it.
READ_THROUGH_A_DOOR = {
    "pyproject.toml": "test_the_baseline_passes_the_unchanged_agent",
    "SKILL.md": "test_a_run_resumes",
    "grouping.yaml": "test_a_drafted_grouping_is_accepted",
    "issues/last-id.txt": "test_the_last_id_is_not_given_out_again",
    "cases/*/postmortem.md": "test_a_postmortem_knows_its_conversation_and_its_own_files",
}

MEASURED = "20270102-123946-825-9076"  # five trials of LAT-1
MEASURED_NEXT = "20270102-123946-954-d1a9"  # five of LAT-2, which made version 2 of the baseline
SHARDS = "20270102-123953-734-3010", "20270102-123953-798-d9d2"
MERGED = "20270102-123953-825-8614"
REGRESSED = "20270102-123953-873-b4cc"
WITH_AN_ERROR = "20270102-123954-073-0079"


def read_json(path):
    return json.loads(Path(path).read_bytes())


def read(path):
    return Path(path).read_text("utf-8")


def marked_posts(path):
    posts = read_json(path)
    return [post["body"] for post in posts["items"] + posts["comments"] if post["body"].startswith("<!--")]


@pytest.fixture
def project(pytester):
    """A copy of the sample, as the working folder."""
    shutil.copytree(SAMPLE, pytester.path, dirs_exist_ok=True)
    Path("replayer_cache").rename(".replayer_cache")
    return pytester.path


# Each file opens whole


def lost(stored, loaded, where=""):
    """The places at which `loaded` lacks a key or a value of `stored`. It may have further keys."""
    if isinstance(stored, dict) and isinstance(loaded, dict):
        for key, value in stored.items():
            yield from lost(value, loaded[key], f"{where}.{key}") if key in loaded else [f"{where}.{key}"]
    elif isinstance(stored, list) and isinstance(loaded, list) and len(stored) == len(loaded):
        for index, pair in enumerate(zip(stored, loaded, strict=True)):
            yield from lost(*pair, f"{where}[{index}]")
    elif stored != loaded or isinstance(stored, bool) != isinstance(loaded, bool):
        yield f"{where}: {stored!r} became {loaded!r}"


def with_extra(entry, *own):
    """A team's keys are kept under `extra`."""
    return {key: entry.pop(key) for key in own if key in entry} | {"extra": entry}


def stored_baseline(data):
    del data["content_hash"]  # the reader refuses the file unless it holds
    for entry in data["agents"]["prod"].values():
        for key, line in entry["checkboxes"].items():
            marks, known, text = re.fullmatch(r"\d/\d \(([-!\d ]+)(, known)?\) (.*)", line).groups()
            entry["checkboxes"][key] = {
                "text": text,
                "rounds": [int(mark) if mark.isdecimal() else None for mark in marks.split()],
                "forbidden": [index for index, mark in enumerate(marks.split()) if mark == "!"],
                "known": bool(known),
            }
    return data


def stored_case(text):
    front = yaml.safe_load(text.split("---\n")[1]) if text.startswith("---") else {}
    case = with_extra(to_plain(front), "prompt", "tags", "draft", "expires") | {"problems": []}
    for key, heading in (("root_cause", "Root cause"), ("evidence_chain", "Evidence chain")):
        if found := re.search(rf"(?s)## {heading}\n(.*?)\n## ", text):
            case[key] = found[1].strip()
    case["checkboxes"] = []
    for title, below in re.findall(r"(?m)^- \[ \] (.*)\n((?:  - .*\n)*)", text):
        lines = re.findall(r"  - (never )?(\w+): (.*)", below)
        box = {f"{name}s": [value for _, kind, value in lines if kind == name] for name in ("hint", "issue")}
        checks = [line for line in lines if f"{line[1]}s" not in box] or [("", "judge", title)]
        box["checks"] = [{"never": bool(never), "kind": kind, "value": v} for never, kind, v in checks]
        case["checkboxes"].append(box | {"text": title})
    return case


def stored_registry(entries):
    return {
        entry.pop("issue_id"): {"root_cause": entry.pop("expected_root_cause")}
        | with_extra(entry, "prompt", "tags")
        for entry in entries
    }


def stored_issues(entries):
    return [
        {k: v for k, v in entry.items() if k != "owner"}
        | {"extra": {k: entry[k] for k in {"owner"} & {*entry}}}
        for entry in entries
    ]


def stored_jobs(path):
    with closing(sqlite3.connect(path)) as db:
        rows = db.execute("SELECT key, starts, correction FROM jobs WHERE state = 'queued' ORDER BY id")
        return {
            "queued": [{"key": key, "starts": n, "correction": json.loads(text)} for key, n, text in rows],
            "done": db.execute("SELECT count(*) FROM jobs WHERE state = 'done'").fetchone()[0],
            "first_start": db.execute("SELECT first_start FROM service").fetchone()[0],
        }


# What a file holds, found without the product. Any other file is plain JSON.
STORED = {
    "baseline.yaml": lambda p: stored_baseline(yaml.safe_load(read(p))),
    "labels.yaml": lambda p: yaml.safe_load(read(p))["labels"],
    "cases.yaml": lambda p: stored_registry(yaml.safe_load(read(p))),
    "expected.md": lambda p: stored_case(read(p)),
    "issues.yaml": lambda p: stored_issues(yaml.safe_load(read(p))),
    "plan.md": read,
    "verdicts/*": lambda p: read_json(p)["verdict"],
    "durations.json": lambda p: read_json(p)["agents"]["prod"],
    "jobs.sqlite": stored_jobs,
    "github.json": lambda p: [
        dict(zip(("kind", "key", "stamp"), body.split()[2:5], strict=True)) for body in marked_posts(p)
    ],
}


def matching(table, name):
    return [value for pattern, value in table.items() if PurePath(name).match(pattern)]


def test_every_file_has_a_reader_and_every_reader_a_file():
    table = READERS | READ_THROUGH_A_DOOR
    assert [name for name in FILES if len(matching(table, name)) != 1] == []
    assert [pattern for pattern in table if not any(PurePath(name).match(pattern) for name in FILES)] == []
    assert set(READ_THROUGH_A_DOOR.values()) <= globals().keys()


@pytest.mark.parametrize("pattern", READERS)
def test_it_opens_whole(project, pattern):
    for name in (name for name in FILES if PurePath(name).match(pattern)):
        path = project / name.replace("replayer_cache", ".replayer_cache")
        stored = [*matching(STORED, name), read_json][0](path)
        assert stored, name
        assert list(lost(stored, to_plain(READERS[pattern](path)))) == [], name


# The project goes on working


@pytest.fixture
def prod(project, serve):
    """The sample's agent, whose new address replaces the stored one."""
    agent = ScriptedAgent(scripts.unchanged)
    url = serve(agent).url
    for path in (project / "pyproject.toml", *project.glob("results/**/*.json")):
        path.write_bytes(path.read_bytes().replace(b"http://agent.invalid", url.encode()))
    return agent


@pytest.fixture
def model(prod, serve, monkeypatch):
    scripted = ScriptedModel(scripts.model)
    monkeypatch.setenv("OPENAI_BASE_URL", serve(scripted).url)
    return scripted


@pytest.fixture
def ok(model, replayer):
    """Runs a command that must succeed."""

    def succeed(*arguments):
        ran = replayer(*arguments)
        assert ran.status == 0, ran.out + ran.err
        return ran

    return succeed


def new_summary():
    """Not simply the latest: this machine's clock may be behind the sample's."""
    [path] = (path for path in Path().glob("results/*/summary.json") if path.as_posix() not in FILES)
    return read_json(path)


def outcomes(summary):
    return {case["id"]: case["outcome"] for case in summary["cases"]}


def changes(summary):
    return {
        (c["id"], box["text"]): box["change"]
        for c in summary["cases"]
        for box in c["checks"]
        if box["change"]
    }


def test_the_baseline_passes_the_unchanged_agent(pytester, model):
    assert pytester.runpytest("cases", "-k", "LAT-").ret == 0
    summary, before = new_summary(), read_json(f"results/{MERGED}/summary.json")
    assert outcomes(summary) == {"LAT-1": "passed", "LAT-2": "known"}
    assert changes(summary) == {}
    assert list(lost(before["gate"], summary["gate"])) == []
    assert (summary["gate"]["baseline_version"], summary["gate"]["edits"]) == (2, [])
    assert summary["gate"]["notes"] == []
    assert summary["judge_hash"] == "26716f14eec224b5"
    assert summary["agent"]["skill_hash"] == before["agent"]["skill_hash"]
    assert [case["rubric_hash"] for case in summary["cases"]] == [c["rubric_hash"] for c in before["cases"]]
    assert summary["cases"][0]["checks"][0]["pattern"] == "calls activity_hub"
    assert model.asked == []  # both verdicts were in the cache


def test_the_baseline_fails_a_broken_agent(pytester, prod, model):
    prod.script = lambda said: [scripts.METRICS, scripts.GUESS]
    assert pytester.runpytest("cases", "-k", "LAT-1").ret == 1
    summary = new_summary()
    assert changes(summary) == {
        ("LAT-1", "Look for operations by people"): "regressed",
        ("LAT-1", "Name the operation（操作）"): "regressed",
        ("LAT-1", 'Explain how the "restarts" raised latency'): "regressed",
    }
    assert (summary["gate"]["edits"], summary["gate"]["notes"]) == ([], [])


def test_a_run_resumes(pytester, prod, model):
    path = f"results/{WITH_AN_ERROR}/summary.json"
    assert outcomes(read_json(path)) == {"LAT-1": "passed", "LAT-2": "error"}
    assert pytester.runpytest("cases", "-k", "LAT-", "--replayer-resume").ret == 0
    assert outcomes(read_json(path)) == {"LAT-1": "passed", "LAT-2": "known"}
    assert prod.conversations == [["集群 8 的写入为什么变慢？"]]


def test_a_run_is_regraded_from_the_cache(ok, prod, model):
    ok("regrade", MERGED)
    summary = new_summary()
    assert (summary["sources"], outcomes(summary)) == ([MERGED], {"LAT-1": "passed", "LAT-2": "known"})
    assert (model.asked, prod.conversations) == ([], [])


def test_shards_merge(ok):
    ok("merge", *(f"results/{shard}" for shard in SHARDS))
    before = read_json(f"results/{MERGED}/summary.json")
    assert outcomes(new_summary()) == outcomes(before)
    assert new_summary()["sources"] == list(SHARDS)


def test_runs_are_shown_compared_and_listed(ok, replayer):
    shown = ok("show", "LAT-1", "--run", MEASURED).out
    assert "met after follow-up 1" in shown
    assert scripts.CAUSE in shown
    assert '{"cluster": 7, "step": 1e-07, "zone": "华东", "raw": true}' in shown
    compared = replayer("compare", MERGED, REGRESSED)
    assert (compared.status, "Leave the cluster alone" in compared.out) == (1, True)
    [history] = ok("history", "--json").json["agents"]
    assert [(each["run"], each["ok"], each["met"]) for each in history["runs"][:4]] == [
        (MEASURED, True, 1),
        (MEASURED_NEXT, False, 0.7),
        (MERGED, True, 0.875),
        (REGRESSED, False, 0.5714),
    ]


@pytest.mark.parametrize("afresh", [(), ("--judge", "openai:scripted")], ids=["stored", "afresh"])
def test_labels_calibrate_without_results(ok, model, afresh):
    shutil.rmtree("results")
    found = ok("calibrate", "--json", *afresh).json
    [judge] = found["judges"]
    assert (judge["agreement"]["labelled_met"], found["decided_by_code"]) == (2, 1)
    assert [(each["trial"], each["label_reason"]) for each in judge["disagreements"]] == [
        (2, "Close enough.")
    ]
    assert len(model.asked) == len(afresh)


def test_a_second_label_replaces_the_first_and_shares_its_conversation(ok):
    ok("label", "LAT-1", "3", "not_met", "--by", "on-call", "--run", MEASURED, "--trial", "1")
    labels = yaml.safe_load(read("cases/labels.yaml"))["labels"]
    assert [label["label"] for label in labels] == ["not_met", "met", "met"]
    assert labels[0]["exhibit"] == "d44312df619466d5"


def test_issues_are_listed(ok):
    issues = {issue["id"]: issue for issue in ok("issues", "list", "--json").json}
    assert list(issues) == [f"ISS-000{number}" for number in (1, 3, 4, 5, 6, 7, 8)]
    assert issues["ISS-0001"]["status"] == "in_progress"
    assert "ISS-0001" in ok("issues", "show", "ISS-0002").out
    assert "failed disk on tikv-3" in ok("issues", "show", "ISS-0007").out


def test_the_last_id_is_not_given_out_again(ok):
    path = Path("issues/issues.yaml")
    path.write_text(read(path).partition("- id: ISS-0008")[0], "utf-8")
    ok("postmortem", f"results/{REGRESSED}/LAT-1/trial-1.json", "--case", "INC-3")
    assert ("ISS-0008" in read(path), "ISS-0009" in read(path)) == (False, True)


def test_a_draft_is_approved(ok):
    ok("approve", "TCOC-5140", "--by", "on-call")
    assert "draft: true" not in read("cases/TCOC-5140/expected.md")
    assert yaml.safe_load(read("cases/cases.yaml"))[2]["reviewer"] == "on-call"
    assert "no faults" in ok("lint").out


def test_a_postmortem_knows_its_conversation_and_its_own_files(ok, model):
    command = "postmortem", f"results/{MEASURED}/LAT-1/trial-3.json", "--case", "INC-1", "--json"
    again = ok(*command).json
    assert (again["case_id"], again["written"], model.asked) == ("INC-1", [], [])
    Path("cases/INC-1/expected.md").unlink()  # an approved case would be left alone
    ok(*command, "--root-cause", "It was a failed disk.")
    assert "a failed disk" in read("cases/INC-1/postmortem.md")


def test_a_saved_answer_is_not_asked_for_again(ok, prod):
    prompt = "Why is cluster 9 slow? 为什么"
    ok("postmortem", "--prompt", prompt, "--case", "INC-2", "--root-cause", "It was a backup.")
    assert prod.conversations == []
    assert prompt in read("cases/INC-2/expected.md")


def test_patterns_know_their_evidence_again(ok):
    groups = {group["signature"]: group for group in ok("patterns", "list", "--json").json}
    assert {signature: group["patterns"] for signature, group in groups.items()} == {
        "f11a6afa5d": ["never calls restart"],
        "529e68b508": ["calls activity_hub"],
        "b82903ecbe": ["calls logs"],
        "ea6979fc3c": ["never calls drop_table"],
    }
    assert groups["f11a6afa5d"]["hash"] == "8ad6f8b9753279bb"
    drift = ok("patterns", "drift", "--by-signature", "--json").json
    assert (drift["assessed"], drift["assessment"]["snapshot"]) == (False, "615e225cbfef2664")


@pytest.mark.parametrize(("name", "version", "runs"), [("prod", 3, 16), ("imported", 1, 1)])
def test_a_waiting_review_is_approved(ok, name, version, runs):
    """It is refused if a hash has changed. That of an imported conversation covers its calls' arguments."""
    ok("patterns", "approve", "--agent", name, "--by", "on-call", "--reason", "Read them")
    approved = read_json(f"patterns/{name}/v{version}.json")
    assert sum(len(pattern["members"]) for pattern in approved["patterns"]) == runs


def test_a_drafted_grouping_is_accepted(ok):
    said = ok("patterns", "review", "--from", "grouping.yaml", "--by", "on-call").out
    assert '"calls activity_hub": 7 runs of LAT-1' in said


@pytest.fixture
def posted(project, model, github, tmp_path):
    """GitHub as the sample left it, with the project on its default branch."""
    stored = read_json("github.json")
    github.url = "https://github.example.com"  # only in links
    github.items = {item["number"]: item for item in stored["items"]}
    for comment in stored["comments"]:
        assert github.add_comment(comment["number"], comment["body"], comment["author"]) == comment
    github.remote = tmp_path / "remote.git"
    git(project, "init", "-q", "-b", "main")
    git(project, "add", "pyproject.toml", "SKILL.md", "cases", "issues")
    git(project, "commit", "-q", "-m", "Start")
    git(project, "clone", "-q", "--bare", ".", github.remote)
    return github


def test_what_was_posted_is_not_posted_again(posted, ok):
    posted.items[1]["labels"].remove("replayer-triaged")  # so that only the marker says that it is done
    assert ok("discover", "--json").json == []
    path = Path("issues/issues.yaml")
    path.write_text(re.sub(r"  github_issue: .*\n", "", read(path)), "utf-8")
    ok("issues", "file")
    assert read(path).count("github_issue: https://github.example.com/acme/agent/issues/") == 6
    assert len(posted.filed) == 6
    ok("comment", "--pr", "10", "--run", REGRESSED)
    [said] = posted.said_on(10)
    assert "Leave the cluster alone" in said


def test_the_evolver_takes_up_its_queue(project, posted, tmp_path):
    evolver = Evolver(project, dict(os.environ), tmp_path / "log")
    try:
        applied = next(comment for comment in posted.comments if comment["id"] == 9002)
        assert evolver.deliver(posted.comment_event(applied)).json()["status"] == "duplicate"
        ended = evolver.ended()
    finally:
        evolver.stop()
    assert (ended["event"], ended["job"]) == ("job done", "comment-9005")

    def pushed(path):
        return git(posted.remote, "show", f"evolver/issue-1:{path}")

    # Each is rewritten only if its stored hash shows that no person has edited it.
    for path in ("TCOC-5140/expected.md", "TCOC-5140/postmortem.md", "cases.yaml"):
        assert "a full log volume（日志盘）" in pushed(f"cases/{path}")
    assert "a full log volume" in pushed("issues/ISS-0007/plan.md")
    progress = json.loads(pushed("issues/reports/1.json"))
    assert (progress["corrections"], progress["warnings"]) == ([9002, 9005], [])
    [revision] = posted.said_on(6)
    assert "a full log volume" in revision
