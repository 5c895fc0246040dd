"""`replayer postmortem --prompt`: asking the agent for the conversation."""

from collections.abc import Callable

from pytest_replayer.base.errors import place
from pytest_replayer.base.files import digest
from pytest_replayer.base.validation import write_record
from pytest_replayer.postmortem.conversation import conversation_of
from pytest_replayer.postmortem.stored import find_postmortem
from pytest_replayer.results.records import AgentInfo, Trial
from pytest_replayer.run.project import Project
from pytest_replayer.run.sources import Source, ask_once, read_source


def conversation_for_prompt(
    project: Project, prompt: str, case_id: str, *, adds_cause: bool, tell: Callable[[str], None]
) -> Source:
    """Ask the agent, unless its last answer still waits for its postmortem or for the cause.

    An answer is slow to get and may never come again, so it is saved before anything else can fail.
    """
    # A bad judge setting or a damaged registry stops us before the agent's time is spent.
    _ = project.model, project.issues.entries()
    path = project.results.folder / "asked" / f"{case_id}-{digest(prompt, project.settings.agent)}.json"
    if path.is_file():
        saved = read_source(project, str(path))
        transcript = conversation_of(saved, project.settings)
        earlier = find_postmortem(project.settings.cases_dir, case_id, transcript, saved.workspace)[1]
        if earlier is None or not earlier.finished or (adds_cause and not earlier.analysis.cause):
            tell(f"Using the agent's answer in {place(path)}. To ask again, delete that file.")
            return saved
    source = ask_once(project, prompt, "Postmortem")
    agent = AgentInfo(name=project.agent.name)
    write_record(
        path, Trial(case="", agent=agent, conversation=source.workspace, transcript=source.transcript)
    )
    tell(f"Saved the agent's answer in {place(path)}.")
    if source.closing_fault:
        tell(f"The answer is whole, but {source.closing_fault}")
    return source
