"""Deciding from stored results whether the agent got worse."""
