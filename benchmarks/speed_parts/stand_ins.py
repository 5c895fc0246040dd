"""The agent and the judge, on loopback. Run as a module, it prints its port and serves until it is ended."""

import asyncio
import json
import re
import time
from collections.abc import Collection
from functools import cache
from os.path import commonprefix

from speed_parts import incidents

CASE = re.compile(rb"INC-(\d{5})")
LENGTH = re.compile(rb"content-length: *(\d+)", re.IGNORECASE)


def completion(message: dict, reason: str = "stop") -> bytes:
    choice = {"index": 0, "finish_reason": reason, "message": {"role": "assistant", **message}}
    usage = {"prompt_tokens": 3_000, "completion_tokens": 60, "total_tokens": 3_060}
    head = {"id": "reply", "object": "chat.completion", "created": 1, "model": "stand-in"}
    return json.dumps(head | {"choices": [choice], "usage": usage}).encode()


@cache
def agent_reply(number: int) -> bytes:
    return completion({"content": incidents.answer(number)})


def verdict(request: dict) -> bytes:
    """A pass, in the schema that the request asks for: as a call of its tool, or else as its text."""
    tool = request["tools"][0]["function"] if request.get("tools") else None
    schema = tool["parameters"] if tool else request["response_format"]["json_schema"]["schema"]
    values = dict.fromkeys(("reason", "reasoning"), "The answer states this and gives its evidence.")
    values |= {"pass": True, "passed": True, "score": 1.0, "verdict": "yes", "hint": "", "line": "L4"}
    text = json.dumps({key: values[key] for key in schema["properties"]})
    if not tool:
        return completion({"content": text})
    call = {"id": "call", "type": "function", "function": {"name": tool["name"], "arguments": text}}
    return completion({"content": None, "tool_calls": [call]}, "tool_calls")


def prompt_of(request: dict) -> bytes:
    """What a provider caches, in its order: the schema, then the messages."""
    schema = json.dumps(request.get("tools") or request["response_format"])
    return "\n".join([schema, *(f"{m['role']}: {m['content']}" for m in request["messages"])]).encode()


class Scene:
    """What one measured run meets, and what it did."""

    def __init__(
        self, agent_seconds: list[float], judge_seconds: float, broken: Collection[int] = ()
    ) -> None:
        """`broken` has places in the order of asking: those cases get no diagnosis, with or without help."""
        self.broken = broken
        self.agent_seconds, self.judge_seconds = agent_seconds, judge_seconds
        self.agent = self.judge = self.open = self.most_open = 0
        self.first: dict[int, float] = {}  # by case: when it was asked
        self.last: dict[int, float] = {}  # by case: its latest answer, from the agent or the judge
        self.judged: list[tuple[float, float, bytes]] = []  # arrived, answered, body
        self.workspaces: list[bytes] = []
        for number in range(len(agent_seconds)):
            agent_reply(number)

    async def converse(self, number: int) -> bytes:
        self.agent += 1
        self.first.setdefault(number, time.monotonic())
        self.open += 1
        self.most_open = max(self.most_open, self.open)
        await asyncio.sleep(self.agent_seconds[number])
        self.open -= 1
        self.last[number] = time.monotonic()
        if self.broken and list(self.first).index(number) in self.broken:
            return completion({"content": "Nothing in the metrics stands out."})
        return agent_reply(number)

    async def decide(self, number: int, body: bytes) -> bytes:
        self.judge += 1
        arrived = time.monotonic()
        await asyncio.sleep(self.judge_seconds)
        self.last[number] = time.monotonic()
        self.judged.append((arrived, self.last[number], body))
        return verdict(json.loads(body))

    async def workspace(self, path: str, body: bytes) -> bytes:
        """The default workspace API. The turn is over by the first look."""
        if path.endswith("/workspaces"):
            self.workspaces.append(b"")
            return json.dumps({"id": f"w{len(self.workspaces) - 1}"}).encode()
        index = int(path.split("/")[-2][1:])
        if not body:
            return self.workspaces[index]
        reply = json.loads(await self.converse(case_in(body)))["choices"][0]["message"]
        messages = [{"role": "user", **json.loads(body)}, reply]
        self.workspaces[index] = json.dumps({"status": "idle", "messages": messages}).encode()
        return b"{}"

    def counts(self) -> dict:
        spans = [self.last[number] - self.first[number] for number in self.first if number in self.last]
        makespan = max(self.last.values()) - min(self.first.values()) if spans else 0
        counts = {name: getattr(self, name) for name in ("agent", "judge", "open", "most_open")}
        return counts | {"makespan": makespan, "spans": spans}

    def uncached(self) -> int:
        """Bytes of each prompt past the longest prefix that an already answered request shares with it."""
        log = [(*head, prompt_of(json.loads(body))) for *head, body in self.judged]
        total = 0
        for arrived, _, prompt in log:
            held = [other for _, answered, other in log if answered <= arrived]
            # In sorted order, the longest common prefix is with a neighbour.
            below = max((other for other in held if other <= prompt), default=b"")
            above = min((other for other in held if other > prompt), default=b"")
            cached = max(len(commonprefix([prompt, other])) for other in (below, above))  # noqa: RUF071
            total += len(prompt) - cached
        return total


def case_in(body: bytes) -> int:
    return int(CASE.search(body)[1])


class Server:
    scene = Scene([], 0)

    async def route(self, path: str, body: bytes) -> bytes:
        match path.split("/")[1]:
            case "agent":
                return await self.scene.converse(case_in(body))
            case "judge":
                return await self.scene.decide(case_in(body), body)
            case "api":
                return await self.scene.workspace(path, body)
            case "uncached":
                return json.dumps(self.scene.uncached()).encode()
            case "scene":
                self.scene = Scene(**json.loads(body))
        return json.dumps(self.scene.counts()).encode()

    async def serve(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        try:
            while True:
                head = await reader.readuntil(b"\r\n\r\n")
                body = await reader.readexactly(int(found[1]) if (found := LENGTH.search(head)) else 0)
                reply = await self.route(head.split(b" ", 2)[1].decode(), body)
                start = b"HTTP/1.1 200 OK\r\nContent-Type: application/json\r\nContent-Length: %d\r\n\r\n"
                writer.write(start % len(reply) + reply)
        except (asyncio.IncompleteReadError, ConnectionError):
            pass  # the client has gone
        finally:
            writer.close()


async def main() -> None:
    server = await asyncio.start_server(Server().serve, "127.0.0.1", 0, backlog=2_048)
    print(server.sockets[0].getsockname()[1], flush=True)
    await server.serve_forever()


if __name__ == "__main__":
    asyncio.run(main())
