"""Snapshots: what a case's sources answered, recorded once and replayed to later trials."""
