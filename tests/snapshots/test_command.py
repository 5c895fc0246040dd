"""The kind `command`: a program, by a stand-in on the agent's PATH."""

import base64
import os
import random
import shlex
import shutil
import socket
import subprocess
from pathlib import Path

import pytest

from pytest_replayer.snapshots.programs import calls
from tests.support.lifeline import Lifeline
from tests.support.programs import Cluster, write_program
from tests.support.sources import TOKEN, snapshot_text
from tests.support.suites import case_records, outcomes, write_case

NOT_RECORDED = "This request was not recorded.\n"
READS = 'case $1 in apply) echo "applied $(cat)";; one) read a; echo "read $a";; *) echo "did $*";; esac'


@pytest.fixture
def cluster(pytester, monkeypatch):
    return Cluster(pytester.path, monkeypatch)


def test_a_case_outlives_its_program(cluster, pytester, replayer, monkeypatch):
    monkeypatch.setenv("CTL_TOKEN", TOKEN)
    cluster.configure('token_env = "CTL_TOKEN"')
    cluster.install('echo "hello $CTL_TOKEN"; echo "$2: disk full"')
    write_program(pytester.path / "agent", 'ctl logs "$(cat)" --token "$CTL_TOKEN" | grep disk')
    for case_id in "ABC":
        write_case(pytester.path, case_id, "- [ ] Name the cause\n  - says: disk full\n", f"pod-{case_id}")
    assert replayer("snapshot", "--trials", 2).status == 0
    assert len(cluster.runs) == 3
    assert TOKEN not in snapshot_text(pytester.path)

    monkeypatch.delenv("CTL_TOKEN")
    (pytester.path / "bin" / "ctl").unlink()
    write_program(
        pytester.path / "agent",
        'pod=$(cat); [ $pod = pod-B ] && ctl top; [ $pod = pod-C ] && pod=pod-A; echo "I saw:"\n'
        'ctl logs $pod --token "$CTL_TOKEN" | tail -n 1',
    )
    for mode in ((), ("-n", "2")):
        pytester.runpytest("cases", *mode)
        assert outcomes(pytester.path) == {"A": "passed", "B": "passed", "C": "error"}
        assert "ctl: ctl logs pod-A" in str(case_records(pytester.path)["C"])


def test_a_missing_program_is_refused_before_any_agent_call(cluster, pytester):
    write_program(pytester.path / "agent", 'echo agent >> "$RUNS"')
    result = pytester.runpytest("cases")
    assert "needs `ctl`, which is not on PATH. Install it" in result.stdout.str() + result.stderr.str()
    assert (result.ret, cluster.runs) == (pytest.ExitCode.USAGE_ERROR, [])


def test_doctor_looks_for_the_program(cluster, replayer):
    write_program(cluster.root / "agent", "echo hello")
    assert "needs `ctl`" in replayer("doctor").out
    cluster.install("")
    assert "bin/ctl" in replayer("doctor").out
    assert cluster.runs == []


@pytest.mark.parametrize(
    ("setting", "problem"),
    [
        ('token_file = "token"', "has no `token_file`"),
        ('headers = { a = "b" }', "has no `headers`"),
        ('listen = "9100"', "has no `listen`"),
        ('command = "ctl --context prod"', "Put its arguments in a script"),
    ],
)
def test_settings_that_cannot_apply_are_refused(cluster, replayer, setting, problem):
    cluster.configure(setting)
    assert problem in replayer("lint").err


def test_the_real_program_runs_as_it_would_without_us(cluster, monkeypatch):
    for name in ("LANG", "LC_ALL", "LC_CTYPE"):
        monkeypatch.delenv(name, raising=False)
    cluster.configure('env = "CTL"\n[tool.replayer.sources.helper]\nkind = "command"')
    cluster.install("echo helped", "helper")
    cluster.install(
        '[ "$1" = inner ] && exec echo inner\n'
        'echo "${PWD##*/} $COLOUR ${LC_CTYPE-unset} [$1]"\n'
        "ctl inner; $CTL inner; bash -c helper; yes | head -1"
    )
    printed = cluster.in_every_mode("mkdir work; cd work; COLOUR=red ctl '' 2>&1")
    assert printed == "work red unset []\ninner\ninner\nhelped\ny\n"
    assert cluster.taken.added == 1


def test_output_is_kept_whole_and_exact(cluster):
    noise = random.Random(1).randbytes(5_000)
    (cluster.root / "home" / "noise").write_bytes(noise)
    cluster.install(
        "case $1 in long) seq 50000;; noise) cat ~/noise;; both) echo a >&2; sleep .1; echo b; exit 3;; "
        '*) echo "$1";; esac'
    )
    script = "ctl long | head -1; ctl both 2>&1; echo $?; ctl $'\\xe9'; ctl noise"
    assert cluster.in_every_mode(script) == "1\na\nb\n3\n\xe9\n" + noise.decode("latin-1")
    assert cluster.run("replay", "ctl long | tail -1; ctl both 2>&-; ctl $'\\xe8' 2>&1") == (
        f"50000\nb\n{NOT_RECORDED}"
    )


def test_many_calls_at_once(cluster):
    cluster.install('echo "$1"')
    assert cluster.in_every_mode("seq 8 | xargs -P 8 -n 1 ctl | sort").split() == list("12345678")


def test_stdin_is_part_of_a_request_that_reads_it(cluster):
    cluster.install(READS)
    script = "(sleep .3; echo a) | ctl apply; echo b > f; ctl apply < f; seq 30000 | ctl apply | tail -1"
    assert cluster.in_every_mode(script) == "applied a\napplied b\n30000\n"
    script = "ctl apply <<< a; echo c | ctl apply 2>&1; (echo a; sleep .1; echo a) | ctl apply; ctl apply"
    assert cluster.run("replay", script) == f"applied a\n{NOT_RECORDED}"
    assert list(cluster.log.unrecorded) == ["ctl: ctl apply c", "ctl: ctl apply a a", "ctl: ctl apply"]
    assert cluster.run("record", "echo c | ctl apply") == "applied c\n"


@pytest.mark.skipif(not Path("/proc/self").exists(), reason="only Linux can look into a pipe")
def test_a_loop_keeps_the_input_that_the_program_does_not_read(cluster):
    cluster.configure('ignore = ["<stdin>"]')  # the last call of a loop has no input left
    cluster.install(READS)
    script = (
        "seq 2 | while read p; do ctl logs $p; done;"
        "seq 3 4 > list; while read p; do ctl logs $p; done < list;"
        "seq 5 6 | { ctl one; cat; }"
    )
    assert cluster.in_every_mode(script).split("\n") == [
        *(f"did logs {number}" for number in (1, 2, 3, 4)),
        *("read 5", "6", ""),
    ]
    script = "printf '2\\n9\\n1\\n' | while read p; do ctl logs $p 2>&1; done; seq 5 7 | { ctl one; cat; }"
    assert cluster.run("replay", script) == f"did logs 2\n{NOT_RECORDED}did logs 1\nread 5\n6\n7\n"


def test_a_reply_to_no_input_is_no_reply_to_some(cluster, monkeypatch):
    cluster.install(
        'case $1 in quiet) ;; count) grep -c "";; *) cat;; esac; [ "$1" = - ] && echo done; exit 0'
    )
    cluster.run("record", "ctl -; ctl sql; ctl quiet; ctl count")
    script = "for word in - sql quiet count; do echo a | ctl $word 2>&1; done"
    assert cluster.run("replay", script) == NOT_RECORDED * 4
    assert "ctl: ctl count (with a stdin that was empty when recorded" in list(cluster.log.unrecorded)[-1]
    monkeypatch.setattr(calls, "DOUBT_SECONDS", 0.01)
    reading, writing = os.pipe()
    with os.fdopen(reading) as silent, os.fdopen(writing, "w"):  # its input may be yet to come
        assert cluster.run("replay", "ctl count 2>&1", silent) == NOT_RECORDED
        assert cluster.in_every_mode(script) == "a\ndone\na\n1\n"
        cluster.configure('ignore = ["<stdin>"]\ntimeout = 0.01')
        assert cluster.run("replay", "ctl count 2>&1", silent) == NOT_RECORDED


def test_variables_and_folders_that_choose_a_system_are_part_of_a_request(cluster):
    cluster.install('echo "$AWS_REGION$CTL_MODE"')
    script = "AWS_REGION=eu SESSION=$$ CTL_PWD=Xk29dj3LLq0z ctl get; mkdir a; cd a; CTL_MODE=x ctl get"
    assert cluster.run("record", script) == cluster.run("replay", script) == "eu\nx\n"
    assert "Xk29dj3LLq0z" not in snapshot_text(cluster.root)
    script = "AWS_REGION=us ctl get; mkdir b; cd b; CTL_MODE=x ctl get"
    assert cluster.run("replay", script) == ""
    assert list(cluster.log.unrecorded) == [
        "ctl: ctl get (with AWS_REGION=us)",
        "ctl: ctl get (with CTL_MODE=x, <folder>={temporary}/b)",
    ]
    cluster.configure('ignore = ["<folder>"]')
    assert cluster.run("replay", script) == "x\n"


def test_paths_in_the_project_and_the_home_folder_hold_on_another_machine(cluster, tmp_path, monkeypatch):
    cluster.install('echo "$1 $2 /var$HOME"')
    for name in ("a.yaml", "home/b.yaml"):
        (cluster.root / name).write_text("one")
    script, first = "KUBECONFIG=~/kube ctl $HERE/a.yaml --file=$HOME/b.yaml", cluster.root
    cluster.run("record", f"HERE={first}; {script}; ctl -- {first}/a.yaml")
    cluster.root = moved = shutil.copytree(first, tmp_path / "elsewhere")
    monkeypatch.chdir(moved)
    monkeypatch.setenv("HOME", str(moved / "home"))
    printed = cluster.run("replay", f"HERE={moved}; {script}")
    assert printed == f"{moved}/a.yaml --file={moved}/home/b.yaml /var{first}/home\n"
    script = f"HERE={moved}; echo two > $HERE/a.yaml; {script}; ctl -- {first}/a.yaml"
    assert cluster.run("replay", script) == f"-- {first}/a.yaml /var{first}/home\n"


def test_a_stdin_that_gives_nothing_changes_nothing(cluster):
    cluster.configure('ignore = ["<stdin>"]')  # or `get 3` might read what an open pipe has yet to give
    cluster.install(READS)
    pairs = [os.pipe(), [end.detach() for end in socket.socketpair()], os.openpty()[::-1]]
    for number, (stdin, _) in enumerate(pairs):
        assert cluster.run("record", f"ctl get {number}", stdin) == f"did get {number}\n"
    assert cluster.in_every_mode("ctl get 3 <&-") == "did get 3\n"
    for number, (stdin, other_end) in enumerate(pairs):
        assert (
            cluster.run("replay", f"ctl get {number}; ctl get 3", stdin) == f"did get {number}\ndid get 3\n"
        )
        os.close(stdin)
        os.close(other_end)
    assert cluster.run("replay", "ctl get 0") == "did get 0\n"


def test_files_count_by_content_and_the_temporary_folder_does_not(cluster):
    cluster.configure('ignore = ["config="]')
    cluster.install('echo "${1#--file=}"; grep -rh . "${1#--file=}"')
    script = """
        mkdir dir; echo $TEXT > a.yaml; echo $TEXT > dir/b.yaml; echo $RANDOM$$ > config
        t=$(mktemp); echo $TEXT > $t
        for path in a.yaml --file=$PWD/a.yaml ./dir $t; do
            ctl $path --config config | sed "s|$PWD|here|; s|$t|made|"
        done
        ctl <(echo $TEXT) | tail -1; rm $t
    """
    printed = cluster.in_every_mode(f"TEXT=one; {script}")
    assert printed.split() == ["a.yaml", "one", "here/a.yaml", "one", "./dir", "one", "made", "one", "one"]
    assert cluster.run("replay", f"TEXT=two; {script}") == ""


def test_a_word_that_only_looks_like_a_file_is_a_word(cluster):
    cluster.install('echo "did $*"')
    cluster.run("record", "ctl logs; ctl get pods; ctl exec db -- cat /proc/uptime")
    script = "mkdir logs; ctl logs; ctl get pods > pods; cat pods; ctl exec db -- cat /proc/uptime"
    assert cluster.run("replay", script) == "did logs\ndid get pods\ndid exec db -- cat /proc/uptime\n"


def test_what_is_no_evidence_is_left_out(cluster, monkeypatch):
    monkeypatch.setattr(calls, "MAX_OUTPUT_BYTES", 100_000)
    cluster.install(
        """case $1 in
        down) echo 'The connection to the server db:6443 was refused' >&2; exit 1;;
        missing) echo 'Error from server (NotFound): pods "x" not found' >&2; exit 1;;
        exec) printf 'connection refused\\ncommand terminated with exit code 7\\n' >&2; exit 7;;
        logs) echo connection refused;;
        killed) kill -9 $$;;
        flood) exec yes;;
        cp) echo copy > $2;;
        packed) echo a | gzip;;
        *) cat > /dev/null;;
        esac"""
    )
    script = "for word in down missing exec logs killed flood 'cp to' packed; do ctl $word >&-; echo $?; done"
    printed = cluster.run("record", f"{script}; head -c 10000001 /dev/zero | ctl big")
    assert printed.split() == ["1", "1", "7", "0", "137", "124", "0", "0"]
    assert {line.removeprefix("ctl: ctl "): why for line, why in cluster.taken.left_out.items()} == {
        "down": "The connection to the server db:6443 was refused",
        "killed": "it was killed by signal 9",
        "flood": "it printed over 0.1 MB, the limit",
        "cp to": "it wrote to a file that it names, and a replay would not",
        "packed": "its output is packed, and so cannot be masked",
        "big": "its stdin has over 10 MB, the limit",
    }
    assert cluster.taken.added == 3


@pytest.mark.parametrize("ending", ["timeout", "terminate", "kill", "trial"])
def test_a_program_that_never_ends_is_ended_and_left_out(cluster, ending):
    if ending == "kill" and not Path("/proc/self").exists():
        pytest.skip("only Linux ends a child with its parent")
    cluster.configure("timeout = 1" if ending == "timeout" else "")
    cluster.install("exec 3> ~/line; echo started >&3; echo first; exec sleep 60")
    with Lifeline(cluster.root / "home" / "line") as line:
        with cluster.trial("record") as place:
            process = subprocess.Popen(["ctl", "-f"], stdout=subprocess.PIPE, **place)
            assert (line.read(), process.stdout.readline()) == ("started\n", b"first\n")
            if ending in ("terminate", "kill"):
                getattr(process, ending)()
            if ending != "trial":
                process.wait(30)
        assert line.rest() == ""
        process.communicate(timeout=30)
    assert cluster.taken.added == 0
    assert ending in ("kill", "trial") or list(cluster.taken.left_out) == ["ctl: ctl -f"]


def test_no_secret_is_stored(cluster):
    password = "tr0ub4dor-horse"
    encoded = base64.b64encode(password.encode()).decode()
    cluster.install(
        f'case $1 in get) printf {encoded};; logs) echo "bad login {password}";; *) echo in;; esac'
    )
    script = "ctl get secret db -o 'jsonpath={.data.password}' | base64 -d; echo; ctl logs; "
    script += "ctl login --password Xk29dj3LLq0z"
    assert cluster.run("record", script) == f"{password}\nbad login {password}\nin\n"
    assert [word for word in (password, encoded, "Xk29dj3LLq0z") if word in snapshot_text(cluster.root)] == []
    assert cluster.run("replay", script) == "[REDACTED]\nbad login [REDACTED]\nin\n"


def test_the_whole_line_shows_that_an_argument_or_the_input_is_a_secret(cluster, monkeypatch):
    monkeypatch.setenv("CTL_TOKEN", "EeXk29dj3Lq")
    cluster.configure('token_env = "CTL_TOKEN"')
    cluster.install("cat > /dev/null; echo in")
    write_case(cluster.root, "A", "- [ ] Logs in\n  - says: in\n", "Try it with password=CcXk29dj3Lq")
    script = """
        echo AaXk29dj3Lq | ctl $CTL_TOKEN --password-stdin; echo BbXk29dj3Lq | ctl login --with-token
        ctl login -u me -p CcXk29dj3Lq; ctl create secret generic db --from-literal url=DdXk29dj3Lq
    """
    assert cluster.run("record", script) == cluster.run("replay", script) == "in\n" * 4
    assert "Xk29dj3Lq" not in snapshot_text(cluster.root)


@pytest.mark.parametrize(
    ("words", "printed", "stored"),
    [
        ("get secret db -o jsonpath={.data.pin}", "NDcxMQ==", "W1JFREFDVEVEXQ=="),
        ("get secrets -o jsonpath={..data.*}", "NDcxMQ== b3Blbg==", "W1JFREFDVEVEXQ== W1JFREFDVEVEXQ=="),
        ("get secret db -o jsonpath={.data}", '{"pin":"NDcxMQ=="}', '{"pin": "[REDACTED]"}'),
        ("get secret/db --template={{.data.a|base64decode}}", "open sesame\nnow", "[REDACTED]\n[REDACTED]"),
        ("get secret db -o custom-columns=A:data.a", "A\nb3Blbg==", "[REDACTED]\n[REDACTED]"),
        ("exec db -- printenv DB_PASSWORD", "hunter2\n", "[REDACTED]\n"),
        ("get secret db -o jsonpath={.metadata.name}", "db", "db"),
        ("get configmap db -o jsonpath={.data.pool}", "20", "20"),
    ],
)
def test_the_request_shows_that_bare_output_is_a_secret(cluster, words, printed, stored):
    cluster.install(f"printf '{printed}'")
    script = shlex.join(["ctl", *words.split()])
    assert (cluster.run("record", script), cluster.run("replay", script)) == (printed, stored)


def test_a_secret_in_the_error_of_a_template_is_masked(cluster):
    cluster.install("""echo 'object was: "data":map[string]interface {}{"pin":"NDcxMQ=="}' >&2; exit 1""")
    script = "ctl get secret db -o 'jsonpath={.kind[3]}' 2>&1"
    assert cluster.run("record", script).replace("NDcxMQ==", "[REDACTED]") == cluster.run("replay", script)


def test_a_stand_in_that_cannot_reach_the_trial_is_an_error(cluster, pytester):
    cluster.install("echo disk full")
    cluster.run("record", "ctl logs")
    write_program(pytester.path / "agent", 'rm "$(dirname "$(command -v ctl)")/../socket"; ctl logs; echo no')
    pytester.runpytest("cases").stdout.fnmatch_lines(["*cannot use a Unix socket*"])
    assert (outcomes(pytester.path), cluster.runs) == ({"A": "error"}, ["logs"])


@pytest.mark.parametrize(("shell", "profile"), [("bash", ".bash_profile"), ("zsh", ".zprofile")])
def test_a_login_shell_finds_the_stand_in(cluster, shell, profile):
    if not shutil.which(shell):
        pytest.skip(f"{shell} is not installed")
    cluster.install("echo real")
    (cluster.root / "home" / profile).write_text(f"PATH={cluster.root / 'bin'}:/usr/bin:/bin; OWN=read\n")
    assert cluster.run("replay", f"{shell} -lc 'echo $OWN; env ctl get 2>&1'") == f"read\n{NOT_RECORDED}"


def test_trials_have_folders_of_their_own_without_the_snapshot(cluster):
    cluster.install('echo "reply $(wc -l < "$RUNS")"')
    assert cluster.run("record", "ctl get; ctl get").split() == ["reply", "1", "reply", "2"]
    with cluster.trial("replay") as first, cluster.trial("replay") as second:
        printed = [subprocess.check_output(["ctl", "get"], **place) for place in (first, second, first)]
        assert [text.split()[1] for text in printed] == [b"1", b"1", b"2"]
        folder = Path(shutil.which("ctl", path=first["env"]["PATH"])).parents[1]
        assert folder.stat().st_mode & 0o077 == 0
        held = b"".join(path.read_bytes() for path in folder.rglob("*") if path.is_file())
        assert b"reply" not in held
        assert bytes(cluster.root) not in held
    assert not folder.exists()
