"""A postmortem's conversation: asking the agent for one, and reading it."""

from collections.abc import Callable
from dataclasses import replace

from pytest_replayer.base.errors import ReplayerError, place
from pytest_replayer.base.files import digest
from pytest_replayer.base.text import fold
from pytest_replayer.base.validation import write_record
from pytest_replayer.postmortem.find_cause import suggested_cause
from pytest_replayer.postmortem.phrasings import phrased
from pytest_replayer.postmortem.root_cause import Remark
from pytest_replayer.postmortem.stored import find_postmortem
from pytest_replayer.reports.trial_words import require_whole
from pytest_replayer.results.records import AgentInfo, Trial
from pytest_replayer.run.follow_ups import MAX_FOLLOW_UPS, templates
from pytest_replayer.run.project import Project
from pytest_replayer.run.sources import Source, ask_once, read_source
from pytest_replayer.settings import Settings
from pytest_replayer.transcripts.model import Message, Transcript

MAX_QUESTION_CHARS = 400  # anything longer is an answer, whatever it ends with


def conversation_for_prompt(
    project: Project, prompt: str, case_id: str, *, adds_cause: bool, tell: Callable[[str], None]
) -> Source:
    """For `--prompt`: ask the agent, unless its last answer still waits for its postmortem or for the cause.

    An answer is slow to get and may never come again, so it is saved before anything else can fail.
    """
    # A bad judge setting or a damaged registry stops us before the agent's time is spent.
    _ = project.model, project.issues.entries()
    path = project.results.folder / "asked" / f"{case_id}-{digest(prompt, project.settings.agent)}.json"
    if path.is_file():
        saved = read_source(project, str(path))
        answered = conversation_of(saved, project.settings)
        earlier = find_postmortem(project.settings.cases_dir, case_id, answered)[1]
        cause = earlier.analysis.cause if earlier else None
        if earlier is None or not earlier.finished or (adds_cause and (not cause or cause.suggested)):
            tell(f"Using the agent's answer in {place(path)}. To ask again, delete that file.")
            return saved
    source = ask_once(project, prompt, "Postmortem")
    agent = AgentInfo(name=project.agent.name)
    trial = Trial(case="", agent=agent, conversation=source.workspace, transcript=source.transcript)
    write_record(path, trial)
    tell(f"Saved the agent's answer in {place(path)}.")
    if source.closing_fault:
        tell(f"The answer is whole, but {source.closing_fault}")
    return source


def conversation_of(source: Source, settings: Settings) -> Source:
    """The source with one prompt, and with our follow-ups told from people's messages."""
    if source.trial and source.trial.error:
        raise ReplayerError(
            f"this trial is an error, which says nothing about the agent: {source.trial.error} Run it again."
        )
    require_whole(source.trial)
    return replace(source, real=_with_opening_joined(_with_follow_ups_marked(source.real, settings)))


def _with_opening_joined(transcript: Transcript) -> Transcript:
    """All that a person said before the agent set to work, as one prompt.

    "Which cluster?" is no diagnosis. Taken for the first answer, it would make a fault of every later call.
    """
    asked: list[str] = []
    questions: list[str] = []  # the agent's, since the person last spoke
    start = end = 0
    for index, message in enumerate(transcript.messages):
        if message.calls or message.follow_up:
            break
        if message.is_agent and message.text.strip():
            if not _asks_for_details(message.text):
                break
            questions.append(message.text)
        elif message.is_user:
            if questions and suggested_cause([Remark(message.text, "", "")], ""):
                break
            if not asked:
                start = index
            end, questions = index + 1, []
            asked.append(message.text)
    if len(asked) < 2:
        return transcript
    prompt = Message("user", "\n\n".join(text for text in asked if not phrased("courtesy", text)) or asked[0])
    return replace(transcript, messages=[*transcript.messages[:start], prompt, *transcript.messages[end:]])


def _asks_for_details(text: str) -> bool:
    return len(text) <= MAX_QUESTION_CHARS and phrased("clarifies", text) and not phrased("diagnoses", text)


def _with_follow_ups_marked(transcript: Transcript, settings: Settings) -> Transcript:
    """A workspace does not record who wrote a message, so our follow-ups are known by their templates."""
    frames = [
        (number, [fold(part) for part in text.split("{hints}") if part.strip()])
        for language in ("en", "zh")
        for number, text in enumerate(templates(settings, language)[:MAX_FOLLOW_UPS], 1)
    ]

    def marked(message: Message) -> Message:
        text = fold(message.text)
        ours = (number for number, parts in frames if parts and all(part in text for part in parts))
        return replace(message, follow_up=next(ours, 0))

    said = set(map(id, transcript.interventions))
    return replace(transcript, messages=[marked(m) if id(m) in said else m for m in transcript.messages])
