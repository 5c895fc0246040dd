"""A run: its plan, trials, follow-ups, limits and finish."""
