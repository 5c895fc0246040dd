"""Stored runs, used again: show, compare, history, regrade, merge and verify."""
