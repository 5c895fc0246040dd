"""The body of `expected.md`: checkboxes with their lines, and the two reference sections.

It is read line by line and not as a Markdown tree, because values are literal text, and because a line
that Markdown would take for prose (`-[ ] …`) must be reported and not dropped.
"""

import re
from dataclasses import dataclass, field

from pytest_replayer.base.text import is_cjk
from pytest_replayer.cases.model import Checkbox
from pytest_replayer.checks.judged import Judged
from pytest_replayer.checks.keys import Keys, written_key
from pytest_replayer.checks.values import read_words, unquoted

MAX_CHECKBOXES = 200
MAX_KEYED_LINES = 1_000
MAX_LINES = 10_000

_LINE = re.compile(r"([\s>]*)((?:(?:[-*+•·–—－]|\d{1,9}[.)])\s+|\d{1,9}、\s*){0,5})(.*)")
_BOX = re.compile(r"\[[\sxX✓✔√]\](?![(\[])\s*(.*)")
_LIKE_A_BOX = re.compile(
    r"(?:[-*+•·–—－|#]++|\d+[.)、])?\s*+[*_\\]*+(?:[\[【［]\s*+[-xXvV✓✔√*~]?\s*\\?[\]】］](?![(\[])|[☐☑☒□])"
    r"|(?:[(（]?\w{1,3}[.)）]|[^`:：]{1,20}[:：])\s*\[ \]\s+\S"  # behind a letter or a label
    r"|(?=\|).*\|\s*(?:\[[ xX]\]|[☐□])(?![(\[])"  # in a table
)
_HEADING = re.compile(r"(#{1,6})(?:\s+|(?=[^\x00-\x7f]))(.*)|(?:\*\*|__)([^*_]+)(?:\*\*|__)[:：]?$")
_LABEL = re.compile(r"[*_]*([^*_:：.,，。]{2,30})[*_]*(?: ?[(（][^)）]*[)）])?[:：][*_]*\s*(.*)")
_NOTE = re.compile(r"[*_]*(?:notes?|nb|total|注意?|备注|说明)[*_]*[:：]|\*\*.*[:：]\**$", re.IGNORECASE)
_RULE = re.compile(r"([-=*_])\1{2,}")
_TITLE_FRAME = re.compile(r"^[\W\d_]*(?:(?:the|expected|actual|true) |预期|真实|实际)*|[:：(（].*|[*_]", re.I)
_BOLD = 7  # the level of a heading that is only bold, or only a label
_SECTIONS = {
    "rubric": re.compile(r"rubric|scoring|checklist|评分", re.IGNORECASE),
    "root_cause": re.compile(r"root[ _-]?cause|根因|根本原因", re.IGNORECASE),
    "evidence_chain": re.compile(r"evidence|证据", re.IGNORECASE),
}


@dataclass
class Rubric:
    checkboxes: list[Checkbox] = field(default_factory=list)
    sections: dict[str, list[str]] = field(default_factory=dict)
    problems: list[tuple[int, str]] = field(default_factory=list)


@dataclass
class _Item:
    """A checkbox's own text (the key is empty) or one of its keyed lines, with its wrapped lines."""

    key: str
    line: int
    text: str
    indent: int = 0

    def extend(self, more: str, joint: str = " ") -> None:
        wrapped_chinese = joint == " " and is_cjk(self.text[-1:]) and is_cjk(more[:1])
        self.text += more if wrapped_chinese or not self.text else joint + more


@dataclass
class _RawCheckbox:
    indent: int
    entries: list[_Item]
    lookalikes: list[tuple[int, str]] = field(default_factory=list)


def read_rubric(body: str, first_line: int, keys: Keys) -> Rubric:
    if body.count("\n") > MAX_LINES:
        problem = f"a case may have {MAX_LINES:,} lines. Move pasted data to another file."
        return Rubric(problems=[(first_line + MAX_LINES, problem)])
    return _RubricReader(body, first_line, keys).read()


class _RubricReader:
    def __init__(self, body: str, first_line: int, keys: Keys) -> None:
        self.body, self.first_line, self.keys = body, first_line, keys
        self.lines = body.split("\n")
        self.rubric = Rubric()
        self.boxes: list[_RawCheckbox] = []
        self.open: list[_RawCheckbox] = []  # those that the current line may belong to, outermost first
        self.wrapping: _Item | None = None  # what the previous line belongs to
        self.section = ""
        self.section_level = 0
        self.titled = ""  # the section that only the page's title has named so far
        self.headed = False  # whether there has been a heading
        self.ahead = 0, False  # the line at which `heads_boxes` last stopped, and its answer

    def read(self) -> Rubric:
        code, comments = self.literal_lines()
        for index, line in enumerate(self.lines):
            if index in code:
                self.code_line(line)
            elif index not in comments:
                try:
                    self.line(index, line)
                except ValueError as error:
                    self.rubric.problems.append((self.first_line + index, str(error)))
            if len(self.boxes) > MAX_CHECKBOXES or len(self.rubric.problems) > MAX_CHECKBOXES:
                problem = f"a case may have {MAX_CHECKBOXES} checkboxes. Split it."
                return Rubric(problems=[*self.rubric.problems[:5], (self.first_line + index, problem)])
        if sum(len(box.entries) - 1 for box in self.boxes) > MAX_KEYED_LINES:
            problem = f"a case may have {MAX_KEYED_LINES:,} checks, hints and other keyed lines. Split it."
            return Rubric(problems=[(self.boxes[-1].entries[-1].line, problem)])
        self.rubric.checkboxes = [self.checkbox(box) for box in self.boxes]
        return self.rubric

    def literal_lines(self) -> tuple[set[int], set[int]]:
        """The lines inside code fences, and those inside HTML comments."""
        code: set[int] = set()
        comments: set[int] = set()
        if not any(mark in self.body for mark in ("```", "~~~", "<!--")):
            return code, comments
        from markdown_it import MarkdownIt

        # An HTML block other than a comment must not hide the fences inside it.
        body = re.sub(r"<(?!!--)", " ", self.body)
        for token in MarkdownIt("commonmark").disable("inline").parse(body):
            if token.map is None or token.type not in ("fence", "html_block"):
                continue
            span = range(*token.map)
            if token.type == "fence":
                code.update(span)
                closed = len(span) > 1 and self.lines[span[-1]].strip("> \t").startswith(token.markup)
            else:
                comments.update(span)
                closed = "-->" in token.content
            if not closed and any(_LIKE_A_BOX.match(self.lines[i].strip()) for i in span):
                problem = "this code fence or comment is never closed, and hides checkboxes. Close it."
                self.rubric.problems.append((self.first_line + span[0], problem))
        return code, comments

    def code_line(self, line: str) -> None:
        self.wrapping = None
        if self.open and (line[:1].isspace() or not line):
            self.open[-1].entries[0].extend(line.strip())
        else:
            self.open.clear()
            self.prose(line)

    def line(self, index: int, line: str) -> None:
        found = _LINE.match(line.rstrip())
        assert found
        margin, bullet, text = found.groups()
        if not text:
            self.wrapping = None
            self.prose("")
            return
        number, indent = self.first_line + index, len(margin.expandtabs(4))
        if bullet and (box := _BOX.match(text)):
            self.close(indent)
            self.wrapping = _Item("", number, _without_comment(box[1]))
            self.open.append(_RawCheckbox(indent, [self.wrapping]))
            self.boxes.append(self.open[-1])
            return
        if _LIKE_A_BOX.match(text):
            self.open.clear()
            raise ValueError("this looks like a checkbox and is not one. Start it with `- [ ] `.")
        if not bullet and (not indent or not self.open) and self.heading(index, text):
            self.open.clear()
            self.wrapping = None
            return
        in_rubric = bool(self.open)
        if bullet or not self.wrapping or _NOTE.match(text):
            self.close(indent)
        if self.open:
            self.below_checkbox(number, indent, text, bool(bullet))
            return
        self.wrapping = None
        if bullet and self.is_stray_check(text, indent, in_rubric):
            raise ValueError("this line belongs to no checkbox. Indent it below its checkbox.")
        if not self.label(text):
            self.prose(line)

    def is_stray_check(self, text: str, indent: int, in_rubric: bool) -> bool:
        """Whether a bullet below no checkbox has a key. Away from checkboxes, only a check's counts."""
        if in_rubric:
            return self.keys.split(text) is not None
        return bool(indent and self.boxes) and self.keys.has_check_as_spelt(written_key(text))

    def close(self, indent: int) -> None:
        while self.open and self.open[-1].indent >= indent:
            self.open.pop()

    def below_checkbox(self, number: int, indent: int, text: str, bullet: bool) -> None:
        entries = self.open[-1].entries
        if keyed := self.keys.split(text):
            self.wrapping = _Item(keyed[0], number, _without_comment(keyed[1]), indent)
            entries.append(self.wrapping)
            return
        if bullet:
            self.keys.refuse_without_colon(text)
        self.note_lookalike(number, text, bullet)
        if not bullet and self.wrapping and not _NOTE.match(text):
            exact = self.wrapping.key and not self.keys.is_prose(self.wrapping.key)
            like_remark = indent <= self.wrapping.indent or text[0] in "(（"
            if exact and like_remark and "{" not in self.wrapping.text:
                raise ValueError(
                    f"this could be a remark or more of `{self.wrapping.key}:`. "
                    "Start a remark with `- `, and keep a value on one line."
                )
            self.wrapping.extend(text)
        else:
            self.wrapping = entries[0]
            self.wrapping.extend(text, " - " if bullet else " ")

    def note_lookalike(self, number: int, text: str, bullet: bool) -> None:
        """A line for a team's check that is not configured would be read as prose, and so never miss."""
        key = written_key(text)
        like_code = "_" in key and " " not in key.removeprefix("never ")
        # In a suite without checks of its own, `- max_connections: 151` is far likelier a remark.
        if self.keys.has_team_checks and bullet and like_code and not text.startswith("`"):
            raise ValueError(
                f"`{key}:` is not a check. Add it to [tool.replayer.checks] in pyproject.toml, "
                "or start a remark with `Note:`."
            )
        is_remark = _NOTE.match(text) or f"{key}://" in text
        if (like_code or (bullet and key.islower())) and not is_remark:
            self.open[-1].lookalikes.append((number, key))

    def heading(self, index: int, text: str) -> bool:
        below = self.lines[index + 1].strip() if index + 1 < len(self.lines) else ""
        if found := _HEADING.match(text):
            level = len(found[1]) if found[1] else _BOLD
            title = found[2] or found[3] or ""
        elif not self.open and _RULE.fullmatch(below) and len(text) < 40 and text[-1] not in ".。":
            level, title = 1 if below[0] == "=" else 2, text
        else:
            return bool(_RULE.fullmatch(text))
        name, nested = _section_of(title), level > self.section_level
        first, self.headed = not self.headed, True
        if first and level == 1 and name not in ("", "rubric") and self.only_mentions(name, title):
            return True
        if name and nested and self.section == "rubric" and self.heads_boxes(index):
            return True  # "Root cause" here only names a group of checkboxes
        if name:
            self.begin(name, level, *re.split("[:：]", title, maxsplit=1)[1:])
            self.titled = name if level == 1 and not _SECTIONS[name].fullmatch(title) else ""
        elif nested:
            self.prose(title)
        else:
            self.section = ""
        return True

    def only_mentions(self, name: str, title: str) -> bool:
        """Whether the first heading is the page's title, as "T-1: wrong root cause" is, and no section's."""
        bare = _TITLE_FRAME.sub("", title).strip()
        found = _SECTIONS[name].match(bare)
        has_peers = len(re.findall(r"(?m)^(?:# |===)", self.body)) > 1
        return not found or not (has_peers or bare[found.end() :].lower() in ("", "s", " chain", "链"))

    def heads_boxes(self, index: int) -> bool:
        """Whether a checkbox comes before the next heading."""
        if index >= self.ahead[0]:
            self.ahead = len(self.lines), False
            for at in range(index + 1, len(self.lines)):
                found = _LINE.match(self.lines[at])
                if found and (_BOX.match(found[3]) or _HEADING.match(found[3])):
                    self.ahead = at, found[3][0] == "["
                    break
        return self.ahead[1]

    def label(self, text: str) -> bool:
        """`Root cause: …` starts a section, unless a real heading already says where the line belongs."""
        if self.section and self.section_level < _BOLD and not self.titled:
            return False
        if not (found := _LABEL.match(text)) or not (name := _section_of(found[1])):
            return False
        self.begin(name, _BOLD, found[2])
        self.titled = ""
        return True

    def begin(self, name: str, level: int, *lines: str) -> None:
        if name == self.titled:
            del self.rubric.sections[name]
        self.section, self.section_level = name, level
        self.rubric.sections.setdefault(name, []).extend(lines)

    def prose(self, line: str) -> None:
        if self.section:
            self.rubric.sections[self.section].append(line)

    def checkbox(self, box: _RawCheckbox) -> Checkbox:
        own, *entries = box.entries
        made = Checkbox(own.text, own.line, [], lookalikes=box.lookalikes)
        if not own.text:
            problem = "this checkbox has no text. Say what the agent should do."
            self.rubric.problems.append((own.line, problem))
        for entry in entries:
            try:
                _add(made, entry, self.keys)
            except ValueError as error:
                self.rubric.problems.append((entry.line, str(error)))
        if not any(entry.key in self.keys.checks for entry in entries):
            made.checks.append(Judged(own.text, line=own.line))
        return made


def _section_of(title: str) -> str:
    """The section that a title names first."""
    found = ((at.start(), name) for name, pattern in _SECTIONS.items() if (at := pattern.search(title)))
    return min(found, default=(0, ""))[1]


def _add(checkbox: Checkbox, entry: _Item, keys: Keys) -> None:
    if not (value := unquoted(entry.text)):
        raise ValueError(f"`{entry.key}:` has no value. Write it on the same line.")
    if entry.key == "hint":
        checkbox.hints.append(value)
    elif entry.key == "withhold":
        checkbox.withhold.append(read_words(entry.text))
    elif entry.key == "issue":
        checkbox.issues.extend(re.findall(r"[^\s,，、`]+", value.upper()))
    else:
        checkbox.checks.append(keys.read_check(entry.key, entry.text, entry.line))


def _without_comment(text: str) -> str:
    return text.rpartition("<!--")[0].rstrip() if text.endswith("-->") and " <!--" in text else text
