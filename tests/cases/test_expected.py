import datetime
import json
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from pytest_replayer.cases.expected import parse_case
from tests.support.suites import KEYS, open_suite

PATH = Path("cases/T-1/expected.md")
HEAD = "---\nprompt: Why?\n---\n"
CLEAN = """\
---
prompt: 延迟 rose. Why?
tags: [latency, restart]
expires: 2099-03-25
---
## Root cause
A pool was scaled.

## Evidence chain
1. Nodes restarted.

## Scoring rubric
- [ ] Look in Activity Hub for operations
  - calls: activity_hub with {"cluster": 7}
  - issue: ISS-0039
- [ ] Name the operation
  - concludes: ScaleResourcePool
  - never says: OOM
  - hint: Find out who restarted the nodes.
- [ ] 解释重启如何导致延迟
"""


def meaning(case):
    boxes = [(box.key, box.text, box.hints, box.issues) for box in case.checkboxes]
    return case.problems, case.prompt, case.tags, case.expires, case.root_cause, case.evidence_chain, boxes


def parse(body):
    return parse_case(HEAD + body, PATH, KEYS)


def test_a_clean_case():
    case = parse_case(CLEAN, PATH, KEYS)
    assert (case.id, case.problems, case.tags) == ("T-1", [], ["latency", "restart"])
    assert (case.root_cause, case.evidence_chain) == ("A pool was scaled.", "1. Nodes restarted.")
    assert case.expires == datetime.date(2099, 3, 25)
    assert [(box.line, [str(check) for check in box.checks]) for box in case.checkboxes] == [
        (13, ['calls: activity_hub with {"cluster": 7}']),
        (16, ["concludes: ScaleResourcePool", "never says: OOM"]),
        (20, ["judge: 解释重启如何导致延迟"]),
    ]


AS_SAVED = {
    "bom": [("---\nprompt", "\ufeff---\nprompt")],
    "crlf": [("\n", "\r\n")],
    "tabs": [("\n  - ", "\n\t- ")],
    "stars": [("\n- ", "\n* "), ("  - ", "  + ")],
    "numbers": [("\n- [", "\n1. ["), ("\n  - ", "\n   1) ")],
    "ticked": [("[ ] Look", "[X] Look"), ("[ ] Name", "[x] Name")],
    "wrapped": [("Hub for", "Hub\n      for"), ("who restarted", "who\n    restarted"), ("如何", "如何\n  ")],
    "nested": [
        ("\n- [ ] Name", "\n  - [ ] Name"),
        ("  - con", "    - con"),
        ("  - nev", "    - nev"),
        ("  - hi", "    - hi"),
    ],
    "quoted": [("\n- ", "\n> - "), ("\n  - ", "\n>   - ")],
    "bold keys": [("calls:", "**calls:**"), ("hint:", "**hint**:"), ("prompt:", "**prompt:**")],
    "capitals": [
        ("never says:", "Never Says:"),
        ("tags:", "Tags:"),
        ("Root cause", "ROOT CAUSE"),
        ("ISS", "iss"),
    ],
    "full-width colons": [("concludes: ", "concludes："), ("prompt: ", "prompt：")],
    "chinese headings": [
        ("## Root cause", "## 根因"),
        ("## Evidence chain", "##证据链"),
        ("Scoring rubric", "评分标准"),
    ],
    "other headings": [("## Root cause", "**Root cause**"), ("## Evidence chain", "Evidence chain\n---")],
    "labels": [
        ("## Root cause\n", "**Root cause**: "),
        ("## Evidence chain", "Evidence:"),
        ("## Scoring rubric", "**Scoring rubric** (all required):"),
    ],
    "chinese labels": [
        ("## Root cause\n", "根因："),
        ("## Evidence chain", "证据链："),
        ("## Scoring rubric", "评分："),
    ],
    "a title": [("## Root cause", "# T-1: root cause analysis\nCluster 7\n## Root cause")],
    "a title with a colon": [("## Root cause", "# Root cause analysis: cluster 7\nText\n## Root cause")],
    "groups": [
        ("- [ ] Look", "### Evidence\nAbout data.\n- [ ] Look"),
        ("- [ ] Name", "### Root cause\nFull marks for this.\n- [ ] Name"),
        ("- [ ] 解释", "**Bonus** (optional):\n- [ ] 解释"),
    ],
    "notes": [
        ("- [ ] Name", "Note: the next matters most\n- [ ] Name"),
        ("导致延迟\n", "导致延迟\n注：全部通过\n"),
    ],
    "backticks": [("ScaleResourcePool", "`ScaleResourcePool`")],
    "no bullets": [("  - ", "  ")],
    "blank lines": [("\n  - ", "\n\n  - "), ("\n- ", "\n\n\n- "), ("---\nprompt", "\n\n---\nprompt")],
    "trailing spaces": [("\n", "  \n")],
    "no-break spaces": [("- [ ] ", "-\u00a0[\u00a0]\u00a0")],
    "tags in a line": [("[latency, restart]", "latency，restart")],
    "comment": [("OOM", "OOM <!-- it was blamed once -->")],
    **{
        date: [("2099-03-25", date)]
        for date in (
            "2099/3/25",
            "2099年3月25日",
            "25 March 2099",
            "Mar 25th, 2099",
            "25.03.2099",
            "3/25/2099",
            "2099-03-25T10:00:00Z",
        )
    },
}


@pytest.mark.parametrize("changes", AS_SAVED.values(), ids=AS_SAVED)
def test_a_case_as_people_save_it_means_the_same(tmp_path, changes):
    text = CLEAN
    for old, new in changes:
        assert old in text
        text = text.replace(old, new)
    (tmp_path / "T-1").mkdir()
    (tmp_path / "T-1/Expected.md").write_bytes(text.encode())
    assert meaning(open_suite(tmp_path).case("T-1")) == meaning(parse_case(CLEAN, PATH, KEYS))


@pytest.mark.parametrize(
    "value", ["1:1:1", "#66096", "no", "{{ x }}", "a: b", "*", "[x]", "/var/log", "/a|[x]/"]
)
def test_values_are_literal(value):
    assert parse(f"- [ ] A\n  - says: {value}").checkboxes[0].checks[0].value == value


@pytest.mark.parametrize(
    ("body", "line", "message"),
    [
        *(
            (f"- [ ] A\n{like} B", 5, "looks like a checkbox")
            for like in ("-[ ]", "- []", "[ ]", "- [  ]", "- 【】", "- [-]", "☐", "| [ ]")
        ),
        *(
            (f"- [ ] A\n{like}", 5, "looks like a checkbox")
            for like in ("| 1 | B | [ ] |", "a. [ ] B", "(1) [ ] B")
        ),
        ("- [ ] A\n\nA remark.\n  - never calls: x", 7, "belongs to no checkbox"),
        ("- [ ] A\n  - must not say: x", 5, "Did you mean `never says:`"),
        ("- [ ] A\n  - should call: x", 5, "Did you mean `calls:`"),
        ('- [ ] A\n  - never says: "OOM"', 5, "the quotes"),
        ("- [ ] A\n  - says: “重启”", 5, "the quotes"),
        ("- [ ] A\n  - never says: `OOM` or `DNS`", 5, "holds one value"),
        ("- [ ] A\n  - never calls: drop()", 5, "is not a call"),
        ('- [ ] A\n  - never calls: "drop"', 5, "is not a call"),
        ("- [ ] A\n  - never says: OOM\n  It was blamed once.", 6, "could be a remark"),
        ("- [ ] A\n  - never says: OOM\n    (blamed once)", 6, "could be a remark"),
        ("- [ ] A\n  - call: x", 5, "Did you mean `calls:`"),
        ("- [ ] A\n  - never say: x", 5, "Did you mean `never says:`"),
        ("- [ ] A\n  - not calls: x", 5, "Did you mean `never calls:`"),
        ("- [ ] A\n  - calls logs", 5, "put a colon"),
        ("- [ ] A\n- says: x", 5, "belongs to no checkbox"),
        ("- [ ] A\n  - says:", 5, "has no value"),
        ("- [ ] A\n  - says: /(a/", 5, "not a usable pattern"),
        ("- [ ] A\n  - says: /a|/", 5, "matches every text"),
        ("- [ ] A\n  - says: /oom/i", 5, "takes no flags"),
        ("- [ ] A\n  - calls: x with {a: 1}", 5, "not a JSON object"),
        ("- [ ] A\n  - never calls: drop after backup", 5, "is not a call"),
        ("- [ ]\n  - says: x", 4, "has no text"),
        ("- [ ] A\n```\n- [ ] B", 5, "never closed"),
        ("- [ ] A\n\n<!--\n- [ ] B", 6, "never closed"),
        ("Only prose.", 4, "no checkbox"),
        ("- [ ] A\n" * 201, 204, "may have 200 checkboxes"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_a_fault_names_its_line(body, line, message):
    (problem,) = parse(body).problems
    assert problem.startswith(f"{PATH}:{line}: ")
    assert message in problem


@pytest.mark.parametrize(
    ("front", "message"),
    [
        ("prompt: Is it bug #66096?", ":2: `prompt` is cut short"),
        ("prompt: Alert: latency", ":2: this is not valid YAML"),
        ("prompt: a\nexpires: 01/03/2099", ":3: `expires` could be 2099-01-03 or 2099-03-01"),
        ("prompt: a\ndraft: perhaps", ":3: `draft` must be true or false"),
        ("prompt: a\nPrompt: b", ":3: `Prompt` is given twice"),
        ("tags: [a]", ":1: there is no prompt"),
    ],
)
def test_a_fault_in_the_front_matter_names_its_line(front, message):
    (problem,) = parse_case(f"---\n{front}\n---\n- [ ] A", PATH, KEYS).problems
    assert message in problem


def test_code_comments_and_links_hold_no_checkbox():
    case = parse(
        "```\n- [ ] no\n```\n<!--\n- [ ] no\n-->\n- [x](http://a) link\n- [1] note\n- [ ] yes\n- a remark"
    )
    assert (case.problems, [box.text for box in case.checkboxes]) == ([], ["yes"])


def test_other_nested_text_belongs_to_the_checkbox():
    (box,) = parse("- [ ] Name both:\n  - Note: the node\n  - the time\n\nA closing remark.").checkboxes
    assert box.checks[0].value == "Name both: - Note: the node - the time"


def test_a_note_is_no_part_of_a_value_and_backticks_keep_quotes():
    case = parse('- [ ] A\n  - says: `"x"`\n    Note: y\n- Group\n  - [ ] B\n    - says: long\n      value')
    assert (case.problems, [box.checks[0].value for box in case.checkboxes]) == ([], ['"x"', "long value"])


def test_a_draft_lacks_things_without_being_broken():
    case = parse_case("---\ndraft: yes\n---\n## Root cause\nMISSING: ask the on-call.", PATH, KEYS)
    assert (case.problems, len(case.gaps), case.root_cause) == ([], 3, "")


def test_the_key_ignores_spacing_and_help_but_not_checks():
    key = parse("- [ ] A b\n  - says: x").checkboxes[0].key
    assert parse("* [x] A   b\n    * says:  x\n    * hint: h\n    * issue: ISS-1").checkboxes[0].key == key
    assert parse("- [ ] A b\n  - says: y").checkboxes[0].key != key


sentences = st.text("abc 节点.,", min_size=1).map(lambda text: f"z{text}z")


@given(
    st.lists(
        st.tuples(st.sampled_from(["-", "*", "+", "7."]), st.integers(0, 8), sentences, st.booleans()),
        min_size=1,
    )
)
def test_every_checkbox_is_found_once_and_in_order(boxes):
    case = parse(
        "".join(f"{' ' * indent}{bullet} [ ] {text}\n" + "\n" * gap for bullet, indent, text, gap in boxes)
    )
    assert [box.text for box in case.checkboxes] == [text for _, _, text, _ in boxes]


@given(st.text(st.characters(codec="utf-8", max_codepoint=0xFFFD), min_size=1).filter(str.strip))
def test_any_prompt_comes_through_unchanged(prompt):
    assert parse_case(f"---\nprompt: {json.dumps(prompt)}\n---\n- [ ] A", PATH, KEYS).prompt == prompt


PIECES = [
    "---\n",
    "- [ ] ",
    "  - ",
    "\n",
    "says:",
    "calls: ",
    " with ",
    "/",
    "{",
    "```",
    "<!--",
    "#",
    "**",
    "a",
    "prompt: ",
    "expires: ",
    "：",
    "\t",
    "(",
    "\\",
    "hint:",
    "`",
]


@given(st.lists(st.sampled_from(PIECES) | st.text(max_size=3), max_size=40))
def test_any_text_is_a_case_that_can_run_or_says_why_not(pieces):
    case = parse_case(HEAD * (len(pieces) % 2) + "".join(pieces), PATH, KEYS)
    assert case.problems or (case.prompt and case.checkboxes and all(box.checks for box in case.checkboxes))


@pytest.mark.parametrize(
    ("start", "cause"),
    [
        ("# T-1: wrong root cause\nSlow.", ""),
        ("# T-1: wrong root cause\nSlow.\n# Rubric", ""),
        ("# Root cause analysis of cluster 7\nSlow.\n## Rubric", ""),
        ("# 集群 7 根因分析\n慢。\n## 评分", ""),
        ("# 1. Expected root cause\nOOM\n## Rubric", "OOM"),
        ("# Root cause: OOM\n## Rubric", "OOM"),
        ("# 根因分析\nOOM\n# 评分", "OOM"),
    ],
)
def test_a_title_that_mentions_the_root_cause_is_not_one(start, cause):
    assert parse_case(f"{HEAD}{start}\n- [ ] A", PATH, KEYS).root_cause == cause


def test_every_wrong_field_is_named_and_the_others_are_read():
    front = "expires: soon\nTags: oom\nprompt: bug #1\ndraft: perhaps\nline: theirs\n"
    case = parse_case(f"---\n{front}---\n- [ ] a\n", PATH, KEYS)
    assert [problem.split()[:2] for problem in case.problems] == [
        [f"{PATH}:2:", "`expires`"],
        [f"{PATH}:4:", "`prompt`"],
        [f"{PATH}:5:", "`draft`"],
    ]
    assert (case.tags, case.extra) == (["oom"], {"line": "theirs"})


def test_away_from_checkboxes_a_key_in_another_spelling_is_prose():
    case = parse_case(f"{HEAD}- [ ] A\n## Evidence\n  - never-calls: x", PATH, KEYS)
    assert (case.problems, case.evidence_chain) == ([], "- never-calls: x")
