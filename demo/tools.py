"""The agent's five tools, which read the synthetic telemetry in ``telemetry/``."""

import json
from datetime import datetime, timedelta
from pathlib import Path
from typing import Any

Row = dict[str, Any]

SOURCES = ("metrics", "topsql", "slow_queries", "logs", "activity_hub")
TELEMETRY = Path(__file__).with_name("telemetry")


def query(source: str, cluster: str, hours: int) -> dict[str, Any]:
    """Return the rows of one source that lie within so many hours of the cluster's alert."""
    path = TELEMETRY / f"{cluster}.json"
    if not path.is_file():
        return {"error": f"no telemetry for cluster {cluster}"}
    data = json.loads(path.read_bytes())
    alert = datetime.fromisoformat(data["alert_at"])
    rows = [
        row
        for row in data.get(source, [])
        if abs(datetime.fromisoformat(row["at"]) - alert) <= timedelta(hours=hours)
    ]
    return {"rows": rows}
