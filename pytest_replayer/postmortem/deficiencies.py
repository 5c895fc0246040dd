"""The faults of one diagnosis, each as a finding with a plan that can be read without the conversation."""

import re
from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from pytest_replayer.base.language import Language, Phrases
from pytest_replayer.base.markdown import SafeMarkdown, block, code, inline
from pytest_replayer.base.text import fold, shorten
from pytest_replayer.issues.finding import Finding
from pytest_replayer.issues.model import Affected
from pytest_replayer.postmortem.critique import Critique, NamedSign, ProposedFault
from pytest_replayer.postmortem.facts import Facts, ToolUse, calls_of, data_calls_of, results_of
from pytest_replayer.postmortem.needed_sources import empty_sources
from pytest_replayer.postmortem.root_cause import Cause
from pytest_replayer.postmortem.symptom import blame_in, symptom_in
from pytest_replayer.settings import Settings
from pytest_replayer.transcripts.model import ToolCall, Transcript

MAX_BROKEN_TOOLS = 5


class FindingWriter:
    def __init__(
        self,
        transcript: Transcript,
        facts: Facts,
        cause: Cause | None,
        settings: Settings,
        language: Language,
    ) -> None:
        self._transcript, self._facts, self._settings = transcript, facts, settings
        self._say = say = Phrases("postmortem", language)
        self._cause = None if cause and cause.suggested else cause
        self._context = _context(facts, self._cause, say)
        self._symptom, self._blamed = symptom_in(facts.prompt), blame_in(facts.first_answer)
        skill_paths = settings.skill_paths[:3]
        self._affects = [Affected(file=path) for path in skill_paths]
        skill = say("finding_or").join(map(code, skill_paths)) or say("finding_instructions")
        self._skill = SafeMarkdown(skill)
        self._finding = partial(
            Finding,
            language=language,
            request=_start(facts.prompt, 1_000),
            incident_cause=shorten(cause.text, 500) if cause else "",
        )
        self._skill_fault = partial(
            self._finding, affects=self._affects, context=self._context, verify=say("finding_verify")
        )

    def skipped_source(self, source: str) -> Finding:
        """Its sign is the request's symptom, until `with_signs` has a better one."""
        say, name = self._say, _code(source)
        held = shorten(results_of(calls_of(source, self._transcript)), 600)
        shown = f"\n\n{say.markdown('context_gave', source=name)}\n\n{block(held)}" if held else ""
        cause = "skipped_cause_symptom" if self._symptom else "skipped_cause_unknown"
        return self._skill_fault(
            title=self._title(say("skipped_act", source=source)),
            type="FLOW",
            severity="P1-high" if self._cause else "P2-medium",
            description=self._with_answer(say("skipped_description", source=source)),
            fault="skipped",
            data_source=source,
            sign=self._symptom,
            blamed=self._blamed,
            context=self._context + shown,
            cause=say.markdown(cause, source=name, sign=self._symptom),
            steps=[
                say.markdown("skipped_step_find", source=name),
                say.markdown("skipped_step_add", skill=self._skill, source=name),
            ],
        )

    def with_signs(self, findings: dict[str, Finding], critique: Critique) -> dict[str, Finding]:
        """The findings, in which a skipped source has the sign that the model named for it, if it did."""
        skipped = {key: finding for key, finding in findings.items() if finding.fault == "skipped"}
        signed = {}
        for key, finding in skipped.items():
            signs = [named for named in critique.signs if fold(named.source) == fold(finding.data_source)]
            if not signs and len(skipped) == 1:  # a model may name the source in which it saw the sign
                signs = critique.signs
            if signs:
                signed[key] = self._with_sign(finding, signs[0])
        return findings | signed

    def _with_sign(self, finding: Finding, named: NamedSign) -> Finding:
        say, source, sign = self._say, finding.data_source, named.sign
        name, act = _code(source), say("skipped_act", source=source)
        why = say.markdown("skipped_cause_reading", source=name, sign=sign)
        finding = replace(
            finding,
            sign=sign,
            cause=f"{why}\n\n{block(shorten(named.quote, 600))}",
            steps=[say.markdown("skipped_step_check", source=name, sign=sign), *finding.steps[1:]],
        )
        if fold(named.quote) in fold(self._facts.prompt):  # a symptom, whoever words it
            return replace(finding, title=say("finding_on_symptom", act=act, sign=sign))
        skipped = say("skipped_description", source=source)
        return replace(
            finding,
            title=say("finding_on_reading", act=act, sign=sign),
            description=say("finding_sentences", first=skipped, second=say("skipped_reading", sign=sign)),
            blamed="",
        )

    def missed_cause(self, cause: Cause) -> Finding:
        say, named = self._say, shorten(cause.core, 120).rstrip(".。")
        return self._skill_fault(
            title=say("missed_cause_title", cause=named),
            type="REASONING",
            severity="P1-high",
            description=self._with_answer(say("missed_cause_description")),
            fault="missed cause",
            sign=named,
            cause=say("missed_cause_cause"),
            steps=[say("missed_cause_step_find"), say.markdown("missed_cause_step_add", skill=self._skill)],
        )

    def missed_checkbox(self, text: str, reason: str) -> Finding:
        """Many cases have a checkbox such as "Name the root cause", so its text alone names no fault."""
        say = self._say
        return self._skill_fault(
            title=self._title(say("missed_checkbox_act", checkbox=shorten(text, 80))),
            type="REASONING",
            description=say("missed_checkbox_description", reason=reason),
            fault=f"missed: {shorten(text, 200)}",
            sign=self._symptom,
            blamed=self._blamed,
            cause=say("missed_checkbox_cause"),
            steps=[say.markdown("missed_checkbox_step", skill=self._skill, checkbox=text)],
        )

    def tool_faults(self, said: Sequence[str] = ()) -> tuple[dict[str, Finding], list[str]]:
        """The findings about tools that failed or gave nothing, by key, and notes for the reviewer.

        `said` is what people wrote about the diagnosis outside the conversation.
        """
        say, tools, notes = self._say, self._facts.tools, []
        broken = [use for use in tools if use.failed == use.calls and not use.outages]
        if len(broken) > MAX_BROKEN_TOOLS:
            notes.append(say("tool_note_many", n=len(broken), kept=MAX_BROKEN_TOOLS))
        if any(use.outages for use in tools):
            notes.append(say("tool_note_outage"))
        findings = {f"tool {use.name}": self._broken_tool(use) for use in broken[:MAX_BROKEN_TOOLS]}
        said = [*self._facts.interventions, *said, self._cause.text if self._cause else ""]
        faulty, doubtful = empty_sources(self._transcript, said, self._settings)
        findings |= {f"empty {source}": self._empty_result(source) for source in faulty[:MAX_BROKEN_TOOLS]}
        if doubtful:
            notes.append(say("empty_note", sources=say("finding_comma").join(map(code, doubtful))))
        return findings, notes

    def _broken_tool(self, use: ToolUse) -> Finding:
        # Ids and times would keep one failure from being recognised in the next conversation.
        say, error = self._say, shorten(re.sub(r"[!-~]*\d{4}[!-~]*", "N", use.error), 80)
        return self._finding(
            title=say("tool_title", tool=shorten(use.name, 60), error=error or say("tool_no_message")),
            type="TOOLING",
            description=say("tool_description", n=use.calls, error=use.error),
            fault="failed",
            data_source=shorten(use.name, 200),
            sign=error or "no message",
            steps=[say.markdown("tool_step", tool=_code(use.name))],
            verify=say("tool_verify"),
        )

    def _empty_result(self, source: str) -> Finding:
        say, name = self._say, _code(source)
        in_vain = calls_of(source, self._transcript.rounds()[0])
        context = [self._context, say("empty_queries"), _calls_block(in_vain[:3])]
        if later := data_calls_of(source, self._transcript):
            context += [say("empty_later"), _calls_block(later[:1])]
        return self._skill_fault(
            title=self._title(say("empty_act", source=source)),
            type="TOOLING",
            severity="P1-high" if self._cause and later else "P2-medium",
            description=self._with_answer(say("empty_description", source=source)),
            fault="empty",
            data_source=source,
            sign=self._symptom,
            blamed=self._blamed,
            context="\n\n".join(context),
            cause=say.markdown("empty_cause_query" if later else "empty_cause_unknown", source=name),
            steps=[
                say.markdown("empty_step_query", source=name),
                say.markdown("empty_step_add", skill=self._skill, source=name),
            ],
            verify=say.markdown("empty_verify", source=name),
        )

    def proposed(self, fault: ProposedFault) -> Finding:
        say, has_checkbox = self._say, self._cause and fault.checkbox.strip()
        return self._finding(
            title=shorten(fault.title, 200),
            type=fault.type,
            severity=fault.severity,
            description=fault.description,
            affects=[] if fault.type in ("UX", "TOOLING") else self._affects,
            context=f"{self._context}\n\n{say('context_model_quote')}\n\n{block(fault.quote)}",
            cause=inline(fault.cause),
            steps=[inline(step) for step in fault.steps if step.strip()],
            verify=say("finding_verify" if has_checkbox else "finding_verify_by_hand"),
        )

    def _title(self, act: str) -> str:
        """What the agent did wrong, and on which occasion."""
        if self._symptom:
            return self._say("finding_on_symptom", act=act, sign=self._symptom)
        if self._blamed:
            return self._say("finding_on_blame", act=act, blamed=shorten(self._blamed, 60))
        return self._say("finding_on_nothing", act=act)

    def _with_answer(self, description: str) -> str:
        if not self._blamed:
            return description
        answered = self._say("finding_answered", blamed=self._blamed)
        return self._say("finding_sentences", first=description, second=answered)


def _context(facts: Facts, cause: Cause | None, say: Phrases) -> str:
    answered = say("context_used_none" if facts.shows_calls else "context_answered")
    if facts.shows_calls and (used := [code(use.name) for use in facts.tools if use.unaided]):
        answered = say("context_used", tools=say("finding_comma").join(used))
    parts = [say("context_asked"), block(_start(facts.prompt)), answered, block(_start(facts.first_answer))]
    if cause:
        parts += [say.markdown("context_cause", where=cause.where), block(cause.text)]
    return "\n\n".join(parts)


def _calls_block(calls: list[ToolCall]) -> str:
    asked = (shorten(f"{call.name} {call.arguments_text}", 300) for call in calls)
    gave = (shorten(call.result or "", 600) for call in calls)
    return block("\n".join(f"{question}\n→ {result}" for question, result in zip(asked, gave, strict=True)))


def _code(name: str) -> SafeMarkdown:
    return SafeMarkdown(code(name))


def _start(text: str, limit: int = 3_000) -> str:
    return text if len(text) <= limit else f"{text[:limit]} […]"
