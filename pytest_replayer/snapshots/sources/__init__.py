"""The kinds of source. Each stands between the agent and one system that it reads."""
