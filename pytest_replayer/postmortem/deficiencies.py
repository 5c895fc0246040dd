"""The faults of one diagnosis, each as a finding with a plan that can be read without the conversation."""

import re
from functools import partial

from pytest_replayer.base.language import Language
from pytest_replayer.base.markdown import block, code, inline
from pytest_replayer.base.text import count, shorten
from pytest_replayer.issues.model import Affected
from pytest_replayer.issues.triage import Finding
from pytest_replayer.postmortem.critique import ProposedFault
from pytest_replayer.postmortem.facts import Facts, ToolUse, calls_of, results_of
from pytest_replayer.postmortem.root_cause import Cause
from pytest_replayer.settings import Settings
from pytest_replayer.transcripts.model import Transcript

MAX_BROKEN_TOOLS = 5

_VERIFY = (
    "Run `pytest cases/`. The checkboxes that name this issue must be met with no follow-up, and no other "
    "case may get worse. `replayer issues verify` then marks the issue fixed."
)
_VERIFY_BY_HAND = "Give the agent the same request, and see that the fault is gone. No checkbox covers this."


class FindingWriter:
    def __init__(
        self,
        transcript: Transcript,
        facts: Facts,
        cause: Cause | None,
        settings: Settings,
        language: Language,
    ) -> None:
        self._transcript, self._facts, skill_paths = transcript, facts, settings.skill_paths
        self._cause, self._context = cause, _context(facts, cause)
        self._affects = [Affected(file=path) for path in skill_paths[:3]]
        self._skill = " or ".join(map(code, skill_paths[:3])) or "the agent's instructions"
        self._skill_fault = partial(Finding, affects=self._affects, context=self._context, verify=_VERIFY)

    def skipped_source(self, source: str) -> Finding:
        held = shorten(results_of(calls_of(source, self._transcript)), 600)
        shown = f"\n\nOnce it was read, {code(source)} gave:\n\n{block(held)}" if held else ""
        return self._skill_fault(
            title=f"Agent does not check {source} unprompted",
            type="FLOW",
            severity="P1-high" if self._cause else "P2-medium",
            description=f"The agent answered without reading {source}, which the diagnosis needed.",
            context=self._context + shown,
            cause=f"Nothing led the agent from what it had seen to {code(source)}.",
            steps=[
                f"Find the sign in the first answer's evidence that should have led to {code(source)}.",
                f"Add a step to {self._skill}: on that sign, read {code(source)} before concluding. "
                "Name the sign, and not this incident.",
            ],
        )

    def missed_cause(self, cause: Cause) -> Finding:
        return self._skill_fault(
            title=f"Agent misses this cause: {shorten(cause.core, 120).rstrip('.。')}",
            type="REASONING",
            severity="P1-high",
            description="The agent's first answer does not give the root cause that a person established.",
            cause="The conversation shows no skipped data source. The agent may not know this pattern, or "
            "may have settled on the first explanation that fitted.",
            steps=[
                "Find the evidence that tells the true cause from the one that the agent gave.",
                f"Describe that evidence, and where it is found, in {self._skill}.",
            ],
        )

    def missed_checkbox(self, text: str, reason: str) -> Finding:
        return self._skill_fault(
            title=f"Agent fails to: {shorten(text, 120)}",
            type="REASONING",
            description=f"A replay missed this checkbox: {reason}",
            cause="Not established. `replayer history` shows whether an earlier revision met the checkbox.",
            steps=[f"Change {self._skill} so that the agent does this unprompted: {inline(text)}"],
        )

    def tool_faults(self) -> tuple[dict[str, Finding], list[str]]:
        """The findings about tools, by key, and notes for the reviewer."""
        tools, notes = self._facts.tools, []
        broken = [use for use in tools if use.failed == use.calls and not use.outages]
        if len(broken) > MAX_BROKEN_TOOLS:
            notes.append(f"{len(broken)} tools always failed; the first {MAX_BROKEN_TOOLS} got an issue.")
        if any(use.outages for use in tools):
            notes.append("A data source was down, so the mistake may not be the agent's.")
        return {f"tool {use.name}": self._broken_tool(use) for use in broken[:MAX_BROKEN_TOOLS]}, notes

    def _broken_tool(self, use: ToolUse) -> Finding:
        # Ids and times would keep one failure from being recognised in the next conversation.
        error = shorten(re.sub(r"\S*\d{4}\S*", "N", use.error), 80) or "no message"
        return Finding(
            title=f"Tool {shorten(use.name, 60)} fails: {error}",
            type="TOOLING",
            description=f"{count(use.calls, 'call')} failed and none succeeded. The last gave: {use.error}",
            steps=[f"Repair {code(use.name)}, or the agent's instructions for calling it."],
            verify="Give the agent the same request, and see that the call succeeds.",
        )

    def proposed(self, fault: ProposedFault) -> Finding:
        return Finding(
            title=shorten(fault.title, 200),
            type=fault.type,
            severity=fault.severity,
            description=fault.description,
            affects=[] if fault.type in ("UX", "TOOLING") else self._affects,
            context=f"{self._context}\n\nA model found this fault here:\n\n{block(fault.quote)}",
            cause=inline(fault.cause),
            steps=[inline(step) for step in fault.steps if step.strip()],
            verify=_VERIFY if self._cause and fault.checkbox.strip() else _VERIFY_BY_HAND,
        )


def _context(facts: Facts, cause: Cause | None) -> str:
    used = ", ".join(code(use.name) for use in facts.tools if use.unaided) or "no tool"
    parts = [
        f"The agent was asked:\n\n{block(_start(facts.prompt))}",
        f"It used {used} and answered:" if facts.shows_calls else "It answered:",
        block(_start(facts.first_answer)),
    ]
    if cause:
        parts.append(f"The true root cause, from {cause.where}:\n\n{block(cause.text)}")
    return "\n\n".join(parts)


def _start(text: str) -> str:
    return text if len(text) <= 3_000 else f"{text[:3_000]} […]"
