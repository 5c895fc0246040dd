"""Each kind of edit on generated YAML. The generator marks what may change, and knows nothing of the editor.

In a template, `¦` is where text may be added, `«…»` is what may be replaced, and `#!` is a comment.
"""

import itertools
import random
import re

import pytest
import yaml

from pytest_replayer.base.yaml_edit import editing

EXAMPLES = 50  # of each kind
SCALARS = [
    *(
        "83e4521",
        "+8613800138000",
        "True",
        "0o17",
        "007",
        "1:1:1",
        "no",
        "8.50",
        "2026-04-20",
        "a#b",
        "重启 😀",
    ),
    *("!!str 1_000", "'it''s # so'", '"\\u00e9 # x"', "''"),
]
LONG = [  # below a key at the margin
    "",
    " ~",
    "  #!\n    below",
    " plain\n    goes on",
    " 'quoted\n\n    # on'",
    " |\n    # text\n\n    more",
    " >-  #!\n    folded",
    " |2\n    indented",
    " |+\n    kept\n",
    " []",
    " {}",
]
LISTS = [
    " [a,   007¦ ,]",
    " [  #!\n      a,  #!\n      #!\n      'b'¦  #!\n    ]",
    "\n- one\n#!\n-   83e4521  #!\n¦",
    "  #!\n      - x: 1  #!\n        z: |\n          # text\n¦",
]
MAPPINGS = [
    " ¦{x: 1,  #!\n    z: '2'}¦",
    "  #!\n    #!\n    ¦x: 1  #!\n¦    #!\n¦    z: +86\n¦",
    "\n  ¦x: |\n¦    # text\n¦",
]
NEW_WORDS = ["new", "007", "it's: so", "是", "83e4521", "a, b", "#x", True]
NEW_VALUES = [*NEW_WORDS, "two\nlines\n", {"k": "v"}, ["p", {"q": "r\ns"}]]
KINDS = ["entry", "first key", "key", "word", "value", "removal", "item", "second row"]


def unmarked(template):
    return re.sub("[¦«»]", "", template)


class Generator:
    def __init__(self, seed, kind):
        self.choose, self.kind = random.Random(f"{kind} {seed}").choice, kind
        self.names = (f"n{number}" for number in itertools.count())
        self.new = self.choose(NEW_WORDS if kind == "word" else NEW_VALUES)
        self.entry, self.key = self.choose(range(3)), self.choose("abc")

    def anchor(self):
        return self.choose(["", "", f"&{next(self.names)} "])

    def value(self, flow):
        """What follows a key's colon, where it does not change."""
        scalar = self.choose([" ", "   "]) + self.anchor() + self.choose(SCALARS)
        if flow:
            return self.choose([scalar, scalar, unmarked(LISTS[0]), " {x: 1}"])
        return self.choose([scalar, scalar + "  #!", unmarked(self.choose([*LONG, *LISTS, *MAPPINGS]))])

    def edited_pair(self, flow):
        key, comment = self.key, "" if flow else self.choose(["", "  #!"])
        if self.kind == "word":
            scalar = self.choose(SCALARS)
            is_quoted = scalar[0] in "'\"" and isinstance(self.new, str)
            marked = f"{scalar[0]}«{scalar[1:-1]}»{scalar[-1]}" if is_quoted else f"«{scalar}»"
            return f"{key}:{self.choose([' ', '   '])}{marked}{comment}"
        if self.kind in ("item", "second row"):
            choices = LISTS if self.kind == "item" else MAPPINGS
            return f"{key}:{choices[0] if flow else self.choose(choices)}"
        value = self.value(flow).removesuffix("\n")
        if self.kind == "removal":
            return f"«{key}:{value}»" if flow else f"«{key}:{value}\n»"
        return f"{key}:«{value}»" if flow else f"{key}:«{value}»\n¦"

    def pairs(self, is_edited, flow):
        for key in "abc":
            if is_edited and key == self.key and self.kind not in ("first key", "key"):
                yield self.edited_pair(flow)
            elif is_edited and key == self.key and self.kind == "key":
                value = self.value(flow).removesuffix("\n")
                yield f"{key}:{value}¦" if flow else f"{key}:{value}\n¦"
            else:
                yield f"{key}:{self.value(flow)}"

    def flow_entry(self, is_edited):
        comma = self.choose([", ", ",", ",  #!\n   "])
        body = comma.join(self.pairs(is_edited, flow=True))
        if is_edited and self.kind == "removal":  # one comma goes too
            body = (
                body.replace(f"»{comma}", f"{comma}»")
                if self.key == "a"
                else body.replace(f"{comma}«", f"«{comma}")
            )
        if is_edited and self.kind == "first key":
            body = f"¦{body}"
        return f"- {self.anchor()}{{{body}}}{self.choose(['', '  #!'])}\n"

    def block_entry(self, is_edited):
        lines = []
        for pair in self.pairs(is_edited, flow=False):
            gap = self.choose(["", "", "\n", "#!\n"]) if lines else ""
            lines.append(gap + (pair if re.search("\n[¦»]?$", pair) else pair + "\n"))
        dash = self.choose(["- ", "-   ", "-\n  ", f"- &{next(self.names)}  #!\n  "])
        body = indented("".join(lines), len(dash.rpartition("\n")[2])).lstrip(" ")
        return dash + ("¦" if is_edited and self.kind == "first key" else "") + body

    def template(self):
        entries = []
        for index in range(3):
            is_edited = index == self.entry and self.kind != "entry"
            entry = self.choose([self.block_entry, self.block_entry, self.flow_entry])(is_edited)
            entries.append(self.choose(["", "#!\n"]) + entry)
        head = self.choose(["", "#!\n\n", "---\n", "%YAML 1.1\n--- #!\n"]) + self.choose(["", "list:  #!\n"])
        body = indented("".join(entries), self.choose([0, 2])) + self.choose(["", "#!\n"])
        text = head + body + ("¦" if self.kind == "entry" else "") + self.choose(["", "", "...\n#!\n"])
        text = re.sub(r"kept(»?\n[¦»]?)\n(?= *«?[abc]:)", r"kept\n\1", text)  # a blank line is part of a `|+`
        if self.kind == "removal":  # a `|+` block would take in the blank line below, so that goes too
            text = re.sub(r"(kept\n+ *«[^»]*)»\n", r"\1\n»", text)
        if self.kind in ("value", "removal"):
            text = _with_room_above(text)
        return re.sub("#!", lambda _: f"# {next(self.names)};", text)

    def edit(self, document):
        entries = document["list"] if isinstance(document, dict) else document
        entry, key = entries[self.entry], self.key
        match self.kind:
            case "entry":
                entries.append({"id": self.new})
            case "first key" | "key":
                pairs = list(entry.items())
                pairs.insert("abc".index(key) + 1 if self.kind == "key" else 0, ("d", self.new))
                entries[self.entry] = dict(pairs)
            case "word" | "value":
                entry[key] = self.new
            case "removal":
                del entry[key]
            case "item":
                entry[key].append(self.new)
            case "second row":
                entry[key] = [entry[key], {"x": self.new}]


def indented(template, spaces):
    return re.sub(r"(?m)^([¦»]*+)(?=.)", r"\1" + " " * spaces, template)


def _with_room_above(template):
    """Comments may move above the line that changes. A line that goes takes its indentation along."""
    template = re.sub(r"(?m)^( +)«", r"«\1", template)
    return re.sub(r"(?m)^(?=.+«)", "¦", template)


def as_pattern(template):
    return ".*".join(map(re.escape, re.split("¦|«[^»]*»", template)))


def as_text(value):
    if isinstance(value, dict):
        return {key: as_text(item) for key, item in value.items()}
    return list(map(as_text, value)) if isinstance(value, list) else "true" if value is True else value


@pytest.mark.parametrize("kind", KINDS)
def test_an_edit_leaves_all_other_bytes_as_they_were(tmp_path, kind):
    path = tmp_path / "a.yaml"
    for seed in range(EXAMPLES):
        generator = Generator(seed, kind)
        choose, template = generator.choose, generator.template()
        ends = choose([["\n"], ["\r\n"], ["\n", "\r\n"], ["\r"]])
        if choose([True, False, False]) and not unmarked(template).endswith("\n\n"):
            template = re.sub(r"\n([¦»]*)\Z", r"\1", template)
            template = re.sub(r"\n«([^»]*)»\Z", r"«\n\1»", template)  # the line above becomes the last
            if generator.kind in ("entry", "key", "item", "second row", "removal"):
                # A block that is no longer the last, or newly so, has to say how it ends.
                template = re.sub(r"(\|2?)(«?\n[^:]*|\n[^:«]*«[^»]*»)\Z", r"\1¦\2", template)
        template = choose(["", "\ufeff"]) + re.sub("\n", lambda _: choose(ends), template)  # noqa: B023
        path.write_bytes((typed := unmarked(template)).encode())

        with editing(path) as data:
            generator.edit(data)

        changed = path.read_bytes().decode()
        assert re.fullmatch(as_pattern(template), changed, re.DOTALL), (seed, template, changed)
        generator.edit(wanted := yaml.load(typed, yaml.BaseLoader))
        assert yaml.load(changed, yaml.BaseLoader) == as_text(wanted), seed
        assert sorted(re.findall(r"# n\d+;", changed)) == sorted(re.findall(r"# n\d+;", typed)), seed
        assert set(re.findall(r"\r\n|\r|\n", changed)) <= set(ends), seed
        if changed.endswith(("\r", "\n")) != typed.endswith(("\r", "\n")):
            # The unended last line is gone. The one above is blank, or its end is part of a block's value.
            assert (kind, template[-1], changed[-1].isspace()) == ("removal", "»", True), seed
            is_blank = re.search(r"[\r\n]«[^»]*»\Z", template)
            assert is_blank or yaml.load(changed.rstrip("\r\n"), yaml.BaseLoader) != as_text(wanted), seed
        if kind != "removal":
            assert re.findall(r"&n\d+", changed) == re.findall(r"&n\d+", typed), seed
