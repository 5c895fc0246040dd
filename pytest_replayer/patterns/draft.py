"""A grouping that a person writes: the draft that we offer, and reading it back."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from pytest_replayer.base.errors import InputError, ReplayerError, did_you_mean
from pytest_replayer.base.files import read_text, write_atomic
from pytest_replayer.base.masking import mask
from pytest_replayer.base.packaged import packaged_text
from pytest_replayer.base.text import one_line, shorten
from pytest_replayer.base.validation import FORMAT
from pytest_replayer.base.yaml_read import MAX_YAML_BYTES, YamlMap, parse_yaml
from pytest_replayer.patterns.approved import ApprovedPatterns
from pytest_replayer.patterns.evidence import Evidence, Pack, find_pack, scope_of
from pytest_replayer.patterns.grouping import MAX_NAME_CHARS, Cited, Group, Proposal, grounds_of, verdict_for


def write_draft(path: Path, packs: list[Pack], baseline: ApprovedPatterns | None) -> None:
    """An existing file may hold a person's work, and is left alone."""
    lines = [packaged_text("patterns/prompts/draft.txt"), f"format: {FORMAT}", "packs:"]
    for pack in packs:
        lines += ["", f"  - pack: {_text(pack.id)}  # {scope_of(pack.evidence)}", "    groups:"]
        for (name, reason), members in _starting_groups(pack, baseline).items():
            lines += [f"      - name: {_text(name)}", f"        reason: {_text(reason)}", "        runs:"]
            lines += [f"          {_text(each.run)}: {_text(grounds_of(each))}" for each in members]
    write_atomic(path, "\n".join(lines) + "\n", replace=False)


def _starting_groups(pack: Pack, baseline: ApprovedPatterns | None) -> dict[tuple[str, str], list[Evidence]]:
    """What is approved stays as it is, so that an untouched draft undoes no split."""
    reasons = {pattern.name: pattern.reason for pattern in baseline.patterns} if baseline else {}
    scenarios = {each.signature.scenario for each in pack.evidence}
    where = f" ({scenario})" if len(scenarios) == 1 and (scenario := scenarios.pop()) else ""
    if len(fresh := pack.title + where) > MAX_NAME_CHARS:  # cut alike, two names would make one pattern
        fresh = f"{shorten(fresh, MAX_NAME_CHARS - len(pack.id) - 1)} {pack.id}"
    groups: dict[tuple[str, str], list[Evidence]] = {}
    for each in pack.evidence:
        name = baseline.holder(each) if baseline else ""
        if baseline and not name and pack.id == each.signature.id:
            likely = baseline.names_for(each.signature, each.case, each.failures[0].key)
            name = likely[0] if len(likely) == 1 else ""
        groups.setdefault((name or fresh, reasons.get(name, "")), []).append(each)
    return groups


def _text(value: str) -> str:
    """In double quotes, with an escape for each character that YAML does not allow."""
    quoted = json.dumps(value, ensure_ascii=False)
    return "".join(c if c.isprintable() else f"\\U{ord(c):08x}" for c in quoted)


def read_draft(path: Path, packs: list[Pack]) -> list[tuple[Pack, Proposal, int]]:
    """Each pack that the file names, with its proposal and its line. The proposals are not checked yet."""
    top = _Entry(parse_yaml(read_text(path, MAX_YAML_BYTES), path), path, 1, ("format", "packs"))
    if top.text("format") != str(FORMAT):
        raise top.error(
            "format", f"the file must say `format: {FORMAT}`. Start from one that `--draft` wrote."
        )
    found: dict[str, tuple[Pack, Proposal, int]] = {}
    for entry in top.entries("packs", ("pack", "groups")):
        try:
            pack = find_pack(packs, entry.text("pack") or "(none)")
        except ReplayerError as error:
            raise entry.error("pack", str(error)) from None
        if pack.id in found:
            raise entry.error("pack", f"this pack is also on line {found[pack.id][2]}. Keep one of them.")
        groups = [
            Group(name=mask(each.text("name")), reason=mask(each.text("reason")), runs=each.runs())
            for each in entry.entries("groups", ("name", "reason", "runs"))
        ]
        found[pack.id] = pack, Proposal(verdict=verdict_for(groups), reason="", groups=groups), entry.line
    if not found:
        raise top.error("packs", "the file names no pack. Start from one that `--draft` wrote.")
    return list(found.values())


class _Entry:
    """A mapping with known keys, in any letter case."""

    def __init__(self, data: Any, path: Path, line: int, keys: tuple[str, ...]) -> None:
        if not isinstance(data, YamlMap):
            raise InputError(path, line, f"expected the keys {', '.join(keys)} here.")
        self.line, self._path = data.line, path
        self._values: dict[str, Any] = {}
        self._lines: dict[str, int] = {}
        for key, value in data.items():
            name = key.strip().lower()
            self._lines[name] = data.lines.get(key, data.line)
            if name not in keys or name in self._values:
                near = did_you_mean(name, set(keys) - {name}) or f" Use each of {', '.join(keys)} once."
                raise self.error(name, f"`{key}` does not belong here.{near}")
            self._values[name] = value

    def error(self, key: str, problem: str) -> InputError:
        return InputError(self._path, self._lines.get(key, self.line), problem)

    def text(self, key: str) -> str:
        if not isinstance(value := self._values.get(key) or "", str):
            raise self.error(key, f"`{key}` must be text. Put it in quotes.")
        return one_line(value)

    def entries(self, key: str, keys: tuple[str, ...]) -> Iterator["_Entry"]:
        if not isinstance(items := self._values.get(key) or [], list):
            raise self.error(key, f"`{key}` must be a list, each entry starting `- {keys[0]}:`.")
        return (_Entry(item, self._path, self._lines[key], keys) for item in items if item is not None)

    def runs(self) -> list[Cited]:
        """Lines of `RUN: QUOTE`, or a list of those and of bare runs."""
        value = self._values.get("runs") or []
        cited = []
        for item in filter(None, value if isinstance(value, list) else [value]):
            for run, quote in item.items() if isinstance(item, dict) else [(item, "")]:
                if not isinstance(run, str) or not isinstance(quote or "", str):
                    raise self.error("runs", 'write each run on a line of its own, as `RUN: "QUOTE"`.')
                cited.append(Cited(run=run.strip(), quote=mask(quote or "")))
        return cited
