"""The kind `prometheus`: raw samples, of which a real `prometheus` process answers any query."""

from pytest_replayer.snapshots.sources.prometheus.source import PrometheusSource

__all__ = ["PrometheusSource"]
