"""Time and peak memory to read and mask a large transcript in each main format.

    python benchmarks/transcripts.py [MEGABYTES [RESULT_BYTES]]

Each file is read in a process of its own, whose start-up is included. One emoji in the prompt makes Python
hold the file's text at four bytes a character, as it does for most real transcripts.
"""

import json
import sys
import tempfile
from pathlib import Path

from cost import within

MAX_SECONDS, MAX_MEGABYTES = 5, 500
PROMPT, ANSWER = "集群 7 is slow 🔥", "A restart."
LOG_LINE = '09:12:07 WARN task-scheduler region=4711 msg="slow apply" took=1.2s tokens left: 12 慢\n'
ARGUMENTS = {"command": "logs --cluster 7 --since 09:00"}
READ = """
import sys
from pathlib import Path
from pytest_replayer.transcripts.reading import read_file
from pytest_replayer.transcripts.masked import masked
transcript = read_file(Path(sys.argv[1]))
messages = masked(transcript.messages)
assert sum(bool(call.result) for message in messages for call in message.calls) == int(sys.argv[2])
assert transcript.answer == sys.argv[3]
"""


def chat(id, result):
    call = {"id": id, "type": "function", "function": {"name": "sh", "arguments": json.dumps(ARGUMENTS)}}
    return [
        {"role": "assistant", "tool_calls": [call]},
        {"role": "tool", "tool_call_id": id, "content": result},
    ]


def chat_words(role, text):
    return {"role": role, "content": text}


def claude(id, result):
    return [
        claude_words("assistant", [{"type": "tool_use", "id": id, "name": "sh", "input": ARGUMENTS}]),
        claude_words("user", [{"type": "tool_result", "tool_use_id": id, "content": result}]),
    ]


def claude_words(role, content):
    return {"type": role, "message": chat_words(role, content)}


def codex(id, result):
    call = {"type": "function_call", "call_id": id, "name": "sh", "arguments": json.dumps(ARGUMENTS)}
    output = {"type": "function_call_output", "call_id": id, "output": result}
    return [{"type": "response_item", "payload": item} for item in (call, output)]


def codex_words(role, text):
    return {"type": "response_item", "payload": chat_words(role, text)}


def atif(id, result):
    calls = [{"tool_call_id": id, "function_name": "sh", "arguments": ARGUMENTS}]
    observation = {"results": [{"source_call_id": id, "content": result}]}
    return [{"source": "agent", "tool_calls": calls, "observation": observation}]


def atif_words(role, text):
    return {"source": role.replace("assistant", "agent"), "message": text}


def span(id, attributes):
    pairs = [{"key": f"gen_ai.{key}", "value": {"stringValue": value}} for key, value in attributes.items()]
    return {"traceId": "t", "spanId": id, "attributes": pairs}


def otlp(id, result):
    given = {"tool.name": "sh", "tool.call.arguments": json.dumps(ARGUMENTS), "tool.call.result": result}
    return [span(id, given)]


def otlp_words(role, text):
    return span(role, {"prompt.0.content" if role == "user" else "completion.0.content": text})


# One call, one plain message, and the text before, between and after the records.
FORMATS = {
    "OpenAI chat": (chat, chat_words, "[", ",", "]"),
    "Claude Code": (claude, claude_words, "", "\n", "\n"),
    "Codex": (codex, codex_words, "", "\n", "\n"),
    "ATIF": (atif, atif_words, '{"schema_version": "ATIF-v1.7", "steps": [', ",", "]}"),
    "OTLP": (otlp, otlp_words, '{"resourceSpans": [{"scopeSpans": [{"spans": [', ",", "]}]}]}"),
}


def write(path, name, size, result):
    step, words, head, between, tail = FORMATS[name]
    calls = 0
    with path.open("wb") as file:
        file.write((head + json.dumps(words("user", PROMPT), ensure_ascii=False)).encode())
        while file.tell() < size:
            calls += 1
            for item in step(f"call_{calls}", result):
                file.write((between + json.dumps(item, ensure_ascii=False)).encode())
        file.write((between + json.dumps(words("assistant", ANSWER)) + tail).encode())
    return calls


def main(megabytes=50, result_bytes=2000):
    result, missed = LOG_LINE * max(1, result_bytes // len(LOG_LINE)), False
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "transcript"
        for name in FORMATS:
            calls = write(path, name, megabytes * 1e6, result)
            command = [sys.executable, "-c", READ, str(path), str(calls), ANSWER]
            if not within(f"{name}, {calls:,} calls", command, Path(folder), MAX_SECONDS, MAX_MEGABYTES):
                missed = True
    return int(missed)


if __name__ == "__main__":
    sys.exit(main(*map(int, sys.argv[1:])))
