"""`replayer blame`: which edit of the skill broke a case."""
