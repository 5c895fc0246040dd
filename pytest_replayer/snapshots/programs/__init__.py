"""The parts of the kind `command`.

`stand_in`, `streams` and `real_program` run in the agent's place, once for each call, with the standard
library alone. The first two import next to nothing, since every replayed call waits for that.
"""
