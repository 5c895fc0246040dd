"""The service that runs the loop: webhook, queue and schedule."""
