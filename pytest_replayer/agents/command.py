"""An agent that is a program: any command line, or Claude Code."""

import tempfile
import uuid
from dataclasses import replace
from pathlib import Path

from pytest_replayer.agents import turns
from pytest_replayer.agents.base import ConversationAdapter
from pytest_replayer.agents.command_folder import AgentFiles, environment
from pytest_replayer.agents.peeking import PeekingWatch, SuiteAnswers
from pytest_replayer.base.errors import ServiceError
from pytest_replayer.base.masking import excerpt, mask
from pytest_replayer.base.programs import run_program
from pytest_replayer.settings import Profile, Settings
from pytest_replayer.transcripts.model import Transcript, answer_of
from pytest_replayer.transcripts.readers import load_readers
from pytest_replayer.transcripts.reading import read_text

_CLAUDE_FLAGS = ("-p", "--output-format", "stream-json", "--verbose")
_KEY_HINT = " If it needs a key from the environment, name that variable in the profile's `pass_env`."


class CommandAgent:
    def __init__(self, profile: Profile, settings: Settings) -> None:
        self.profile, self.is_claude = profile, profile.kind == "claude-code"
        line = profile.command.strip()
        if self.is_claude and (not line or line.startswith("-")):
            line = f"claude {line}"
        self.files = AgentFiles(profile, settings)
        self.command = self.files.command(line)
        self.environment = environment(profile, settings)
        self.readers = load_readers(settings)
        self.answers = SuiteAnswers(settings)

    def start(self, title: str) -> "CommandConversation":
        return CommandConversation(self)


class CommandConversation(ConversationAdapter):
    """One folder, and one run of the program for each turn."""

    def __init__(self, agent: CommandAgent) -> None:
        self.id = str(uuid.uuid4())
        self._agent = agent
        self._history: list[str] = []
        try:
            self._temporary = tempfile.TemporaryDirectory(prefix="agent-", ignore_cleanup_errors=True)
        except OSError as error:
            raise ServiceError(f"cannot make a folder for the agent: {error.strerror}.") from None
        self._folder = Path(self._temporary.name).resolve()
        self._watch = PeekingWatch(agent.answers, self._folder)
        try:
            agent.files.fill(self._folder)
        except BaseException:
            self.close()
            raise

    def send(self, text: str) -> Transcript:
        agent, command, given = self._agent, self._agent.command, text
        if agent.is_claude:
            # Not --continue, which takes the latest conversation and so may take another trial's.
            command = [*command, *_CLAUDE_FLAGS, "--resume" if self._history else "--session-id", self.id]
        elif self._history:
            given = "\n\n".join([*self._history, f"User:\n{text}"])
        reply = self._run(command, given)
        self._watch.check(reply.calls)
        if agent.is_claude:  # it prints only this turn
            reply = replace(reply, messages=turns.after(-1, reply.messages))
        turn = turns.last_turn(text, reply)
        self._history += [f"User:\n{text}", f"Assistant:\n{answer_of(turn.messages)}"]
        return replace(turn, shows_calls=False) if agent.profile.shows_calls is False else turn

    def close(self) -> str:
        self._temporary.cleanup()
        return ""

    def _run(self, command: list[str], text: str) -> Transcript:
        agent = self._agent
        env = agent.environment | {"PWD": str(self._folder), "REPLAYER_CONVERSATION": self.id}
        status, out, err = run_program(
            "the agent", command, text, cwd=self._folder, env=env, timeout=agent.profile.timeout
        )
        out = out.removeprefix("\ufeff").replace("\r\n", "\n")
        err = mask(err[-20_000:]).strip()[-300:]
        try:
            reply = read_text(out, agent.readers)
        except ValueError as error:
            raise _failure(status, f"{error}\n{err}") from None
        if status:
            raise _failure(status, err or out.strip() or "it gave no reason")
        if not out.strip():
            raise ServiceError(f"the agent printed nothing on stdout. {excerpt(err)}".strip())
        if reply is None and agent.is_claude:
            raise ServiceError(f"the agent's output is not Claude Code's stream-json: {excerpt(out)}")
        return reply or turns.from_text(out.strip())


def _failure(status: int, said: str) -> ServiceError:
    if status < 0:
        how = f"was killed by signal {-status}"
    else:
        how = f"failed with exit status {status}" if status else "gave no usable answer"
    hint = _KEY_HINT if any(cue in said.lower() for cue in ("api key", "api_key", "/login")) else ""
    return ServiceError(f"the agent {how}: {excerpt(said)}{hint}")
