"""What collection tells the process that controls the run."""

from pytest_replayer.base.validation import Validated


class CollectedSuite(Validated):
    suites: list[str]  # the `cases` folders, relative to pytest's root; a run refuses more than one
    nodes: dict[str, str]  # the selected cases' ids, by node id
    judged: list[str]  # those that cannot run without a judge
    has_fixture: bool  # a `replayer_agent` fixture is defined
    has_controller_hooks: bool  # a hook that the controller calls is implemented
