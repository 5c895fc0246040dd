"""A team's template goes on working: each documented variable holds what the manual says."""

import re

from pytest_replayer.cases.model import today
from pytest_replayer.postmortem.create_or_revise import revise_postmortem
from pytest_replayer.postmortem.stored import load_postmortem
from tests.postmortem.incident import CORRECTED, CORRECTION, RIGHT, WRONG, finding, replies
from tests.support.stand_ins import call
from tests.support.suites import CHECKOUT

TEMPLATE = """\
{{ case }} | {{ date }} | {{ workspace }} | {{ model }}
{{ prompt | block }}
{{ first_answer }} | {{ last_answer }} | {{ report }}
{{ root_cause }} | {{ root_cause_from }} | {{ root_cause_suggested }}
{{ language }} | {{ say("draft_cause_heading") }} | {{ scores[0].label }}
{% for score in scores %}
{{ score.name }} | {{ score.value }} | {{ score.reason }} | {{ score.quote }}.
{% endfor %}
{{ mean }} | {{ shows_calls }} | {{ messages }} | {{ follow_ups }}
{% for tool in tools %}
{{ tool.name }} | {{ tool.calls }} | {{ tool.failed }} | {{ tool.empty }} | {{ tool.error }}.
{% endfor %}
{% for item in coverage %}
{{ item.source }} | {{ item.state }} | {{ item.read }}
{% endfor %}
{{ interventions }}
{{ corrections | join }}
{% for item in findings %}
{{ item.issue }} | {{ item.title }} | {{ item.type }} | {{ item.severity }}
{{ item.description }}
{% endfor %}
{{ check }}
{% for note in notes %}
{{ note }}
{% endfor %}
"""
REPORT = r"""T-1 | TODAY | ws-1 | openai:scripted
```text
Why were <writes> slow
in the last hour?
```
Traffic has grown. Add nodes. | A backup saturates the disks. | It was \*useless\*.
The root cause is a failed disk. | a later correction | False
en | Root cause | Root cause
Root cause | 2 | scripted | Traffic has grown.
Evidence | 1 | Read 1 of the 2 data sources that matter, unaided. Not read: logs. | .
Causal chain | 2 | scripted | Traffic has grown.
Actionability | 2 | scripted | Traffic has grown.
Efficiency | 5 | 1 intervention and 0 follow-ups. | .
2.4 | True | 8 | 0
slow_queries | 1 | 0 | 1 | .
traces | 1 | 1 | 0 | denied.
metrics | 1 | 0 | 0 | .
logs | 1 | 0 | 0 | .
metrics | read | True
logs | only after help | False
slow_queries | read, but empty | True
\['No. The real cause is a backup with no rate limit.'\]
The root cause is a failed disk.
ISS-0001 | Agent does not check logs when told “&lt;writes&gt; slow” | FLOW | P1-high
The agent answered without reading logs, which the diagnosis needed. Its answer was “Traffic has grown”.
ISS-0002 | Tool traces fails: denied | TOOLING | P2-medium
1 call failed and none succeeded. The last gave: denied
ISS-0003 | Agent blames traffic unchecked | REASONING | P1-high
It guessed.
CHECK
The agent got nothing from `slow_queries`. That may itself be evidence, so no issue was filed for it.
The prompt has a relative time, which moves with each replay. Give the date and time.
"""


def test_every_documented_variable_keeps_its_meaning(replayer, suite, agent, judge, files, pytester):
    path = pytester.path / "pyproject.toml"
    settings = 'postmortem_template = "own.md"\ntools.traces.failed_when = "denied"\n'
    path.write_text(f"{path.read_text()}\n{settings}")
    (pytester.path / "own.md").write_text(TEMPLATE)
    report = pytester.makefile(".txt", report="It was *useless*.")
    first = [call("slow_queries", result="[]"), call("traces", result="denied"), *WRONG]
    agent(lambda said: RIGHT if said[1:] else first)
    judge(replies(finding("Agent blames traffic unchecked"), cause="a failed disk"))
    conversation = suite().agent.adapter.start("Incident")
    conversation.send("Why were <writes> slow\nin the last hour?")
    conversation.send(CORRECTION)
    assert replayer("postmortem", conversation.id, "--case", "T-1", "--report", report).status == 0
    revise_postmortem(suite(), "T-1", "The root cause is a failed disk.")
    check = load_postmortem(pytester.path / "cases/T-1").check
    assert check.startswith("The draft catches the mistake: the first answer misses 3 of 3 checkboxes.")
    expected = REPORT.replace("TODAY", str(today())).replace("CHECK", check)
    assert files()["cases/T-1/postmortem.md"] == expected


def test_a_suggested_cause_is_shown_as_one_in_any_template(replayer, suite, chat, files, pytester):
    replayer("postmortem", chat(*CORRECTED), "--case", "A")
    written = files()
    assert "## Suggested root cause\n" in written["cases/A/postmortem.md"]
    assert "no rate limit" not in written["issues/ISS-0001/plan.md"] + written["issues/issues.yaml"]
    with (pytester.path / "pyproject.toml").open("a") as file:
        file.write('\npostmortem_template = "own.md"\n')
    pytester.makefile(".md", own="{{ root_cause_from }}")
    replayer("postmortem", "chat.json", "--case", "B")
    assert files()["cases/B/postmortem.md"] == "a person in the conversation, and not yet confirmed"


def test_the_template_above_uses_every_documented_variable():
    section = (CHECKOUT / "docs/postmortems.md").read_text("utf-8").partition("## Your own template")[2]
    documented = set(re.findall(r"`(\w+)`", "".join(re.findall(r"(?m)^\|[^|]+", section))))
    assert "root_cause_from" in documented
    assert documented <= set(re.findall(r"\w+", TEMPLATE))
