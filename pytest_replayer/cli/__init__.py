"""The `replayer` command."""
