"""The registry of the agent's known faults."""
