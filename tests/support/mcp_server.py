"""A stand-in MCP server of the year 2025, which starts at once. As a program it speaks over stdio."""

import base64
import gzip
import json
import os
import signal
import subprocess
import sys
import time

PASSWORD, BLOB_PASSWORD, PIN = "Vq7rT2mXw9Lp", "Hn4kZ8sBd3Qy", 73914628
PICTURE = base64.b64encode(b"\x89PNG\r\n\x1a\n" + bytes(range(256))).decode()
LOGIN = {
    "type": "object",
    "properties": {
        "password": {"type": "string", "description": "The password to try"},
        "token": {"anyOf": [{"type": "string", "enum": ["bearer", "basic"]}, {"type": "null"}]},
        "username": {"type": "string"},
    },
    "required": ["password"],
    "dependentRequired": {"password": ["username"]},
}
OUTPUTS = {
    "config": {"type": "object", "properties": {"password": {"type": "integer"}}, "required": ["password"]},
    "count": {"type": "object", "properties": {"count": {"type": "integer"}}},
}
TOOLS = [
    {"name": name, "inputSchema": LOGIN if name == "login" else {"type": "object"}}
    | ({"outputSchema": OUTPUTS[name]} if name in OUTPUTS else {})
    for name in ("logs", "count", "config", "login", "fail", "archive")
]


def text(words, **more):
    return {"content": [{"type": "text", "text": words}], **more}


def blob(content):
    resource = {"uri": "file:///etc/app.env", "blob": base64.b64encode(content).decode()}
    return {"type": "resource", "resource": resource}


class McpServer:
    def __init__(self, token=""):
        self.token, self.tools, self.calls = token, list(TOOLS), 0

    def __call__(self, request):
        """As a handler of `servers.Server`."""
        from tests.support.servers import Reply

        if request.method != "POST":
            return Reply(status=405)
        if self.token and request.headers.get("authorization") != f"Bearer {self.token}":
            return Reply(status=401)
        if status := request.json.get("params", {}).get("arguments", {}).get("status"):
            return Reply({"jsonrpc": "2.0", "id": 1, "error": {"code": 1, "message": "no"}}, status)
        return self.answer(request.json) or Reply(status=202)

    def answer(self, message):
        if "id" not in message:
            return None
        try:
            reply = {"result": self.result(message["method"], message.get("params", {}))}
        except LookupError as error:
            reply = {"error": {"code": -32602, "message": f"There is no {error}"}}
        return {"jsonrpc": "2.0", "id": message["id"]} | reply

    def result(self, method, params):
        if method == "tools/call":
            return self.call(params["name"], params["arguments"])
        if method == "tools/list":
            is_first = "cursor" not in params
            return {"tools": self.tools[:2], "nextCursor": "2"} if is_first else {"tools": self.tools[2:]}
        if method == "prompts/get":
            words = {"type": "text", "text": f"Triage {params['arguments']['service']}."}
            return {"messages": [{"role": "user", "content": words}]}
        return {
            "initialize": {
                "protocolVersion": "2025-06-18",
                "capabilities": {"tools": {}, "resources": {}, "prompts": {}},
                "serverInfo": {"name": "ops", "version": "1"},
                "instructions": "Read the logs first.",
            },
            "prompts/list": {"prompts": [{"name": "triage"}]},
            "resources/list": {"resources": [{"name": "runbook", "uri": "ops://runbook"}]},
            "resources/read": {"contents": [{"uri": "ops://runbook", "text": "Look at the disk."}]},
        }[method]

    def call(self, name, arguments):
        self.calls += 1
        if name == "logs":
            return text(f"{arguments['service']}: disk full (read with {self.token})")
        if name == "count":
            return text(str(self.calls), structuredContent={"count": self.calls})
        if name == "config":
            result = text(f"DB_PASSWORD={PASSWORD}", structuredContent={"password": PIN})
            result["content"] += [
                blob(b"\xff\nREDIS_PASSWORD=%s\n" % BLOB_PASSWORD.encode()),
                {"type": "image", "mimeType": "image/png", "data": PICTURE},
            ]
            return result
        if name == "fail":
            return text(arguments["why"][::-1], isError=True)  # backwards, or it would only be an echo
        if name == "archive":
            return {"content": [blob(gzip.compress(PASSWORD.encode()))]}
        if name == "crash":
            sys.exit(f"out of memory with {self.token}")
        if name == "hang":
            time.sleep(60)
        raise LookupError(name)


def main(lifeline=""):
    """With a `lifeline`, it and a child of its own hold that open, and neither ends when asked."""
    if lifeline:
        signal.signal(signal.SIGTERM, signal.SIG_IGN)
        held = os.open(lifeline, os.O_WRONLY)
        subprocess.Popen(["sleep", "60"], pass_fds=[held], start_new_session=True, stdout=subprocess.DEVNULL)
        os.write(held, b"started")
    server = McpServer(os.environ.get("OPS_TOKEN", ""))
    print(f"starting with {server.token}", flush=True)  # on stdout, as careless servers do
    for line in sys.stdin:
        if reply := server.answer(json.loads(line)):
            print(json.dumps(reply), flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
