"""The languages in which we write for a team, and our phrases in each."""

import tomllib
from functools import cache
from pathlib import Path
from typing import Literal

from pytest_replayer.base.markdown import SafeMarkdown, inline
from pytest_replayer.base.text import is_chinese

Language = Literal["en", "zh"]


def language_of(text: str) -> Language:
    return "zh" if is_chinese(text) else "en"


class Phrases:
    """The phrases of a feature, such as `postmortem`, from the TOML files of its `phrases/` folder.

    A phrase has `en` and `zh`, with `{name}` for each value. `en_one` takes over where the value `n` is 1.
    """

    def __init__(self, feature: str, language: Language) -> None:
        self.language = language
        self._phrases = load_phrases(feature)

    def __call__(self, key: str, /, **values: object) -> str:
        """The phrase with the values as they are."""
        forms = self._phrases[key]
        form = f"{self.language}_one" if values.get("n") == 1 else self.language
        return forms.get(form, forms[self.language]).format(**values)

    def markdown(self, key: str, /, **values: object) -> SafeMarkdown:
        """The phrase as Markdown, in which each value is inert unless it is `SafeMarkdown`."""
        return SafeMarkdown(self(key, **{name: _inert(value) for name, value in values.items()}))


def _inert(value: object) -> object:
    return value if isinstance(value, SafeMarkdown | int | float) else inline(str(value))


@cache
def load_phrases(feature: str) -> dict[str, dict[str, str]]:
    files = sorted((Path(__file__).parents[1] / feature / "phrases").glob("*.toml"))
    return tomllib.loads("\n".join(file.read_text(encoding="utf-8") for file in files))
