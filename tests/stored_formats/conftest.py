from tests.support.github_fixtures import github, pauses  # noqa: F401

collect_ignore_glob = ["format_*"]  # samples, whose cases are not tests of this project
