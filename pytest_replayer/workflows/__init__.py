"""Whole jobs, shared by the pytest plugin and the `replayer` command."""
