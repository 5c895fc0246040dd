"""The kinds of source. A run imports only those that it uses."""

from pkgutil import resolve_name

from pytest_replayer.settings import Settings
from pytest_replayer.snapshots.sources.base import SourceAdapter

_KINDS = {
    "http": "http:HttpSource",
    "command": "command:CommandSource",
    "mcp": "mcp.source:McpSource",
    "prometheus": "prometheus:PrometheusSource",
}


def adapters(settings: Settings) -> list[SourceAdapter]:
    return [
        resolve_name(f"{__package__}.{_KINDS[source.kind]}")(name, settings)
        for name, source in settings.sources.items()
    ]
