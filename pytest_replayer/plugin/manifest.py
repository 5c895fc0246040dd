"""What collection tells the process that controls the run."""

from pytest_replayer.base.validation import Validated


class Manifest(Validated):
    suite: str  # the `cases` folder, relative to pytest's root
    nodes: dict[str, str]  # the selected cases' ids, by node id
    judged: list[str]  # those that cannot run without a judge
    has_fixture: bool  # a `replayer_agent` fixture is defined
    conftests: list[str]  # loaded for the suite, relative to pytest's root
    refusal: str = ""  # why this collection cannot run
