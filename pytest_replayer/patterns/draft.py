"""A grouping that a person writes: the draft that we offer, and reading it back."""

import json
from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import AfterValidator, BeforeValidator

from pytest_replayer.base.errors import InputError, ReplayerError
from pytest_replayer.base.files import packaged_text, read_text, write_atomic
from pytest_replayer.base.masking import mask
from pytest_replayer.base.text import one_line, shorten
from pytest_replayer.base.validation import FORMAT
from pytest_replayer.base.yaml_model import YamlModel
from pytest_replayer.base.yaml_read import MAX_YAML_BYTES, YamlMap, parse_yaml
from pytest_replayer.patterns.conclusions import BRIEF_CHARS, abridged
from pytest_replayer.patterns.evidence import Evidence, Pack, find_pack, scope_of
from pytest_replayer.patterns.grouping import MAX_NAME_CHARS, Cited, Group, Proposal, grounds_of, verdict_for
from pytest_replayer.patterns.records import ApprovedPatterns


def write_draft(path: Path, packs: list[Pack], baseline: ApprovedPatterns | None) -> None:
    """An existing file may hold a person's work, and is left alone."""
    lines = [packaged_text("patterns/prompts/draft.txt"), f"format: {FORMAT}", "packs:"]
    for pack in packs:
        lines += ["", f"  - pack: {_text(pack.id)}  # {scope_of(pack.evidence)}", "    groups:"]
        for (name, reason), members in _starting_groups(pack, baseline).items():
            lines += [f"      - name: {_text(name)}", f"        reason: {_text(reason)}", "        runs:"]
            lines += [f"          {line}" for each in members for line in _run_lines(each)]
    write_atomic(path, "\n".join(lines) + "\n", replace=False)


def _run_lines(each: Evidence) -> list[str]:
    line = f"{_text(each.run)}: {_text(grounds_of(each))}"
    if not each.concluded:
        return [line]
    return [f"# The next run concluded: {_text(abridged(each.concluded, BRIEF_CHARS))}", line]


def _starting_groups(pack: Pack, baseline: ApprovedPatterns | None) -> dict[tuple[str, str], list[Evidence]]:
    """What is approved stays as it is, so that an untouched draft undoes no split."""
    reasons = {pattern.name: pattern.reason for pattern in baseline.patterns} if baseline else {}
    fresh = pack.name
    if len(fresh) > MAX_NAME_CHARS:  # cut alike, two names would make one pattern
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
    """The text in double quotes, with an escape for each character that YAML does not allow."""
    quoted = json.dumps(value, ensure_ascii=False)
    return "".join(c if c.isprintable() else f"\\U{ord(c):08x}" for c in quoted)


def _cited(value: Any) -> list[Cited]:
    """The runs of a group: lines of `RUN: QUOTE`, or a list of those and of bare runs."""
    cited = []
    for item in filter(None, value if isinstance(value, list) else [value]):
        quotes = item.items() if isinstance(item, dict) else [(item, "")]
        for run, quote in quotes:
            if not isinstance(run, str) or not isinstance(quote or "", str):
                raise ValueError('write each run on a line of its own, as `RUN: "QUOTE"`.')
            cited.append(Cited(run=run.strip(), quote=mask(quote or "")))
    return cited


_Line = Annotated[str, AfterValidator(one_line)]


class _DraftPart(YamlModel):
    @classmethod
    def as_meant(cls, name: str, value: Any, cut: str) -> Any:
        return value or None

    @classmethod
    def read(cls, item: Any, path: Path, line: int) -> Self:
        """`line` is named where the item is no mapping, and so has no line of its own."""
        if not isinstance(item, YamlMap):
            raise InputError(path, line, f"expected the keys {', '.join(cls.own_keys())} here.")
        return cls.from_yaml(item, path)


class _DraftFile(_DraftPart):
    format: _Line = ""
    packs: list[Any] = []


class _DraftPack(_DraftPart):
    pack: _Line = ""
    groups: list[Any] = []


class _DraftGroup(_DraftPart):
    name: _Line = ""
    reason: _Line = ""
    runs: Annotated[list[Cited], BeforeValidator(_cited)] = []


def read_draft(path: Path, packs: list[Pack]) -> list[tuple[Pack, Proposal, int]]:
    """Each pack that the file names, with its proposal and its line. The proposals are not checked yet."""
    top = parse_yaml(read_text(path, MAX_YAML_BYTES), path)
    draft, remedy = _DraftFile.read(top, path, 1), "Start from one that `--draft` wrote."
    if draft.format != str(FORMAT):
        raise InputError(path, top.line_of("format"), f"the file must say `format: {FORMAT}`. {remedy}")
    found: dict[str, tuple[Pack, Proposal, int]] = {}
    for item in draft.packs:
        if item is None:
            continue
        entry = _DraftPack.read(item, path, top.line_of("packs"))
        try:
            pack = find_pack(packs, entry.pack or "(none)")
        except ReplayerError as error:
            raise InputError(path, item.line_of("pack"), str(error)) from None
        if pack.id in found:
            problem = f"this pack is also on line {found[pack.id][2]}. Keep one of them."
            raise InputError(path, item.line_of("pack"), problem)
        typed = [_DraftGroup.read(g, path, item.line_of("groups")) for g in entry.groups if g is not None]
        groups = [Group(name=mask(g.name), reason=mask(g.reason), runs=g.runs) for g in typed]
        found[pack.id] = pack, Proposal(verdict=verdict_for(groups), reason="", groups=groups), item.line
    if not found:
        raise InputError(path, top.line_of("packs"), f"the file names no pack. {remedy}")
    return list(found.values())
