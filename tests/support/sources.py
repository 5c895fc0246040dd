"""A suite whose agent reads one `http` source. Both are scripts in the test's own process."""

import gzip

import httpx

from tests.support.servers import Reply
from tests.support.stand_ins import completion
from tests.support.suites import case_records, write_case

TOKEN = "Zq7-source-token-91xK"


class SourcedSuite:
    """`ask(client, said)` is the agent, and `answer(request)` the real source. A test may swap either."""

    def __init__(self, root, serve, monkeypatch):
        self.root, self._monkeypatch = root, monkeypatch
        self.answer = lambda request: Reply("disk full")
        self.ask = lambda client, said: client.get("/search", params={"q": "errors"}).text
        self.source = serve(lambda request: self.answer(request))
        self.agent = serve(self._converse)
        monkeypatch.setenv("LOGS_TOKEN", TOKEN)
        self.configure()

    def _converse(self, request):
        said = [message["content"] for message in request.json["messages"] if message["role"] == "user"]
        with httpx.Client(base_url=request.json["logs"], trust_env=False, verify=False) as client:
            return completion(self.ask(client, said) or "Nothing.")

    def configure(self, source="", top="", address="{sources.logs}"):
        (self.root / "pyproject.toml").write_text(
            f'[tool.replayer]\nagent = "own"\n{top}\n'
            f'[tool.replayer.profiles.own]\nkind = "openai"\nurl = "{self.agent.url}"\n'
            f'body = {{ logs = "{address}" }}\n'
            f'[tool.replayer.sources.logs]\nkind = "http"\nurl = "{self.source.url}/api"\n'
            f'token_env = "LOGS_TOKEN"\n{source}\n'
        )

    def case(self, case_id="A", says="disk full", **front):
        return write_case(self.root, case_id, f"- [ ] Name the cause\n  - says: {says}\n", **front)

    def remove_source(self):
        """From now on it has no token, and `source.requests` must stay empty."""
        self._monkeypatch.delenv("LOGS_TOKEN")
        self.source.requests.clear()
        self.answer = lambda request: Reply("gone", 500)

    def record(self, case_id="A"):
        return case_records(self.root)[case_id]


def recordings(root, case_id="A"):
    """Each file of a snapshot, with its bytes."""
    return {path.name: path.read_bytes() for path in sorted((root / "cases" / case_id).glob("snapshot/*"))}


def snapshot_text(root, case_id="A"):
    return "".join(gzip.decompress(packed).decode() for packed in recordings(root, case_id).values())
