"""Carrying out a comment's commands in the clone. Nothing of theirs is committed here."""

from collections.abc import Collection, Sequence
from contextlib import suppress
from pathlib import Path

from pytest_replayer.base import markdown
from pytest_replayer.base.errors import ReplayerError, ServiceError, place
from pytest_replayer.base.language import Phrases
from pytest_replayer.base.markdown import SafeMarkdown
from pytest_replayer.base.masking import conversation, learn
from pytest_replayer.base.programs import run_program
from pytest_replayer.evolver.bot.commands import Command, DeclinedError
from pytest_replayer.evolver.bot.mention import Mention
from pytest_replayer.evolver.bot.record import MentionRecord
from pytest_replayer.evolver.bot.thread import Diagnosis, Thread
from pytest_replayer.evolver.branch import Branch
from pytest_replayer.evolver.job_result import JobResult
from pytest_replayer.evolver.progress import ReportProgress, save_progress
from pytest_replayer.evolver.publish import learn_statuses
from pytest_replayer.evolver.report_steps import handle_report, read_conversation_of
from pytest_replayer.evolver.texts import render
from pytest_replayer.github.git import GIT_SECONDS
from pytest_replayer.github.model import Marker
from pytest_replayer.github.repository import PUBLISH_SETTING
from pytest_replayer.postmortem.approve_draft import approve
from pytest_replayer.postmortem.create_or_revise import revise_postmortem
from pytest_replayer.postmortem.scores import mean, score_name
from pytest_replayer.postmortem.stored import Postmortem, load_postmortem

# A cause comes first, since it rewrites the draft and the issues that the others are about.
_ORDER = ("cause", "merge", "severity", "approve", "explain", "help")


class Actions:
    """`record` grows with each command. After DeclinedError the caller discards the clone's changes."""

    def __init__(
        self, branch: Branch, thread: Thread, mention: Mention, earlier: Collection[MentionRecord]
    ) -> None:
        self._branch, self._repository = branch, branch.repository
        self._thread, self._mention, self._earlier = thread, mention, earlier
        self.record = MentionRecord(comment=mention.comment, author=mention.author)
        self.changes: list[str] = []  # for the commit's message and the log

    def carry_out(self, commands: Sequence[Command], result: JobResult) -> None:
        for command in commands:
            self._check(command)
        for command in commands:
            if command.action == "cause":
                self._catch_up(self._thread.diagnosis(command.case), result)
        named = [self._thread.diagnosis(command.case) for command in commands if command.case]
        self.record.language = self._thread.language(self._mention.words, *named)
        for command in sorted(commands, key=lambda command: _ORDER.index(command.action)):
            match command.action:
                case "cause":
                    self._correct(self._thread.diagnosis(command.case), command.cause)
                case "merge":
                    self._merge(command)
                case "severity":
                    self._set_severity(command)
                case "approve":
                    self._approve(self._thread.diagnosis(command.case))
                case "explain":
                    self._explain(self._thread.diagnosis(command.case))
                case "help":
                    self._show("commands")

    def _check(self, command: Command) -> None:
        """All that can be declined before a postmortem is paid for and pushed."""
        if command.action in ("merge", "severity"):
            issue = self._thread.issue(command.issue)
            if command.action == "merge":
                self._thread.issue(command.keep)
            elif any(issue.id in record.severities for record in self._later()):
                raise DeclinedError("bot_superseded", subject=issue.id)
        elif command.action != "help":
            if command.action != "explain" and not self._repository.takes_conversations:
                raise DeclinedError("bot_public", setting=SafeMarkdown(PUBLISH_SETTING))
            diagnosis = self._thread.diagnosis(command.case)
            if command.action == "cause":
                self._check_cause(diagnosis)
            elif not diagnosis.case:
                raise DeclinedError("bot_no_case_yet", report=diagnosis.report)
            elif diagnosis.case not in self._branch.project.suite.ids():
                raise DeclinedError("bot_unknown_case", case=diagnosis.case)

    def _check_cause(self, diagnosis: Diagnosis) -> None:
        if not diagnosis.case:
            report = self._thread.report_of(diagnosis.report)
            if not (report and report.workspace):
                raise DeclinedError("bot_no_workspace", report=diagnosis.report)
            return
        self._postmortem(diagnosis.case)
        if any(diagnosis.case in record.causes for record in self._later()):
            raise DeclinedError("bot_superseded", subject=diagnosis.case)
        case = self._branch.project.suite.load(diagnosis.case)
        if not case.draft and not case.problems:
            raise DeclinedError("bot_approved_stays", case=diagnosis.case)

    def _catch_up(self, diagnosis: Diagnosis, result: JobResult) -> None:
        """Do what the daily run has yet to do for the report. That is pushed by itself."""
        if (report := self._thread.report_of(diagnosis.report)) is None:
            return
        with conversation(report.secrets):
            self._learn_secrets()
        learn_statuses(self._branch, result)
        handle_report(self._branch, report, result, read_conversation=True)
        self._branch.push()
        if not self._branch.progress_of(report.number).case:
            raise ReplayerError(f"#{report.number} has no postmortem, so there is no cause to correct.")

    def _correct(self, diagnosis: Diagnosis, cause: str) -> None:
        branch, report, source = self._branch, self._thread.report_of(diagnosis.report), None
        branch.reserve_ids()
        with conversation(report.secrets if report else None):
            self._learn_secrets()
            with suppress(ReplayerError):  # workspaces expire, and the postmortem has kept an abridged copy
                source = read_conversation_of(branch, report) if report else None
            postmortem = revise_postmortem(
                branch.project,
                diagnosis.case,
                cause,
                source=source,
                reserved_issue_ids=branch.reserved_issue_ids,
            )
        progress = branch.progress_of(diagnosis.report)
        progress.note_warnings(postmortem)
        if postmortem.written:
            self.record.causes.append(diagnosis.case)
            self.record.newest_comment = self._newest_comment(diagnosis)
            self.record.reworded |= {
                each.issue.id: diagnosis.case
                for each in postmortem.issues
                if each.action == "revised" and each.issue.github_issue
            }
            self._note_change(progress, f"the cause of {diagnosis.case} is corrected")
        self.record.issues += [issue.id for issue in self._thread.issues_of(diagnosis)]
        case = branch.project.suite.load(diagnosis.case)
        self._show("corrected", case=case, postmortem=postmortem, warnings=progress.warnings)

    def _merge(self, command: Command) -> None:
        duplicate, keep = self._thread.issue(command.issue), self._thread.issue(command.keep)
        if duplicate.id == keep.id:
            self._say("bot_one_already", keep=keep.id)
        else:
            self._branch.project.issues.merge(keep.id, duplicate.id)
            self.changes.append(f"{duplicate.id} is merged into {keep.id}")
            self._say("bot_merged", duplicate=duplicate.id, keep=keep.id)
        self.record.issues.append(keep.id)

    def _set_severity(self, command: Command) -> None:
        issue = self._thread.issue(command.issue)
        if issue.severity == command.severity:
            self._say("bot_severity_already", issue=issue.id, severity=command.severity)
            return
        self._branch.project.issues.update(issue.id, severity=command.severity)
        self.record.severities.append(issue.id)
        self.changes.append(f"{issue.id} is {command.severity}")
        self._say("bot_severity_set", issue=issue.id, severity=command.severity, before=issue.severity or "–")

    def _approve(self, diagnosis: Diagnosis) -> None:
        branch, case_id, author = self._branch, diagnosis.case, self._mention.author
        name = SafeMarkdown(markdown.code(case_id))
        if case_id in self.record.causes:
            self._say("bot_read_it_first", case=name)
            return
        case = branch.project.suite.load(case_id)
        if case.draft and (self._is_unseen(diagnosis) or self._was_edited_since(case.path)):
            raise DeclinedError("bot_changed_since", case=name)
        if case.draft and case.gaps and not case.problems:
            raise DeclinedError("bot_incomplete" if case.root_cause else "bot_needs_cause", case=name)
        branch.reserve_ids()
        try:
            _, was_draft = approve(
                branch.project, case_id, author, reserved_issue_ids=branch.reserved_issue_ids
            )
        except ServiceError:
            raise
        except ReplayerError as refusal:
            reason = str(refusal).replace(f"{place(branch.clone.folder)}/", "").replace("`", '"')
            raise DeclinedError("bot_not_approved", reason=reason) from None
        if not was_draft:
            self._say("bot_approved_already", case=name)
            return
        self._note_change(branch.progress_of(diagnosis.report), f"{case_id} is approved by {author}")
        self.record.issues += [issue.id for issue in self._thread.issues_of(diagnosis)]
        self._say("bot_approved", case=name, author=author)

    def _explain(self, diagnosis: Diagnosis) -> None:
        scores = self._postmortem(diagnosis.case).analysis.scores
        self._show(
            "explained",
            case=diagnosis.case,
            mean=mean(scores),
            scores=[(score_name(score, self.record.language), score) for score in scores],
            quotes=self._repository.takes_conversations,
        )

    def _is_unseen(self, diagnosis: Diagnosis) -> bool:
        """Whether the comment was typed before the draft was announced, or before its latest revision."""
        revisions = [record.newest_comment for record in self._earlier if diagnosis.case in record.causes]
        told = self._repository.find_comment(diagnosis.report, Marker("report")) if diagnosis.report else None
        return self._mention.comment <= max([told.id if told else 0, *revisions])

    def _was_edited_since(self, path: Path) -> bool:
        """Whether a person or a job committed to that file while the comment waited in the queue."""
        folder = self._branch.clone.folder
        log = ["git", "--git-dir=.git", "log", "-1", "--format=%ct", "--", str(path.relative_to(folder))]
        status, seconds, error = run_program("`git log`", log, cwd=folder, timeout=GIT_SECONDS)
        if status:
            raise ServiceError(f"`git log` failed: {error}")
        return self._mention.received is not None and int(seconds or 0) > self._mention.received

    def _newest_comment(self, diagnosis: Diagnosis) -> int:
        """Among the threads in which people review that case."""
        filed = self._repository.filed
        threads = {self._mention.issue, diagnosis.report, self._thread.open_pull}
        threads.update(
            filed[issue.id].number for issue in self._thread.issues_of(diagnosis) if issue.id in filed
        )
        comments = (comment for number in threads if number for comment in self._repository.comments(number))
        return max(self._mention.comment, self.record.newest_comment, *(comment.id for comment in comments))

    def _later(self) -> list[MentionRecord]:
        """Those of later comments. One that is delivered after them must not undo their work."""
        return [record for record in self._earlier if record.comment > self._mention.comment]

    def _learn_secrets(self) -> None:
        """The queue held the comment masked, and its secrets may stand bare in the conversation."""
        comments = self._repository.comments(self._mention.issue)
        learn(comment.body for comment in comments if comment.id == self._mention.comment)

    def _postmortem(self, case: str) -> Postmortem:
        if (found := load_postmortem(self._branch.project.settings.cases_dir / case)) is None:
            raise DeclinedError("bot_no_postmortem", case=case)
        return found

    def _note_change(self, progress: ReportProgress, change: str) -> None:
        """The report's record changes too, which puts its case into the pull request's text."""
        self.changes.append(change)
        if progress.report and progress.report not in self.record.reports:
            progress.corrections.append(self._mention.comment)
            save_progress(self._branch.project.settings.issues_dir, progress)
            self.record.reports.append(progress.report)

    def _say(self, phrase: str, **values: object) -> None:
        self.record.said.append(Phrases("evolver", self.record.language).markdown(phrase, **values))

    def _show(self, template: str, **values: object) -> None:
        bot = self._branch.settings.github.bot_name
        self.record.said.append(render(template, self.record.language, bot=bot, **values))
