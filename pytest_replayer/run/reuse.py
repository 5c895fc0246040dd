"""`--replayer-workspace`: running a case in a workspace that already holds a conversation."""

from pytest_replayer.agents.base import ConversationAdapter
from pytest_replayer.agents.find_workspace import find_workspace
from pytest_replayer.base.validation import write_record
from pytest_replayer.results.records import Trial
from pytest_replayer.results.store import Run
from pytest_replayer.run.project import Project
from pytest_replayer.run.sources import read_workspace


def save_workspace(project: Project, id_or_url: str, run: Run, case_id: str) -> None:
    """Keep what the workspace holds, as a file that every command takes as a SOURCE."""
    source = read_workspace(project, id_or_url)
    saved = Trial(
        run=run.id, case=case_id, number=0, conversation=source.workspace, transcript=source.transcript
    )
    write_record(run.folder / case_id / "workspace-before.json", saved, replace=False)


class ReusingAgent:
    """Clears the workspace for its first conversation. Further trials get fresh ones."""

    def __init__(self, project: Project, id_or_url: str) -> None:
        self._agent, self._workspace = find_workspace(project.settings, id_or_url)

    def start(self, title: str) -> ConversationAdapter:
        workspace, self._workspace = self._workspace, ""
        if not workspace:
            return self._agent.start(title)
        self._agent.clear(workspace)
        return self._agent.attach(workspace)
