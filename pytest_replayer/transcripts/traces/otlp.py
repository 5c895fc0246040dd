"""A conversation from the spans of a trace."""

from collections import defaultdict
from collections.abc import Iterable

from pytest_replayer.transcripts.builder import Builder
from pytest_replayer.transcripts.traces.span_gaps import CONTENT_SETTING, SpanGaps
from pytest_replayer.transcripts.traces.span_messages import Leftovers
from pytest_replayer.transcripts.traces.span_thread import SpanThread
from pytest_replayer.transcripts.traces.span_tree import SpanTree
from pytest_replayer.transcripts.traces.spans import Span, spans_of
from pytest_replayer.transcripts.values import JsonObject

_NO_CONTENT = (
    "the trace has no message content: its spans hold no GenAI, OpenInference or AI SDK messages. Recording "
    f"them is opt-in (see {CONTENT_SETTING}). Turn it on and export again"
)
_UNKNOWN_CONTENT = (
    "the trace has no messages in a form that is read here. They may be in {}. Export it with GenAI's "
    "`gen_ai.input.messages` or with OpenInference, or name your own reader in `readers`"
)


def recognises(document: JsonObject) -> bool:
    return "resourceSpans" in document or isinstance(document.get("batches"), list)


def read(builder: Builder, documents: Iterable[JsonObject]) -> None:
    left = Leftovers()
    tree = SpanTree([span for document in documents for span in spans_of(document, left)])
    own = [span for span in tree.requests if tree.tool_above[span] is None]
    if len(ids := {span.conversation for span in own} - {""}) > 1:
        raise ValueError(f"the file holds {len(ids)} conversations. Export the spans of one")
    for leftovers in (left, *(span.left for span in tree.spans)):
        builder.labels |= leftovers.labels
    gaps = SpanGaps(tree)
    _add_spans(builder, tree, own, gaps, left)
    builder.usage += tree.usage
    if not any(message.text and not message.gap for message in builder.messages):
        names = dict.fromkeys(f"`{name[:100]}`" for span in tree.spans for _, name in gaps.unknown_in(span))
        raise ValueError(_UNKNOWN_CONTENT.format(", ".join(list(names)[:5])) if names else _NO_CONTENT)
    if own and (run := tree.agent_run(own[-1])):
        builder.account_ending({"error": run.error})


def _add_spans(builder: Builder, tree: SpanTree, own: list[Span], gaps: SpanGaps, left: Leftovers) -> None:
    failures = {failure for span in tree.spans for failure in span.left.failures}
    threads: dict[Span | None, SpanThread] = defaultdict(lambda: SpanThread(builder, failures))
    requests, answered = set(tree.requests), {tree.question[span] for span in own if span.outputs}
    around_requests = {outer for span in own for outer in (span, *tree.above(span))}
    # A turn's first spans start before the request that shows its question, so their gaps wait for that.
    waiting: list[Span] = []

    def mark_waiting() -> None:
        builder.subagent = False
        for what, name in left.unknown:
            builder.unread(what, name)
        left.unknown.clear()
        for span in waiting:
            gaps.mark(builder, span)
        waiting.clear()

    for span in tree.spans:
        thread = threads[tree.tool_above[span]]
        builder.subagent = tree.tool_above[span] is not None
        if tree.question[span] is span and not builder.subagent:
            thread.ask(span, own[0].inputs if own else [])
        if span.run and span not in tree.twins:
            thread.add_run(span, span.run, tree.agent_run(span))
        elif span in requests:
            thread.add_request(span, tree.question[span], tree.agent_run(span))
            if not builder.subagent and (span.outputs or span.kind == "model"):
                builder.account_ending({"finish_reason": span.ending, "error": span.error})
        if gaps.has_any(span):
            waiting.append(span)
            if builder.messages and span not in around_requests:
                gaps.mark(builder, span)
        if span in requests and span in around_requests:
            mark_waiting()
        if (root := tree.closes.get(span)) and root not in answered and tree.tool_above[root] is None:
            builder.subagent = False
            builder.assistant(root.replied)
    threads[None].close()
    mark_waiting()
