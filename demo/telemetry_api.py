"""The telemetry's own API, which answers from the synthetic files in ``telemetry/``."""

import json
from datetime import datetime, timedelta
from http import HTTPStatus
from pathlib import Path
from typing import Any

TELEMETRY = Path(__file__).with_name("telemetry")


def rows(cluster: str, source: str, hours: int) -> tuple[HTTPStatus, dict[str, Any]]:
    """The rows of one source that lie within so many hours of the cluster's alert."""
    path = TELEMETRY / f"{cluster}.json"
    if not path.is_file():
        return HTTPStatus.NOT_FOUND, {"error": f"no telemetry for cluster {cluster}"}
    data = json.loads(path.read_bytes())
    alert = datetime.fromisoformat(data["alert_at"])
    near = [
        row
        for row in data.get(source, [])
        if abs(datetime.fromisoformat(row["at"]) - alert) <= timedelta(hours=hours)
    ]
    return HTTPStatus.OK, {"rows": near}
