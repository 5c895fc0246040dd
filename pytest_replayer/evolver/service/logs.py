"""One JSON object a line, on standard error."""

import json
import logging
from datetime import UTC, datetime

from pytest_replayer.base.masking import mask_data

_log = logging.getLogger("pytest_replayer.evolver")


class _JsonLines(logging.Formatter):
    def __init__(self, always: dict[str, object]) -> None:
        super().__init__()
        self.always = always

    def format(self, record: logging.LogRecord) -> str:
        line = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            "level": record.levelname.lower(),
            "event": record.getMessage(),
            **self.always,
            **getattr(record, "fields", {}),
        }
        if record.exc_info:
            line["traceback"] = self.formatException(record.exc_info)
        return json.dumps(mask_data(line))


def start_logging(**always: object) -> None:
    handler = logging.StreamHandler()
    handler.setFormatter(_JsonLines(always))
    logging.basicConfig(handlers=[handler], level=logging.WARNING, force=True)
    logging.getLogger("pytest_replayer").setLevel(logging.INFO)


def event(name: str, level: int = logging.INFO, *, traceback: bool = False, **fields: object) -> None:
    _log.log(level, name, exc_info=traceback, extra={"fields": fields})
