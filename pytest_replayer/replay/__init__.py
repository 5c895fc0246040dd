"""One conversation with its follow-ups."""
