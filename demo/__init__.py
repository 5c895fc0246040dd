"""An example diagnosis agent: rule-based, over synthetic telemetry, behind the workspace API."""
