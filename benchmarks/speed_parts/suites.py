"""One suite, written out for each tool, and a verified run of it."""

import json
import re
import shutil
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from speed_parts.bench import (
    AGENT_EVAL,
    OURS,
    PARTS,
    PYDANTIC_EVALS,
    Bench,
    Contender,
    Figures,
    expect,
    output_of,
)
from speed_parts.incidents import CHECKS, ideal, incident

SLOTS = 8


@dataclass
class Suite:
    bench: Bench
    name: str
    agent_seconds: list[float]  # one for each case
    judge_seconds: float | None = None  # without a judge, the checks are literals and patterns

    @property
    def size(self) -> int:
        return len(self.agent_seconds)

    @property
    def judged(self) -> bool:
        return self.judge_seconds is not None

    def set_scene(self) -> None:
        scene = {"agent_seconds": self.agent_seconds, "judge_seconds": self.judge_seconds or 0}
        self.bench.ask("scene", scene)

    def write_ours(self, kind: str = "openai") -> Path:
        folder = self.bench.folder(f"{self.name}/{OURS}-{kind}")
        agent = f"openai:{self.bench.url}/agent" if kind == "openai" else f"{kind}:{self.bench.url}"
        judge = 'judge = "openai:stand-in"\n' * self.judged
        settings = f'[tool.pytest.ini_options]\n\n[tool.replayer]\nagent = "{agent}"\n{judge}'
        (folder / "pyproject.toml").write_text(settings)
        for case in map(incident, range(self.size)):
            values = [*case.literals, *(f"/{pattern}/" for pattern in case.patterns)]
            boxes = "".join(
                f"- [ ] {text}\n" + ("" if self.judged else f"  - says: `{value}`\n")
                for text, value in zip(case.prose, values, strict=True)
            )
            (path := folder / "cases" / case.id / "expected.md").parent.mkdir(parents=True)
            path.write_text(f'---\nprompt: "{case.prompt}"\n---\n## Scoring rubric\n{boxes}')
        return folder

    def ours(self, *options: str, folder: Path | None = None) -> Contender:
        folder = folder or self.write_ours()
        command = [self.bench.program(OURS, "pytest"), "cases/", *options]

        def run() -> Figures:
            forget(folder)
            figures = self._run(folder, command)
            cases = json.loads(stored(folder, "summary.json").read_bytes())["cases"]
            met = sum(check["status"] == "met" for case in cases for check in case["checks"])
            expect("our checkboxes met", met, self.size * CHECKS)
            expect("our stored trials", len(trials(folder)), self.size)
            return figures | {"report_mb": stored(folder, "report.html").stat().st_size / 2**20}

        return run

    def pydantic_evals(self, cases_at_once: int, *, longest_first: bool = False) -> Contender:
        """It keeps no durations, but a team that knows them can list its longest cases first."""
        order = sorted(range(self.size), key=lambda number: -self.agent_seconds[number] * longest_first)
        label = PYDANTIC_EVALS + "-sorted" * longest_first
        folder = self._write_peer(label, "run_pydantic_evals.py", "run.py", order)
        command = [self.bench.program(PYDANTIC_EVALS, "python"), "run.py", str(cases_at_once), str(SLOTS)]

        def run() -> Figures:
            (folder / "report.json").unlink(missing_ok=True)
            figures = self._run(folder, command)
            cases = json.loads((folder / "report.json").read_bytes())["cases"]
            met = sum(check["value"] for case in cases for check in case["assertions"].values())
            expect(f"checks met in {PYDANTIC_EVALS}", met, self.size * CHECKS)
            return figures

        return run

    def agent_eval(self, *options: str) -> Contender:
        folder = self._write_peer(AGENT_EVAL, "run_agent_eval.py", "test_incidents.py", range(self.size))
        (folder / "pyproject.toml").write_text("[tool.pytest.ini_options]\n")
        program = self.bench.program(AGENT_EVAL, "pytest")
        command = [program, "--agent-eval-live", "--agent-eval-report=report.md", *options]

        def run() -> Figures:
            (folder / "report.md").unlink(missing_ok=True)
            figures = self._run(folder, command)
            passed = re.findall(r"(\d+) passed", output_of(folder).read_text())[-1:]
            expect(f"cases passed in {AGENT_EVAL}", passed, [str(self.size)])
            expect(f"a report from {AGENT_EVAL}", (folder / "report.md").exists(), True)
            return figures

        return run

    def _write_peer(self, tool: str, script: str, name: str, order: Iterable[int]) -> Path:
        folder = self.bench.folder(f"{self.name}/{tool}")
        shutil.copy(PARTS / "peers" / script, folder / name)
        unused = ["findings", *(["literals", "patterns"] if self.judged else ["prose"])]
        rows = [vars(incident(number)) | {key: [] for key in unused} for number in order]
        (folder / "cases.json").write_text(json.dumps(rows))
        return folder

    def _run(self, folder: Path, command: list[str]) -> Figures:
        self.set_scene()
        figures = self.bench.measure(folder, command)
        seen = self.bench.ask("counts")
        expect(f"agent requests from {folder.name}", seen["agent"], self.size)
        expect(f"judge requests from {folder.name}", seen["judge"], self.size * CHECKS * self.judged)
        figures |= {key: seen[key] for key in ("most_open", "makespan")}
        return figures | {"ideal": ideal(seen["spans"], SLOTS), "uncached": self.bench.ask("uncached")}


def forget(folder: Path) -> None:
    """Earlier verdicts and results go. The durations stay, as they would for a team."""
    for path in (".replayer_cache/verdicts", "results"):
        if (folder / path).exists():
            shutil.rmtree(folder / path)


def stored(folder: Path, name: str) -> Path:
    found = list(folder.glob(f"results/*/{name}"))
    expect(f"files named {name}", len(found), 1)
    return found[0]


def trials(folder: Path) -> list[Path]:
    return list(folder.glob("results/*/*/trial-1.json"))
