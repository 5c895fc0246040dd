"""A mapping that a person typed, validated as a pydantic model. Each problem has its line and remedy."""

from pathlib import Path
from typing import Any, Self

from pydantic import ValidationError
from pydantic_core import ErrorDetails

from pytest_replayer.base.errors import InputError, did_you_mean
from pytest_replayer.base.validation import Validated
from pytest_replayer.base.yaml_read import YamlMap, plain_key

_PLAIN_WORDS = {  # by pydantic's type of error
    "missing": "`{key}` is missing. Add a line `{key}: …`.",
    "string_type": "`{key}` must be text. Quote it.",
    "list_type": "`{key}` must be a list, each item starting `- `.",
    "int_parsing": "`{key}` must be a whole number.",
    "bool_parsing": "`{key}` must be true or false.",
}


class YamlModel(Validated):
    """Each field is a key, in any spelling that `plain_key` knows. A key with no value counts as absent.

    Two fields are not keys: `line` gets the mapping's line, and `extra` a team's own keys, which are refused
    where there is no such field. A validator's ValueError is a whole message, with `{key}` for the key.
    """

    @classmethod
    def own_keys(cls) -> list[str]:
        return [name for name in cls.model_fields if name not in ("line", "extra")]

    @classmethod
    def as_meant(cls, name: str, value: Any, cut: str) -> Any:
        """What to validate for a key. `cut` is what YAML took for a comment in a text like `bug #66096`."""
        return value

    @classmethod
    def from_yaml(cls, mapping: YamlMap, path: Path, problems: list[str] | None = None) -> Self:
        """The model that the mapping describes.

        The first problem is raised. Given a list for `problems`, all go there, and their keys are left out.
        """
        names = cls.own_keys()
        values: dict[str, Any] = {"line": mapping.line, "extra": {}}  # ignored where they are not fields
        spellings: dict[str, str] = {}
        wrong: dict[str, str] = {}
        for key, value in mapping.items():
            name = plain_key(key)
            try:
                if name not in names and "extra" in cls.model_fields:
                    values["extra"][key] = value
                elif name not in names and value is not None:
                    raise ValueError(_unknown_key(name, names))
                elif (meant := cls.as_meant(name, value, mapping.cuts.get(key, ""))) is not None:
                    if name in values:
                        raise ValueError("`{key}` is given twice. Keep one.")
                    values[name], spellings[name] = meant, key
            except ValueError as error:
                wrong[key] = str(error)
        try:
            model = cls.model_validate(values)
        except ValidationError as error:
            model = None
            for details in error.errors():
                name = str(details["loc"][0])
                wrong.setdefault(spellings.get(name, name), _in_plain_words(details))
                values.pop(name, None)
        typed = [key for key in mapping if key in wrong]  # in the file's order, and before what is missing
        for key in dict.fromkeys([*typed, *wrong]):
            problem = InputError(path, mapping.lines.get(key, mapping.line), wrong[key].replace("{key}", key))
            if problems is None:
                raise problem
            problems.append(str(problem))
        return model or cls.model_validate(values)


def _unknown_key(name: str, names: list[str]) -> str:
    remedy = did_you_mean(name, names) or f" The keys are {', '.join(names)}."
    return f"`{{key}}` does not belong here.{remedy}"


def _in_plain_words(error: ErrorDetails) -> str:
    if error["type"] == "value_error":
        return str(error["ctx"]["error"])
    if error["type"] == "literal_error":
        choices = error["ctx"]["expected"].replace("'", "")
        return f"`{{key}}` cannot be `{error['input']}`. Write {choices}."
    if error["type"] == "string_type" and len(error["loc"]) > 1:
        return "each item of `{key}` must be text. Quote it."
    return _PLAIN_WORDS.get(error["type"], f"`{{key}}` is wrong: {error['msg']}. Mend or remove it.")
