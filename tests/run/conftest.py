from tests.support.github_fixtures import github, pauses, repository, team  # noqa: F401
