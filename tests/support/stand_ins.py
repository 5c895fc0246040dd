"""Scripted agents and models. They test plumbing, not judgement."""

import itertools
import json
import re

from tests.support.servers import Reply

SHORT_GRACE_SECONDS = 0.05  # a `ScriptedAgent` never lags, so nothing need wait for it
# For a conftest.py, since a test's patches do not reach xdist's workers.
SHORT_GRACE_IN_WORKERS = f"""
import os
if "PYTEST_XDIST_WORKER" in os.environ:
    from pytest_replayer.agents import workspace
    workspace.GRACE_SECONDS = {SHORT_GRACE_SECONDS}
"""


def call(name, arguments=None, result="ok"):
    """A tool call for `ScriptedAgent`."""
    return {"name": name, "arguments": arguments or {}, "result": result}


class ScriptedAgent:
    """The default workspace API. `script(said)` gets a conversation's user messages so far.

    It gives the answer, a list of `call(...)`s and texts, or a `Reply` that refuses the message.
    """

    def __init__(self, script):
        self.script = script
        self.workspaces = {}
        self._ids = itertools.count(1)

    @property
    def conversations(self):
        """Per workspace, what the agent was told."""
        return [
            [m["content"] for m in messages if m["role"] == "user"] for messages in self.workspaces.values()
        ]

    def __call__(self, request):
        parts = request.path.partition("?")[0].strip("/").split("/")
        if parts == ["api", "workspaces"]:
            self.workspaces[name := f"ws-{next(self._ids)}"] = []
            return {"id": name}
        if len(parts) != 4 or (messages := self.workspaces.get(parts[2])) is None:
            return Reply({"error": "no such workspace"}, 404)
        if request.method == "DELETE":
            messages.clear()
        elif request.method == "POST":
            asked = {"role": "user", "content": request.json["content"]}
            turn = self.script([m["content"] for m in [*messages, asked] if m["role"] == "user"])
            if isinstance(turn, Reply):
                return turn
            messages += [asked, *chat_messages(turn)]
            return Reply({}, 202)
        return {"status": "idle", "messages": messages}


def chat_messages(turn):
    """A text, or a list of `call(...)`s and texts, as OpenAI chat messages."""
    for number, step in enumerate([turn] if isinstance(turn, str) else turn):
        if isinstance(step, str):
            yield {"role": "assistant", "content": step}
            continue
        function = {"name": step["name"], "arguments": json.dumps(step["arguments"])}
        made = {"id": f"call_{number}", "type": "function", "function": function}
        yield {"role": "assistant", "content": None, "tool_calls": [made]}
        yield {"role": "tool", "tool_call_id": f"call_{number}", "content": step["result"]}


def completion(content, finish_reason="stop", **message):
    """A Chat Completions response."""
    message = {"role": "assistant", "content": content, **message}
    return {"choices": [{"index": 0, "message": message, "finish_reason": finish_reason}]}


class ScriptedModel:
    """A Chat Completions endpoint. `script(request's text)` gives JSON data, text or a `Reply`."""

    def __init__(self, script):
        self.script = script
        self.asked = []

    def __call__(self, request):
        contents = (message["content"] for message in request.json["messages"])
        text = "\n".join(c if isinstance(c, str) else "\n".join(part["text"] for part in c) for c in contents)
        self.asked.append(text)
        reply = self.script(text)
        return (
            reply
            if isinstance(reply, Reply)
            else completion(reply if isinstance(reply, str) else json.dumps(reply))
        )


def verdict(word, quote="", reason="scripted", hint=""):
    """The reply of a judge that quotes, and speaks of the checkbox itself."""
    return {"quote": quote, "reason": reason, "verdict": word, "hint": hint}


def citing(word, words="", reason="scripted", hint=""):
    """A script that says `word`, and cites the first numbered line of the request that holds `words`."""

    def reply(text):
        numbered = re.findall(r"(?m)^(?:<tool_call[^>]*>)?L(\d+): (.*)", text)
        label = next((f"L{number}" for number, line in numbered if words and words in line), "")
        return {"line": label, "reason": reason, "verdict": word, "hint": hint}

    return reply
