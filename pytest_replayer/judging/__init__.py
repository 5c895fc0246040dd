"""Deciding a checkbox, by code or by a judge."""
