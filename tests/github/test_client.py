import time

import pytest

from pytest_replayer.base.errors import AuthError, ServiceError, SettingsError
from pytest_replayer.github.client import RateLimitError
from pytest_replayer.github.connect import open_repository
from pytest_replayer.github.model import Marker
from pytest_replayer.settings import load_settings
from tests.support.github import NAME, TOKEN, refusal, secondary_limit
from tests.support.github_fixtures import git
from tests.support.servers import Reply

MARKER = Marker("issue", "ISS-0001", "abc")


def create(repository):
    return repository.create_issue(MARKER, "[ISS-0001] Check the logs", "The plan.", ["replayer-triaged"])


def test_each_write_waits_a_second_and_reads_do_not(github, repository, pauses):
    number = github.add_issue("A report")
    repository.issue(number)
    assert pauses == []
    repository.keep_comment(number, Marker("report"), "One")
    repository.add_label(number, "seen")
    assert pauses == [1, 1]


@pytest.mark.parametrize(
    ("reply", "waits"),
    [
        (secondary_limit(retry_after=7), [7, 7]),
        (secondary_limit(), [60, 120]),
        (refusal(429, "Too many"), [60, 120]),
        (secondary_limit(retry_after=3, x_ratelimit_remaining=0, x_ratelimit_reset=0), [3, 3]),
    ],
)
def test_a_secondary_limit_is_waited_out(github, repository, pauses, reply, waits):
    github.fail("POST", "/issues", reply, times=2)
    create(repository)
    assert [pause for pause in pauses if pause != 1] == waits
    assert len(github.filed) == 1


def test_the_primary_limit_is_waited_out_until_its_reset(github, repository, pauses):
    reset = int(time.time()) + 300
    github.fail("GET", NAME, refusal(403, "API limit", x_ratelimit_remaining=0, x_ratelimit_reset=reset))
    assert repository.info.private
    assert pauses == [pytest.approx(300, abs=20)]


def test_a_limit_that_lasts_long_is_an_error_that_says_how_long(github, repository, pauses):
    github.fail("POST", "/issues", secondary_limit(retry_after=3000))
    with pytest.raises(RateLimitError, match="again in 50 min"):
        create(repository)
    assert pauses == [1]


@pytest.mark.parametrize("reply", [refusal(429, "Too many"), secondary_limit(retry_after=1)])
def test_what_was_made_despite_a_limit_is_not_made_again(github, repository, reply):
    github.fail("POST", "/issues", reply, after=True)
    github.fail("POST", "/comments", reply, after=True)
    repository.keep_comment(create(repository).number, Marker("report"), "One")
    assert sum(request.method == "POST" for request in github.requests) == 2


def test_a_limit_that_never_lifts_ends_the_tries(github, repository):
    github.fail("POST", "/issues", secondary_limit(retry_after=1), times=50)
    with pytest.raises(RateLimitError):
        create(repository)
    assert [request.method for request in github.requests] == ["POST", "GET"] * 5


def test_a_refusal_is_not_tried_again_and_does_not_show_the_token(github, repository):
    github.fail("POST", "/issues", refusal(403, f"{TOKEN} may not do this"), times=2)
    with pytest.raises(AuthError) as refused:
        create(repository)
    assert TOKEN not in str(refused.value)
    assert len(github.requests) == 1


@pytest.mark.parametrize("went_through", [True, False])
@pytest.mark.parametrize(
    "reply",
    [
        Reply("Bad gateway", 502),
        Reply(fault="reset"),
        Reply("x" * 99, 201, fault="half"),
        Reply("<html>", 201),
    ],
)
def test_a_create_with_an_unknown_end_gives_one_issue(github, repository, reply, went_through):
    github.add_issue("An older issue")
    assert repository.filed == {}
    github.fail("POST", "/issues", reply, after=went_through)
    assert create(repository).number == 2
    assert len(github.filed) == 1


def test_a_create_that_always_fails_is_given_up(github, repository):
    github.fail("POST", "/issues", Reply("Bad gateway", 502), times=9)
    with pytest.raises(ServiceError, match="502"):
        create(repository)
    assert sum(request.method == "POST" for request in github.requests) == 3


def test_a_redirect_is_followed_with_its_method_and_body(github, monkeypatch):
    monkeypatch.setenv("GITHUB_REPOSITORY", "acme/old-name")
    github.fail("POST", "/issues", Reply({}, 307, {"location": f"{github.url}/repos/{NAME}/issues"}))
    create(open_repository(load_settings()))
    assert github.filed[0]["labels"] == ["replayer-triaged"]


@pytest.mark.parametrize(("status", "header"), [(301, "location"), (200, "link")])
def test_the_token_follows_no_link_to_another_origin(github, repository, serve, status, header):
    other = serve(lambda request: [])
    value = other.url if header == "location" else f'<{other.url}/x>; rel="next"'
    github.fail("GET", "/issues", Reply([], status, {header: value}))
    with pytest.raises(ServiceError, match="not at the address of GitHub"):
        repository.open_issues([])
    assert other.requests == []


def test_a_redirect_loop_ends(github, repository):
    github.fail("GET", "/1", Reply({}, 301, {"location": "1"}), times=99)
    with pytest.raises(ServiceError, match="redirected"):
        repository.issue(1)


def test_text_is_masked_and_kept_within_the_limits(github, repository):
    repository.create_issue(MARKER, "[ISS-0001] " + "t" * 999, f"{TOKEN} " + "b" * 70_000, [])
    [issue] = github.filed
    assert TOKEN not in issue["body"]
    assert issue["body"].endswith("(cut at GitHub's limit)")


@pytest.mark.parametrize("login", ["evolver-bot", "acme-evolver[bot]"])
@pytest.mark.parametrize(
    ("author", "counts"),
    [
        (None, True),
        ("maintainer", True),
        ("github-actions[bot]", True),
        ("reader", False),
        ("stranger", False),
        ("another-app[bot]", False),
    ],
)
def test_a_marker_counts_only_from_us_or_a_writer(github, repository, login, author, counts):
    github.login = login
    github.add_issue("[ISS-0001] Check the logs", f"{MARKER}\nText", author=author or login)
    assert ("ISS-0001" in repository.filed) == counts


def test_a_quoted_marker_does_not_count(github, repository):
    github.add_issue("About ISS-0001", f"> {MARKER}\n{MARKER}", author="maintainer")
    assert repository.filed == {}


def test_a_repository_is_public_unless_github_says_otherwise(github, repository):
    github.fail("GET", NAME, Reply("down", 500), times=5)
    assert not repository.takes_conversations
    github.fail("GET", NAME, Reply({"full_name": NAME}))
    assert not open_repository(load_settings()).takes_conversations
    assert open_repository(load_settings()).takes_conversations


def test_the_token_comes_from_the_file_then_the_variables_then_the_command(github, pytester, monkeypatch):
    pytester.makepyprojecttoml(
        '[tool.replayer.github]\ntoken_file = "token"\ntoken_command = "echo from-command"'
    )
    file = pytester.path / "token"
    file.write_bytes(b"\xef\xbb\xbffrom-file\r\n")
    monkeypatch.setenv("GH_TOKEN", "from-gh")
    found = []
    for remove in (
        file.unlink,
        lambda: monkeypatch.setenv("GITHUB_TOKEN", ""),
        lambda: monkeypatch.delenv("GH_TOKEN"),
    ):
        found.append(open_repository(load_settings()).api.token)
        remove()
    found.append(open_repository(load_settings()).api.token)
    assert found == ["from-file", TOKEN, "from-gh", "from-command"]


@pytest.mark.parametrize(
    "origin",
    ["git@git.example:acme/agent.git", "https://git.example/acme/agent/", "ssh://git@git.example/acme/agent"],
)
def test_the_repository_is_named_by_origin(github, pytester, monkeypatch, origin):
    monkeypatch.delenv("GITHUB_REPOSITORY")
    git(pytester.path, "init", "-q")
    git(pytester.path, "remote", "add", "origin", origin)
    assert open_repository(load_settings()).name == NAME


@pytest.mark.parametrize("name", ["", "agent", "acme/..", "acme/agent/issues", "acme/agent?x=1"])
def test_a_bad_repository_name_is_refused(github, monkeypatch, name):
    monkeypatch.setenv("GITHUB_REPOSITORY", name)
    with pytest.raises(SettingsError, match='repository = "owner/name"'):
        open_repository(load_settings())
