"""The agent with another version of its skill, in a temporary copy of the checkout."""
