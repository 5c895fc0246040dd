"""Starts each interpreter of CI's tests. Hundreds of them live for half a second, and only import."""

import atexit
import gc
import sys

gc.set_threshold(100_000)  # in place of 700 new objects
atexit.register(gc.freeze)  # or the exit searches every imported object for cycles
# httpx does without its own command if that cannot be imported. It would load click, rich and pygments.
sys.modules["httpx._main"] = None
