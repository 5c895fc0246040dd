"""What people read, rendered from stored results."""
