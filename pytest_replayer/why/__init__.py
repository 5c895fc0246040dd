"""What sets a failing trial apart from good ones: its tool calls, their results, and the skill."""
