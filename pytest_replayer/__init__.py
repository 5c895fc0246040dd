"""Turn an AI agent's past mistakes into regression tests."""
