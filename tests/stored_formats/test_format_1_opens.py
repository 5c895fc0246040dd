"""Each file that release 0.1.0 stored opens whole."""

import datetime
import json
import re
import sqlite3
from contextlib import closing
from pathlib import Path, PurePath
from pkgutil import resolve_name

import pytest
import yaml

from tests.stored_formats import test_format_1_works
from tests.stored_formats.sample import FILES, lost, marked_posts, read, read_json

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
    "cases/baseline.yaml": lambda p: inside("gate.baseline_files:load_baseline")(p.parent),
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


# These load into no record of their own, so each names the door test that depends on it.
READ_THROUGH_A_DOOR = {
    "pyproject.toml": "test_the_baseline_passes_the_unchanged_agent",
    "SKILL.md": "test_a_run_resumes",
    "grouping.yaml": "test_a_drafted_grouping_is_accepted",
    "issues/last-id.txt": "test_the_last_id_is_not_given_out_again",
    "cases/*/postmortem.md": "test_a_postmortem_knows_its_conversation_and_its_own_files",
}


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
            "queued": [{"key": key, "starts": n, "mention": json.loads(text)} for key, n, text in rows],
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
    assert set(READ_THROUGH_A_DOOR.values()) <= vars(test_format_1_works).keys()


@pytest.mark.parametrize("pattern", READERS)
def test_it_opens_whole(project, pattern):
    for name in (name for name in FILES if PurePath(name).match(pattern)):
        path = project / name.replace("replayer_cache", ".replayer_cache")
        stored = [*matching(STORED, name), read_json][0](path)
        assert stored, name
        assert list(lost(stored, to_plain(READERS[pattern](path)))) == [], name
