"""One structured question to a model."""

# For help texts and messages. It stands here so that they can have it without importing any model.
JUDGE_KINDS = "openai:MODEL, anthropic:MODEL, claude-code or python:MODULE:OBJECT"
