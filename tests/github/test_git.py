import base64
import os
import shutil
import subprocess
from urllib.parse import urlsplit

import pytest

from pytest_replayer.base.errors import ReplayerError
from pytest_replayer.github.git import Clone, choose_remote
from tests.support.github import NAME, TOKEN
from tests.support.github_fixtures import git
from tests.support.servers import Reply

CLONE_URL = f"https://git.example/{NAME}.git"


@pytest.fixture
def clone(team, tmp_path):
    def make(url=str(team.remote)):
        (folder := tmp_path / "clone").mkdir()
        made = Clone(folder, url, "main", token=TOKEN, author="evolver-bot")
        made.start("evolver/x", "main")
        return made

    return make


def write(clone, *paths):
    for path in paths:
        (clone.folder / path).parent.mkdir(parents=True, exist_ok=True)
        (clone.folder / path).write_text("text")


@pytest.mark.parametrize(
    ("origin", "used"),
    [
        ("/srv/git/agent.git", True),
        ("git@git.example:Acme/agent.git", True),
        ("git@git.example:somebody/agent.git", False),
        ("git@mirror.example:acme/agent.git", False),
        ("https://user:password@git.example/acme/agent.git", False),
        ("", False),
    ],
)
def test_work_goes_to_the_repository_whose_visibility_was_checked(origin, used):
    assert choose_remote(origin, NAME, CLONE_URL) == (origin if used else CLONE_URL)


def test_over_http_the_token_reaches_the_remote_and_no_argument_or_file(team, clone, serve, monkeypatch):
    wanted = "Basic " + base64.b64encode(f"x-access-token:{TOKEN}".encode()).decode()

    def git_over_http(request):
        if request.headers.get("authorization") != wanted:
            return Reply("", 401, {"www-authenticate": 'Basic realm="git"'})
        parts = urlsplit(request.path)
        environment = {
            "PATH": os.environ["PATH"],
            "GIT_PROJECT_ROOT": str(team.remote.parent),
            "GIT_HTTP_EXPORT_ALL": "1",
            "REMOTE_USER": "bot",
            "REQUEST_METHOD": request.method,
            "PATH_INFO": parts.path,
            "QUERY_STRING": parts.query,
            "CONTENT_TYPE": request.headers.get("content-type", ""),
            "GIT_PROTOCOL": request.headers.get("git-protocol", ""),
        }
        output = run(["git", "http-backend"], input=request.body, env=environment, capture_output=True).stdout
        head, _, body = output.partition(b"\r\n\r\n")
        return Reply(body, headers=dict(line.lower().split(": ", 1) for line in head.decode().splitlines()))

    run, commands = subprocess.run, []
    monkeypatch.setattr(
        subprocess, "run", lambda command, **more: commands.append(command) or run(command, **more)
    )
    (team.folder / ".gitconfig").write_text("[credential]\nhelper = store\n")  # that folder is HOME too
    made = clone(f"{serve(git_over_http).url}/remote.git")
    write(made, "cases/A/expected.md")
    made.commit(["cases"], "Add A")
    made.push()
    assert team.changed("evolver/x") == ["cases/A/expected.md"]
    assert TOKEN not in repr(commands)
    files = [path for folder in (made.folder, team.folder) for path in folder.rglob("*") if path.is_file()]
    assert not [path for path in files if TOKEN.encode() in path.read_bytes()]


def test_only_the_named_folders_are_committed(team, clone):
    made = clone()
    write(made, "cases/A/expected.md", "cases/A/.draft.tmp", "pyproject.toml", ".github/workflows/x.yml")
    assert made.commit(["cases", "issues"], "Add A")
    assert not made.commit(["cases", "issues"], "Again")
    made.push()
    assert team.changed("evolver/x") == ["cases/A/expected.md"]


def test_a_link_in_the_repository_leads_no_write_outside(team, clone, tmp_path):
    (team.folder / "issues").symlink_to(tmp_path)
    git(team.folder, "add", "issues")
    git(team.folder, "commit", "-q", "-m", "Link")
    git(team.folder, "push", "-q", "origin", "main")
    assert not (clone().folder / "issues").is_symlink()


def test_only_its_own_branches_are_written(clone):
    with pytest.raises(ReplayerError, match="never writes to the branch main"):
        clone().start("main", "main")


def test_what_a_person_pushed_meanwhile_is_not_overwritten(team, clone):
    made = clone()
    write(made, "cases/A/expected.md")
    made.commit(["cases"], "Add A")
    made.push()
    team.push("evolver/x", {"cases/A/expected.md": "by hand"})
    write(made, "cases/B/expected.md")
    made.commit(["cases"], "Add B")
    with pytest.raises(ReplayerError, match="`git push` failed"):
        made.push()
    assert team.read("evolver/x", "cases/A/expected.md") == "by hand"


@pytest.mark.skipif(not shutil.which("git-lfs"), reason="needs git-lfs")
def test_a_file_in_git_lfs_is_uploaded_and_can_be_read_again(team, clone):
    git(team.folder, "lfs", "install")
    team.push("main", {".gitattributes": "*.gz filter=lfs -text\n"})
    made, path = clone(), "cases/A/snapshot/recording-1.json.gz"
    write(made, path)
    made.commit(["cases"], "Add A")
    made.push()
    shutil.rmtree(made.folder)
    again = clone()
    again.start("evolver/x", "evolver/x")
    again.fetch_large_files([again.folder / path])
    assert (team.read("evolver/x", path)[:7], (again.folder / path).read_text()) == ("version", "text")
