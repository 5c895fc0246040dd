"""What the tables of the settings share."""

import re
from pathlib import Path
from typing import Annotated, Any

from pydantic import Field, model_validator

from pytest_replayer.base.files import MB, read_text
from pytest_replayer.base.validation import Validated

Positive = Annotated[int, Field(ge=1)]
Seconds = Annotated[float, Field(gt=0, le=7 * 86_400)]


class Table(Validated, extra="forbid", strict=True):
    """A misspelt key is an error, since ignoring it would change what a run means."""

    @model_validator(mode="before")
    @classmethod
    def _spelt_plainly(cls, table: Any) -> Any:
        """`Skill-Paths` is `skill_paths`. Names that a team chose, of profiles or headers, stay as typed."""
        if not isinstance(table, dict):
            return table
        return {key.lower().replace("-", "_"): value for key, value in table.items()}


class Service(Table):
    """Where an agent or a source is, and how we authenticate there."""

    url: str = ""
    headers: dict[str, str] = {}
    token_env: str = ""
    token_file: str = ""
    token_command: str = ""
    token_header: str = "Authorization"

    def token(self, root: Path) -> str:
        from pytest_replayer.base.tokens import read_token

        return read_token(env=self.token_env, file=self.token_file, command=self.token_command, root=root)

    def headers_with_token(self, root: Path) -> dict[str, str]:
        """What goes with each request. Raises SettingsError if the token is missing."""
        headers = {header.lower(): value for header, value in self.headers.items()}
        if token := self.token(root):
            header = self.token_header.lower()
            headers[header] = f"Bearer {token}" if header == "authorization" and " " not in token else token
        return headers


def line_of(file: Path, pattern: str) -> int | None:
    text = read_text(file, MB)
    found = re.compile(pattern, re.IGNORECASE).search(text, max(text.lower().find("[tool.replayer"), 0))
    return text.count("\n", 0, found.start()) + 1 if found else None
