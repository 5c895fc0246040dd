"""Cases: what a rubric asks for, and the readers of `expected.md` and `cases.yaml`."""
