"""From a mention to its one reply.

A comment's changes are one commit, which also holds what the reply will say. That is pushed first, and the
reply is written last. So after a kill, the next try finds either nothing or all, and does the rest.
"""

import math
from dataclasses import asdict, replace
from pathlib import Path

from pytest_replayer.base import markdown
from pytest_replayer.base.errors import ServiceError, SettingsError
from pytest_replayer.base.language import Language, Phrases
from pytest_replayer.base.markdown import SafeMarkdown
from pytest_replayer.base.text import one_line
from pytest_replayer.evolver.bot.actions import Actions
from pytest_replayer.evolver.bot.commands import Command, DeclinedError, read_commands
from pytest_replayer.evolver.bot.free_text import map_free_text
from pytest_replayer.evolver.bot.mention import Mention
from pytest_replayer.evolver.bot.record import MentionRecord, load_records, save_record
from pytest_replayer.evolver.bot.thread import Thread
from pytest_replayer.evolver.branch import Branch, open_branch
from pytest_replayer.evolver.filing import issue_body
from pytest_replayer.evolver.job_result import JobProblem, JobResult
from pytest_replayer.evolver.publish import publish, publish_snapshots
from pytest_replayer.evolver.texts import render
from pytest_replayer.github.model import Marker
from pytest_replayer.github.repository import Repository
from pytest_replayer.settings import Settings


def answer_mention(
    settings: Settings,
    repository: Repository,
    mention: Mention,
    scratch: Path | None = None,
    deadline: float = math.inf,
) -> JobResult:
    """Do what the comment asks, and reply. If a problem keeps it from replying, the caller says so."""
    result = JobResult(repository.dry_run, writes=repository.writes)
    if not repository.can_write(mention.author):  # it may have been withdrawn while the job waited
        result.notes.append(f"{mention.author} has no write permission, so the comment does not count.")
        return result
    if mention.is_answered(repository):
        return result
    item = repository.issue(mention.issue)
    with open_branch(settings, repository, scratch, result) as branch:
        thread = Thread(branch, item)
        try:
            record, is_due = _record_of(branch, thread, mention, result)
        except DeclinedError as declined:
            branch.clone.discard()
            language = thread.language(mention.words)
            reason = Phrases("evolver", language).markdown(declined.phrase, **declined.values)
            text = render("declined", language, reason=reason, bot=settings.github.bot_name)
            repository.keep_comment(mention.issue, mention.marker("done"), text)
            result.done.append(f"#{mention.issue}: nothing was changed, and the reply says why.")
            return result
        if is_due:
            reports = map(thread.report_of, record.reports)
            publish(branch, [report for report in reports if report], result)
            _tell_reworded_issues(branch, record)
        _reply(branch, mention, record, result)
        for number in record.reports:
            publish_snapshots(branch, result, deadline, only=number)
    return result


def _record_of(
    branch: Branch, thread: Thread, mention: Mention, result: JobResult
) -> tuple[MentionRecord, bool]:
    """What the comment did, now or before a kill, and whether GitHub may have yet to hear of it."""
    issues_dir = branch.project.settings.issues_dir
    records = load_records(issues_dir)
    if mention.comment in records:
        return records[mention.comment], True
    if not thread.is_ours:
        raise DeclinedError("bot_not_our_thread")
    typed = read_commands(mention.text or "help", thread.case_names, mention.aside)
    commands = typed or [_read_by_model(branch, thread, mention, result)]
    actions = Actions(branch, thread, mention, records.values())
    actions.carry_out(commands, result)
    record = actions.record
    if not typed:
        # The cause follows as the case has it, masked of its conversation's secrets.
        command = _as_typed(replace(commands[0], cause="…"), record.language)
        record.said.insert(0, Phrases("evolver", record.language).markdown("bot_read_as", command=command))
    if not actions.changes:
        # A job that failed after its push asks for the comment again, which then finds its work done.
        return record, branch.is_ahead and any(each.action not in ("explain", "help") for each in commands)
    save_record(issues_dir, record)
    changes = "; ".join(actions.changes)
    if not branch.commit(f"Follow {mention.author}'s comment on #{mention.issue}\n\n{changes}"):
        raise SettingsError("git keeps none of the changes. Take the cases and issues out of .gitignore.")
    branch.push()
    result.done.append(f"#{mention.issue}: {changes}")
    return record, True


def _read_by_model(branch: Branch, thread: Thread, mention: Mention, result: JobResult) -> Command:
    if (model := branch.project.model) is None:
        raise DeclinedError("bot_no_command")
    try:
        command, may_act = map_free_text(model, mention.words, thread)
    except ServiceError as error:
        result.problems.append(JobProblem(str(error), f"the model, reading the comment on #{mention.issue}"))
        raise DeclinedError("bot_model_failed") from None
    if command is None:
        raise DeclinedError("bot_no_command")
    if not may_act:
        bot = f"@{branch.settings.github.bot_name} "
        typed = _as_typed(command, thread.language(mention.words), bot)
        raise DeclinedError(
            "bot_type_approve" if command.action == "approve" else "bot_type_it", command=typed
        )
    return command


def _as_typed(command: Command, language: Language, address: str = "") -> SafeMarkdown:
    values = asdict(command) | {"severity": command.severity[:2]}
    typed = Phrases("evolver", language)(f"bot_typed_{command.action}", **values)
    return SafeMarkdown(markdown.code(one_line(address + typed)))


def _tell_reworded_issues(branch: Branch, record: MentionRecord) -> None:
    """Post what is new in each issue as a comment, since people may have edited its text on GitHub."""
    project, repository = branch.project, branch.repository
    for issue in project.issues.issues():
        if issue.id in record.reworded and (filed := repository.filed.get(issue.id)):
            text = render(
                "revised",
                record.language,
                issue=issue,
                cause=project.suite.load(record.reworded[issue.id]).root_cause,
                is_retitled=issue.title not in filed.title,
                body=issue_body(project, repository, issue),
            )
            repository.keep_comment(filed.number, Marker("revision"), text)


def _reply(branch: Branch, mention: Mention, record: MentionRecord, result: JobResult) -> None:
    repository = branch.repository
    text = render(
        "answered",
        record.language,
        said=record.said,
        issues=branch.project.issues.get_known(record.issues),
        quotes=repository.takes_conversations,
        pull_request=result.pull_request,
    )
    url = repository.keep_comment(mention.issue, mention.marker("done"), text).html_url
    if not repository.dry_run:
        result.done.append(f"#{mention.issue} is answered at {url}")
