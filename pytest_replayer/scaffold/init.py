"""`replayer init`. It adds files and lines, and changes none."""

import re
import tomllib
from importlib.metadata import distribution
from pathlib import Path

from pytest_replayer.base.errors import InputError, ReplayerError, place
from pytest_replayer.base.files import MB, all_or_none, read_if_present, read_text, write_atomic
from pytest_replayer.base.rewrite import rewrite_text
from pytest_replayer.cases.layout import is_suite
from pytest_replayer.settings import read_table

_SCAFFOLD = Path(__file__).parent
_IGNORED = ("results/", ".replayer_cache/")
# Enterprise Server has no hosted runners, and stores only the artifacts of v3. No workflow serves both,
# since github.com refuses any that names v3, even in a step that is skipped.
_FOR_ENTERPRISE_SERVER = {
    r"runs-on: ubuntu-latest": "runs-on: [self-hosted, linux]",
    r" && !endsWith\(github\.api_url, '/api/v3'\)": "",
    r"upload-artifact@.*": "upload-artifact@v3.2.2 # v4 and later do not run on Enterprise Server",
}


def scaffold(
    root: Path, *, example: bool, github: bool, skill: bool, enterprise_server: bool = False
) -> list[Path]:
    """Writes a starting suite, and returns the files that were written or added to."""
    files, settings = _example(root) if example else _starter(root)
    if github:
        for path in (_SCAFFOLD / "github").glob("*.yml"):
            files[root / ".github/workflows" / path.name] = _workflow(path, enterprise_server)
    if skill:
        files |= _shipped("skills", root / ".claude/skills")
    clashes = [place(path) for path, data in files.items() if path.exists() and path.read_bytes() != data]
    pyproject = root / "pyproject.toml"
    current = read_table(pyproject)
    if example and current not in (None, tomllib.loads(settings)["tool"]["replayer"]):
        clashes.append(f"[tool.replayer] in {place(pyproject)}")
    if clashes:
        raise ReplayerError(
            f"nothing was written, because this would replace {', '.join(clashes[:5])}. "
            "Move them away, or use an empty folder."
        )
    written = [path for path in files if not path.exists()]
    ignore = root / ".gitignore"
    texts = {path: read_if_present(path, MB) for path in (pyproject, ignore)}
    changed = {pyproject: _with_settings(pyproject, texts[pyproject], settings)} if current is None else {}
    have = {line.strip("/ ") for line in texts[ignore].split("\n")}
    if lines := [f"/{name}\n" for name in _IGNORED if name.strip("/") not in have]:
        changed[ignore] = _appended(texts[ignore], "".join(lines))
    with all_or_none():
        for path in written:
            write_atomic(path, files[path])
        for path, text in changed.items():
            rewrite_text(path, texts[path], text)
    return [*written, *changed]


def _workflow(path: Path, enterprise_server: bool) -> bytes:
    text = read_text(path, MB)
    if enterprise_server:
        for pattern, replacement in _FOR_ENTERPRISE_SERVER.items():
            text = re.sub(pattern, replacement, text)
    return text.encode()


def _starter(root: Path) -> tuple[dict[Path, bytes], str]:
    first = {root / "cases/FIRST-1/expected.md": (_SCAFFOLD / "suite/expected.md").read_bytes()}
    return {} if is_suite(root / "cases") else first, read_text(_SCAFFOLD / "suite/settings.toml", MB)


def _example(root: Path) -> tuple[dict[Path, bytes], str]:
    """The wheel carries this repository's own suite, agent and settings, so that they exist once."""
    files = {path: data for path, data in _shipped("", root).items() if root / "skills" not in path.parents}
    tables = re.findall(
        r"(?ms)^\[tool\.replayer[].].*?(?=^\[|\Z)", files.pop(root / "pyproject.toml").decode()
    )
    return files, "".join(tables).rstrip() + "\n"


def _shipped(name: str, target: Path) -> dict[Path, bytes]:
    folder = Path(str(distribution("pytest-replayer").locate_file("pytest_replayer_example"))) / name
    paths = [path for path in sorted(folder.rglob("*")) if path.is_file() and "__pycache__" not in path.parts]
    return {target / path.relative_to(folder): path.read_bytes() for path in paths}


def _with_settings(pyproject: Path, before: str, settings: str) -> str:
    text = _appended(before, settings)
    try:
        tomllib.loads(text)
    except tomllib.TOMLDecodeError:
        problem = "nothing was written, as `tool = {…}` allows no [tool.replayer]. Use [tool.NAME] tables."
        raise InputError(pyproject, None, problem) from None
    return text


def _appended(before: str, text: str) -> str:
    """Both texts, with an empty line between them."""
    return before.removesuffix("\n") + f"\n\n{text}" if before else text
