"""The parts of benchmarks/speed.py. Only the standard library is used, outside peers/."""
