"""The five scores of one stored trial, held against its case."""

import re
from functools import cache
from typing import Any

from pydantic import create_model

from pytest_replayer.base.files import digest, packaged_text
from pytest_replayer.base.language import Language
from pytest_replayer.base.masking import learn, mask
from pytest_replayer.cases.model import Case
from pytest_replayer.checks.calls import Calls
from pytest_replayer.judging import material
from pytest_replayer.llm.base import ConfiguredModel
from pytest_replayer.llm.shapes import Shaped, ask
from pytest_replayer.postmortem.conversation import conversation_of
from pytest_replayer.postmortem.critique import Critique
from pytest_replayer.postmortem.facts import facts_of
from pytest_replayer.postmortem.scores import asked_of_model, field_of, scores
from pytest_replayer.results.records import Trial
from pytest_replayer.results.scores import TrialScores
from pytest_replayer.run.sources import Source
from pytest_replayer.settings import Settings
from pytest_replayer.transcripts.model import Transcript
from pytest_replayer.transcripts.prepare import prepared

_LANGUAGE_NAMES: dict[Language, str] = {"en": "English", "zh": "Chinese"}


class TrialScorer:
    def __init__(self, model: ConfiguredModel | None, settings: Settings) -> None:
        self._model, self._settings = model, settings
        self.model_name = model.name if model else ""
        self.model_hash = digest(model.identity, _instructions()) if model else ""

    def score(self, trial: Trial, case: Case | None, stored: TrialScores | None) -> TrialScores:
        """`stored` itself, if it still holds. Raises ReplayerError if the model gives no usable reply."""
        settings, cause = self._settings, case.root_cause if case else ""
        learn([cause])
        source = Source(prepared(trial.stored_transcript, settings), trial=trial)
        transcript = conversation_of(source, settings).transcript
        cause, sources = mask(cause), [mask(tool) for tool in sources_of(case)] if case else []
        first, facts = transcript.first_round(), facts_of(transcript, settings)
        language = settings.language_for(transcript.prompt)
        case_hash = digest(trial.rubric_hash, cause, sources)
        inputs_hash = digest(case_hash, transcript.messages, language)
        if stored and stored.inputs_hash == inputs_hash:
            return stored
        reply = self._ask(first, cause, asked_of_model(first, sources, has_cause=bool(cause)), language)
        return TrialScores(
            case=trial.case,
            trial=trial.number,
            planned=trial.purpose == "planned",
            model=self.model_name,
            model_hash=self.model_hash,
            case_hash=case_hash,
            inputs_hash=inputs_hash,
            scores=scores(facts, first, reply, sources, language, has_cause=bool(cause), only_needed=True),
        )

    def _ask(self, first: Transcript, cause: str, names: list[str], language: Language) -> Shaped | None:
        """The model sees only the first round, so that nothing found after help can earn a score."""
        if self._model is None or not first.last_words:
            return None
        text, _ = material.render(first, self._settings.judge_max_chars)
        request = f"True root cause: {cause or 'not given'}\n"
        request += f"Write each reason in {_LANGUAGE_NAMES[language]}."
        shape = _shape(*map(field_of, names))
        return ask(self._model, shape, _instructions(), f"{text}\n{material.END}", material.defuse(request))


def sources_of(case: Case) -> list[str]:
    """The data sources that matter to the case: those that its `calls:` lines ask for."""
    checks = (check for box in case.checkboxes for check in box.checks)
    tools = (check.tool for check in checks if isinstance(check, Calls) and not check.never)
    return sorted({tool.lower(): tool for tool in tools}.values())


@cache
def _shape(*fields: str) -> type[Shaped]:
    """A critique with only these scores, since a model's time goes into what it writes."""
    parts: dict[str, Any] = {field: (Critique.model_fields[field].annotation, ...) for field in fields}
    return create_model("Scores", __base__=Shaped, **parts)


@cache
def _instructions() -> str:
    """The scale is the critique's own section, so that a trial and a postmortem are scored alike."""
    sections = re.split(r"(?m)^(?=## )", packaged_text("postmortem/prompts/critique.md"))
    (scale,) = (section.strip() for section in sections if section.startswith("## Scores"))
    return packaged_text("postmortem/prompts/scores.md").replace("{scale}", scale)
