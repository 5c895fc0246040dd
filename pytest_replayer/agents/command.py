"""An agent that is a program, any command line or Claude Code, with the folder and environment it gets."""

import os
import shutil
import uuid
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from pytest_replayer.agents import turns
from pytest_replayer.agents.base import TOKEN_VARIABLE, ConversationAdapter
from pytest_replayer.agents.claude_setup import ClaudeSetup
from pytest_replayer.agents.peeking import PeekingWatch, SuiteAnswers
from pytest_replayer.base.cleanup import TemporaryFolder
from pytest_replayer.base.errors import RecurringError, ServiceError, SettingsError, place
from pytest_replayer.base.masking import SECRET_VARIABLES, excerpt, learn, mask, remember_setting
from pytest_replayer.base.paths import has_folder, split_command
from pytest_replayer.base.programs import run_program
from pytest_replayer.settings import ROOT_VARIABLE, Profile, Settings
from pytest_replayer.snapshots import NO_TOKEN
from pytest_replayer.snapshots.current import OpenTrial, own_trial, with_addresses
from pytest_replayer.transcripts.model import Message, Transcript
from pytest_replayer.transcripts.prepare import answer_in
from pytest_replayer.transcripts.readers import Readers, load_readers
from pytest_replayer.transcripts.reading import FailedRunError, read_text

_CLAUDE_FLAGS = ("-p", "--output-format", "stream-json", "--verbose")
_KEY_HINT = " If it needs a key from the environment, name that variable in the profile's `pass_env`."
_WITHHELD = (
    *(name for name in SECRET_VARIABLES if name != TOKEN_VARIABLE),
    *("CLAUDE_CODE_OAUTH_TOKEN", "GH_ENTERPRISE_TOKEN", "GITHUB_ENTERPRISE_TOKEN"),
    *("ACTIONS_RUNTIME_TOKEN", "ACTIONS_ID_TOKEN_REQUEST_TOKEN"),
    # These say which case is running, and where the suite is.
    *("PYTEST_CURRENT_TEST", "PWD", "OLDPWD", "GITHUB_WORKSPACE", ROOT_VARIABLE),
)
_SHELL_WORDS = {"|", "||", "&&", ";", "<", ">", ">>", "2>&1", "2>/dev/null"}

Moved = Callable[[Path], Path]  # where to take a file of the checkout from


class CommandAgent:
    def __init__(self, token: str, profile: Profile, settings: Settings, moved: Moved = Path) -> None:
        self._token = token
        self.profile, self.is_claude = profile, profile.kind == "claude-code"
        line = profile.command.strip()
        if self.is_claude and (not line or line.startswith("-")):
            line = f"claude {line}"
        self.answers = SuiteAnswers(settings)
        self.files = _AgentFiles(profile, settings.root, self.answers.paths, moved)
        self.command = self.files.command(line)
        self.environment = _environment(token, profile, settings)
        self.claude: ClaudeSetup | None = None
        if self.is_claude or Path(self.command[0]).stem == "claude":
            self.claude = ClaudeSetup(self.command, settings.root.absolute(), self.files.copies, moved)
            self.command += self.claude.options
            self.environment |= self.claude.environment
        self.settings, self.readers = settings, load_readers(settings)

    def start(self, title: str) -> "CommandConversation":
        return CommandConversation(self)

    def with_files_from(self, moved: Moved) -> "CommandAgent":
        """The same agent, with other files in place of the checkout's: also those that a variable names."""
        agent = CommandAgent(self._token, self.profile, self.settings, moved)
        for name, value in agent.environment.items():
            if name not in ("HOME", "TMPDIR") and str(self.settings.root.absolute()) in value:
                parts = value.split(os.pathsep)
                paths = (str(moved(Path(part))) if Path(part).is_absolute() else part for part in parts)
                agent.environment[name] = os.pathsep.join(paths)
        return agent


class CommandConversation(ConversationAdapter):
    """One folder, and one run of the program for each turn."""

    def __init__(self, agent: CommandAgent) -> None:
        self.id = str(uuid.uuid4())
        self._agent = agent
        self._history: list[str] = []
        self._last_reply: list[Message] = []
        self._totals = turns.RunningTotals()
        try:
            self._temporary = TemporaryFolder("agent-")
        except OSError as error:
            raise ServiceError(f"cannot make a folder for the agent: {error.strerror}.") from None
        self.folder = self._temporary.path
        self._watch = PeekingWatch(agent.answers, self.folder)
        try:
            agent.files.fill(self.folder)
            if agent.claude:
                agent.claude.fill(self.folder)
        except BaseException:
            self.close()
            raise

    def send(self, text: str) -> Transcript:
        agent, command, given = self._agent, with_addresses(self._agent.command), text
        if agent.is_claude:
            # Not --continue, which takes the latest conversation and so may take another trial's.
            command = [*command, *_CLAUDE_FLAGS, "--resume" if self._history else "--session-id", self.id]
        elif self._history:
            given = "\n\n".join([*self._history, f"User:\n{text}"])
        with self._totals.also_on_error():
            reply = self._reply(command, given, text)
            turn = turns.turn_in(reply, self._start(text, reply), agent.settings)
        turn, self._last_reply = self._totals.own_share(turn), reply.messages
        self._history += [f"User:\n{text}", f"Assistant:\n{answer_in(turn.messages, agent.settings)}"]
        return replace(turn, shows_calls=False) if agent.profile.shows_calls is False else turn

    def close(self) -> str:
        self._temporary.remove()
        return ""

    def _start(self, text: str, reply: Transcript) -> int:
        if self._agent.is_claude:
            return turns.NO_ECHO
        return turns.turn_start(text, reply.messages, self._last_reply)

    def _reply(self, command: list[str], given: str, text: str) -> Transcript:
        """All that the program printed. An error gets only the turn that answers `text`."""
        try:
            reply = self._run(command, given)
        except ServiceError as error:
            if isinstance(printed := error.turn, Transcript):
                self._watch.check(printed.calls)  # what it printed is stored, and a retry would hide this
                error.turn = turns.turn_after(self._start(text, printed), printed)
            raise
        self._watch.check(reply.calls)
        return reply

    def _run(self, command: list[str], text: str) -> Transcript:
        agent = self._agent
        env = agent.environment | {"PWD": str(self.folder), "REPLAYER_CONVERSATION": self.id}
        env |= _leading_to_sources(own_trial(), env, agent.profile)
        status, out, err = run_program(
            "the agent", command, text, cwd=self.folder, env=env, timeout=agent.profile.timeout, exact=True
        )
        out = out.removeprefix("\ufeff").replace("\r\n", "\n")

        def complaint() -> str:
            """The end of stderr, masked with what a turn that is lost has shown to be secret."""
            end = err[-20_000:]
            return learn([out, end]).text(end).strip()[-300:]

        try:
            reply = read_text(out, agent.readers)
        except FailedRunError as error:
            failure = _failure(status, f"{error}\n{complaint()}", recurs=error.recurs)
            raise turns.with_turn(failure, error.transcript) from None
        except ValueError as error:
            failure = _failure(status, f"{error}\n{complaint()}")
            raise turns.with_turn(failure, _without_last_line(out, agent.readers)) from None
        if status:
            raise turns.with_turn(_failure(status, complaint() or out.strip() or "it gave no reason"), reply)
        if not out.strip():
            raise ServiceError(f"the agent printed nothing on stdout. {excerpt(complaint())}".strip())
        if reply is None and agent.is_claude:
            raise RecurringError(f"the agent's output is not Claude Code's stream-json: {excerpt(out)}")
        return reply or turns.from_text(out.strip())


class _AgentFiles:
    """The files that a command agent is given. Checked once, so that a wrong profile stops the run early."""

    def __init__(self, profile: Profile, root: Path, answers: list[Path], moved: Moved) -> None:
        self._root, self._answers, self._moved = root.absolute(), answers, moved
        self.copies = [self._source(name) for name in profile.copies]
        self.given = [*self.copies]  # with what the command line names
        self._filled: Path | None = None

    def take_once(self, folder: Path) -> None:
        """Fills this folder, and all later ones from it, so that only the agent reads the originals again."""
        self.fill(folder)
        self._filled = folder

    def fill(self, folder: Path) -> None:
        try:
            if self._filled:
                shutil.copytree(self._filled, folder, dirs_exist_ok=True)
                return
            for source in self.copies:
                inside = source.is_relative_to(self._root)
                target = folder / (source.relative_to(self._root) if inside else source.name)
                target.parent.mkdir(parents=True, exist_ok=True)
                taken = self._moved(source)
                if taken.is_dir():
                    shutil.copytree(taken, target, ignore=self._left_out, dirs_exist_ok=True)
                elif taken == source or taken.exists():  # an earlier skill may lack the file
                    shutil.copy2(taken, target)
        except OSError as error:
            raise RecurringError(f"cannot copy the agent's files: {error.strerror or error}.") from None

    def command(self, line: str) -> list[str]:
        """The words of a command line, with the project's paths made to work from another folder."""
        try:
            words = split_command(line)
        except ValueError as error:
            raise SettingsError(f"cannot read the agent's command line: {error}.") from None
        if not words:
            raise SettingsError(
                "the agent has no command. Set `command` in its profile, or write command:LINE."
            )
        if operators := _SHELL_WORDS.intersection(words):
            raise SettingsError(
                f"the agent's command has `{min(operators)}`, but no shell runs it. Put the line in a script."
            )
        program = self._located(words[0]) if has_folder(words[0]) else words[0]
        if not (found := shutil.which(str(self._root / program) if has_folder(program) else program)):
            raise SettingsError(
                f"the agent's program `{mask(words[0])}` is not on PATH, or not executable. "
                f"A path such as ./agent starts at {self._root}."
            )
        return [
            program if has_folder(program) else str(self._moved(Path(found).absolute())),
            *map(self._argument, words[1:]),
        ]

    def _argument(self, word: str) -> str:
        option, sign, value = word.partition("=") if word.startswith("-") else ("", "", word)
        return option + sign + self._located(value)

    def _located(self, word: str) -> str:
        if word.startswith("~/"):
            word = str(Path(word).expanduser())
        path = self._root / word
        # A bare word such as `run` is a path only if it names a file. Unlike pathlib, os.path takes any text.
        if not (os.path.isfile(path) or (has_folder(word) and os.path.exists(path))):  # noqa: PTH110, PTH113
            return word
        self._refuse_answers(path, "the agent's command line")
        whole = Path(os.path.normpath(path))
        copied = any(whole.is_relative_to(c) and c.is_relative_to(self._root) for c in self.copies)
        if (copied or whole == self._root) and not Path(word).is_absolute():
            return word  # it is found in the agent's own folder
        self.given.append(whole)
        return str(self._moved(path))

    def _source(self, name: str) -> Path:
        path = Path(os.path.normpath(self._root / Path(name).expanduser()))
        if not path.exists():
            raise SettingsError(f"the profile's `copy` names {place(path)}, which does not exist.")
        self._refuse_answers(path, "the profile's `copy`")
        return path

    def _refuse_answers(self, path: Path, setting: str) -> None:
        if self._holds_answers(path):
            raise SettingsError(f"{setting} names {place(path)}, which holds the suite's answers. Remove it.")

    def _holds_answers(self, path: Path) -> bool:
        return any(map(path.resolve().is_relative_to, self._answers))

    def _left_out(self, folder: str, names: list[str]) -> list[str]:
        """The answers; git's history, which has them too; and links that lead nowhere or in a circle."""
        here = Path(folder)
        return [
            name
            for name in names
            if name == ".git"
            or not (path := here / name).exists()
            or self._holds_answers(path)
            or (path.is_symlink() and any(p.resolve().is_relative_to(path.resolve()) for p in path.parents))
        ]


def _environment(token: str, profile: Profile, settings: Settings) -> dict[str, str]:
    others = {other.token_env for other in settings.profiles.values()} - {profile.token_env}
    withheld = {*_WITHHELD, *others} - {*profile.pass_env}
    given = {name: value for name, value in os.environ.items() if name not in withheld}
    for name in profile.pass_env:
        remember_setting(name, given.get(name, ""))
    if token:
        given[TOKEN_VARIABLE] = token
    return given


def _leading_to_sources(trial: OpenTrial, env: dict[str, str], profile: Profile) -> dict[str, str]:
    if not trial.addresses:
        return {}
    own = {profile.token_env, *profile.pass_env} & env.keys()  # tokens that the agent needs for other work
    changes = {
        name: value for name, value in trial.environment.items() if name not in own or value != NO_TOKEN
    }
    changes["PATH"] = os.pathsep.join([*trial.program_folders, env.get("PATH", os.defpath)])
    if (direct := env.get("no_proxy") or env.get("NO_PROXY", "")) != "*":  # no proxy can reach our loopback
        changes["no_proxy"] = changes["NO_PROXY"] = f"{direct},127.0.0.1".lstrip(",")
    return changes


def _without_last_line(out: str, readers: Readers) -> Transcript | None:
    """What a program had printed before the line in which it broke off."""
    try:
        return read_text(out.rstrip().rpartition("\n")[0], readers)
    except FailedRunError as error:
        return error.transcript
    except ValueError:
        return None


def _failure(status: int, said: str, *, recurs: bool = False) -> ServiceError:
    if status < 0:
        how = f"was killed by signal {-status}"
    else:
        how = f"failed with exit status {status}" if status else "gave no usable answer"
    hint = _KEY_HINT if any(cue in said.lower() for cue in ("api key", "api_key", "/login")) else ""
    kind = RecurringError if recurs or hint else ServiceError
    return kind(f"the agent {how}: {excerpt(said)}{hint}")
