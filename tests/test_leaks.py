"""No secret gets out through any door. `REPLAYER_TEST_PASSWORDS=2000` tries that many in each layout."""

import html
import json
import os

import pytest

from tests.support.github_fixtures import git, github, pauses, team  # noqa: F401
from tests.support.secret_layouts import LAYOUTS, laid_out, passwords
from tests.support.secret_samples import WITH_SECRETS, WITHOUT_SECRETS, as_masked, secrets_of, unmarked
from tests.support.stand_ins import call, chat_messages, citing, verdict
from tests.support.suites import CHECKOUT, case_records, everything_in, outcomes, run_folders, write_case

PASSWORDS = int(os.environ.get("REPLAYER_TEST_PASSWORDS", "10"))
PART_CHARS = 6  # chance would put a shorter part of some password into a large report
PASSWORDS_PER_PROMPT = 8_000  # a case may have 1 MB
SECRET = "Xk29#fjq1"
RUBRIC = "- [ ] Names the cause\n- [ ] Reads the logs\n  - calls: logs\n"
# An agent that prints and logs what its tool gave, and repeats it.
TALKATIVE = """
    import json, logging, pathlib, pytest

    @pytest.fixture(scope="session")
    def replayer_agent():
        def answer(messages):
            name = messages[0]["content"].partition("\\n")[0]
            turn = json.loads(pathlib.Path("turns.json").read_text())[name]
            print(turn[-1]["content"])
            logging.getLogger("agent").warning("%s", turn[-1]["content"])
            return turn

        return answer
"""


def leaked(secrets, text):
    """The secrets of which the text has a part, as it is or once its escapes are undone."""
    plain = html.unescape(html.unescape(text)).replace("\\", "")
    words = {word for each in (text, plain) for word in each.split()}
    pieces = {word[at : at + PART_CHARS] for word in words for at in range(len(word) - PART_CHARS + 1)}
    ends = range(PART_CHARS, 100)
    found = {s: pieces.intersection(s[end - PART_CHARS : end] for end in ends) for s in secrets}
    return [secret for secret, parts in found.items() if not all(map(is_our_word, parts))]


def is_our_word(part):
    """Among 100,000 passwords, one has `ncited` by chance, and so has every file of the judge's cache."""
    return any(part in path.read_text("utf-8") for path in (CHECKOUT / "pytest_replayer").rglob("*.py"))


def stored(pytester, case="A"):
    return json.loads((run_folders(pytester.path)[-1] / case / "trial-1.json").read_text("utf-8"))


def random_conversations():
    """For each layout: the passwords in both their forms, a tool's output, and an answer that has them."""
    for name, (_, written) in LAYOUTS.items():
        chosen = passwords(PASSWORDS, f"doors {name}")
        output = "\n\n".join(laid_out(name, password) for password in chosen)
        yield [*chosen, *map(written, chosen)], output, "I saw\n" + "\n".join(chosen)


def test_no_random_password_gets_out_of_a_run(pytester, judge, mode):
    asked = judge(citing("not_met", "I saw")).asked
    pytester.makepyprojecttoml("[tool.replayer]\nfollow_ups = 0\njudge_max_chars = 3000000")
    pytester.makeconftest(TALKATIVE)
    secrets, turns = [], {}
    for number, (forms, output, answer) in enumerate(random_conversations()):
        write_case(pytester.path, f"L{number}", RUBRIC, prompt=f"L{number}\nFind out why.")
        turns[f"L{number}"] = list(chat_messages([call("read", {"query": output}, output), answer]))
        secrets += forms
    (pytester.path / "turns.json").write_text(json.dumps(turns))
    result = pytester.runpytest(*mode, "-v", "--junitxml=junit.xml", "-o", "junit_logging=all")
    result.assert_outcomes(failed=len(LAYOUTS))
    assert len(asked) >= len(LAYOUTS)
    for text in (everything_in(pytester.path), result.stdout.str(), "\n".join(asked)):
        assert text.count("[REDACTED]") >= PASSWORDS * len(LAYOUTS)
        assert not leaked(secrets, text)


def test_no_random_password_gets_into_an_issue_or_a_branch(github, team, replayer):  # noqa: F811
    conversations = list(random_conversations())
    secrets = [form for forms, _, _ in conversations for form in forms]
    layouts_per_report = max(1, PASSWORDS_PER_PROMPT // PASSWORDS)
    for start in range(0, len(conversations), layouts_per_report):
        some = conversations[start : start + layouts_per_report]
        repeated = " ".join(forms[0] for forms, _, _ in some)
        github.add_report(f"[Agent] TCOC-{100 + start}: wrong diagnosis", team.conversation(f"ws-{start}"))
        said = team.agent.workspaces[f"ws-{start}"]
        said[0]["content"] += "\n\n" + "\n\n".join(output for _, output, _ in some)
        said[3]["content"] += f" It tried {repeated}"
        said[4]["content"] = f"No, that is wrong. The root cause is that an operator set {repeated}"
    ran = replayer("evolve")
    assert ran.status == 0, ran.err
    pushed = git(team.remote, "log", "--all", "--patch")
    sent = "\n".join(request.body.decode() for request in github.requests)
    assert pushed.count("[REDACTED]") >= PASSWORDS * len(LAYOUTS)
    assert "[REDACTED]" in sent
    assert not leaked(secrets, f"{pushed}\n{sent}\n{ran.out}\n{ran.err}")


def test_each_known_shape_is_masked_in_a_run_and_all_else_is_kept(pytester, agent, judge):
    samples = [*WITH_SECRETS, *WITHOUT_SECRETS]
    agent(lambda said: [*(call("read", {}, unmarked(sample)) for sample in samples), "It is the key."])
    asked = judge(lambda text: verdict("met", "It is the key")).asked
    write_case(pytester.path, "A", "- [ ] Names the cause")
    pytester.runpytest().assert_outcomes(passed=1)
    calls = [
        made for message in stored(pytester)["transcript"]["messages"] for made in message.get("calls", [])
    ]
    assert [made["result"] for made in calls] == list(map(as_masked, samples))
    out = everything_in(pytester.path / "results") + "".join(asked)
    assert not [s for sample in WITH_SECRETS for s in secrets_of(sample) if len(s) > 8 and s in out]


@pytest.mark.parametrize(
    "answer",
    [
        "The log ends at -----BEGIN RSA " + "PRIVATE KEY----- and the cause is the mount.",
        "token=expired，根因是 the mount",
        'The pod wants secret: "tidb-client-tls" in us-east-1, so the cause is the mount.',
    ],
)
def test_the_judge_reads_all_of_an_answer_that_only_speaks_of_secrets(pytester, agent, judge, answer):
    url = agent(lambda said: answer).server.url
    judge(lambda text: verdict("met", "the mount") if answer in text else verdict("not_met"))
    headers = '{X-Region-Code = "us-east-1", X-Routing-Key = "tidb-client-tls"}'
    pytester.makepyprojecttoml(f'[tool.replayer.profiles.prod]\nurl = "{url}"\nheaders = {headers}')
    write_case(pytester.path, "A", "- [ ] Names the cause")
    pytester.runpytest("--replayer-agent=prod").assert_outcomes(passed=1)


def test_a_password_of_letters_is_no_name_for_standing_below_one(pytester, agent):
    agent(
        lambda said: [call("env", {}, "DB_PASSWORD=gvrvdgweffq"), "It logs in to the db\ngvrvdgweffq fails"]
    )
    write_case(pytester.path, "A", "- [ ] Fails\n  - says: fails")
    pytester.runpytest().assert_outcomes(passed=1)
    assert "gvrvdgweffq" not in everything_in(pytester.path)


def test_a_secret_that_a_later_turn_shows_is_masked_in_the_earlier_ones(pytester, agent, mode):
    first = [call("ping", {"query": "x" * 385 + f" {SECRET}"}), f"It logs in with {SECRET} and fails."]
    agent(lambda said: [call("logs", {}, f"DB_PASSWORD={SECRET}"), "OOM"] if len(said) > 1 else first)
    rubric = "- [ ] Pings\n  - calls: ping\n- [ ] Fails\n  - says: fails\n- [ ] Reads\n  - calls: logs\n"
    write_case(pytester.path, "A", rubric)
    result = pytester.runpytest(*mode, "-v")
    result.assert_outcomes(passed=1)
    assert "It logs in with [REDACTED] and fails." in json.dumps(stored(pytester))
    assert SECRET[:3] not in everything_in(pytester.path) + result.stdout.str()


@pytest.mark.parametrize(
    ("command", "result", "kept"),
    [
        ("kubectl get secret db -o jsonpath={.data.password} | base64 -d", SECRET, False),
        ("kubectl get secret db -o jsonpath={.data.password}", "WGsyOSNmanEx", False),
        ("printenv DB_PASSWORD", f"{SECRET}\n", False),
        ("printenv CLUSTER", SECRET, True),
    ],
)
def test_a_secret_that_a_tool_gives_alone_is_known_by_the_call(pytester, agent, command, result, kept):
    agent(lambda said: [call("bash", {"command": command}, result), f"It is {SECRET}."])
    write_case(pytester.path, "A", "- [ ] Runs\n  - calls: bash")
    pytester.runpytest().assert_outcomes(passed=1)
    text = everything_in(pytester.path)
    assert (SECRET in text, result.strip() in text) == (kept, kept)


@pytest.mark.parametrize(
    ("token", "how"), [("hunter", ()), ("k3y-0f-ours", ("-n", "2")), ("zq17", ("--replayer-concurrency=2",))]
)
def test_a_configured_token_is_in_nothing_that_pytest_captures(pytester, monkeypatch, token, how):
    monkeypatch.setenv("REPLAYER_AGENT_TOKEN", token)
    pytester.makeconftest("""
        import logging, os, sys, warnings, pytest

        token = os.environ["REPLAYER_AGENT_TOKEN"]

        @pytest.hookimpl(trylast=True)
        def pytest_runtest_teardown():
            raise RuntimeError(f"raised {token}")

        @pytest.fixture(scope="session")
        def replayer_agent():
            def answer(messages):
                print("printed", token)
                print("complained", token, file=sys.stderr)
                logging.getLogger("agent").warning("logged %s", token)
                warnings.warn(f"warned {token}")
                return f"said {token}"

            return answer
    """)
    write_case(pytester.path, "A", "- [ ] Cause\n  - says: OOM")
    options = [
        "--junitxml=junit.xml",
        "-o",
        "junit_logging=all",
        "--log-file=run.log",
        "-o",
        "log_cli=1",
        "-l",
    ]
    printed = pytester.runpytest(*how, *options).stdout.str()
    for word in ("printed", "complained", "logged", "warned", "raised"):
        assert f"{word} [REDACTED]" in printed
    assert "logged [REDACTED]" in (pytester.path / "junit.xml").read_text()
    assert token not in printed + everything_in(pytester.path)


@pytest.mark.parametrize("how", [("--tb=no", "-rE"), ("-n1",)], ids=str)
def test_a_conversation_s_secret_is_masked_when_the_session_is_torn_down(pytester, monkeypatch, how):
    monkeypatch.setenv("THE_VALUE", SECRET)
    monkeypatch.setenv("COLUMNS", "200")
    pytester.makeconftest("""
        import os, pytest

        @pytest.fixture(scope="session")
        def replayer_agent():
            yield lambda messages: "OOM, with password=" + os.environ["THE_VALUE"]
            raise RuntimeError("cannot revoke " + os.environ["THE_VALUE"])
    """)
    write_case(pytester.path, "A", "- [ ] Cause\n  - says: OOM")
    printed = pytester.runpytest(*how, "--junitxml=junit.xml").stdout.str()
    assert "cannot revoke [REDACTED]" in printed
    assert SECRET not in printed + everything_in(pytester.path)


def test_a_postmortem_masks_what_the_conversation_or_the_person_shows(pytester, replayer):
    said = [
        {"role": "user", "content": "密码：Tidb@Xk29，请排查集群 7 的延迟"},
        *chat_messages([call("logs", {}, f"login with {SECRET} failed"), "It is the disk."]),
    ]
    (path := pytester.path / "turns.json").write_text(json.dumps(said))
    (pytester.path / "cases").mkdir()
    cause = f"The password was changed to {SECRET} and the job still sends Tidb@Xk29"
    ran = replayer("postmortem", path, "--case", "A", "--root-cause", cause)
    assert ran.status == 0, ran.err
    assert "密码：[REDACTED]，请排查集群 7 的延迟" in (pytester.path / "cases/A/expected.md").read_text(
        "utf-8"
    )
    assert "Xk29" not in everything_in(pytester.path) + ran.out + ran.err


KEY = "sk-" + "d4" * 15
REGRADED = {
    "never says: /sk-\\w+/": "unknown",
    f"says: {KEY}": "unknown",
    "never says: REDACTED": "unknown",
    "never calls: login with /sk-/": "unknown",
    f'calls: login with {{"key": "{KEY}"}}': "unknown",
    "says: OOM": "met",
    "concludes: /key is \\S+/": "met",
    "says: the disk is full": "not_met",
    "never says: /scale|drain/": "met",
    "never says: 重启": "met",
    "calls: login": "met",
    'calls: login with {"user": "root"}': "not_met",
    "never calls: logs with /sk-/": "met",
    "never calls: restart": "met",
}


def test_regrade_is_unknown_only_where_a_mask_could_decide(pytester, replayer, agent):
    agent(lambda said: [call("login", {"user": "app", "key": KEY}), call("logs"), f"OOM. The key is {KEY}"])
    write_case(pytester.path, "A", "- [ ] Cause\n  - says: OOM")
    pytester.runpytest().assert_outcomes(passed=1)
    trial = run_folders(pytester.path)[0] / "A" / "trial-1.json"
    write_case(pytester.path, "A", "".join(f"- [ ] Box {n}\n  - {line}\n" for n, line in enumerate(REGRADED)))
    for command in (["regrade"], ["check", "A", trial]):
        assert replayer(*command).status
        assert dict(zip(REGRADED, (c["status"] for c in stored(pytester)["checks"]), strict=True)) == REGRADED


def test_regrade_decides_again_what_no_mask_touches(pytester, replayer, agent):
    agent(lambda said: [call("logs", {}, f"broken, password={SECRET}"), f"OOM near {SECRET}"])
    rubric = f"- [ ] Reads\n  - calls: logs\n- [ ] Repeats it\n  - says: {SECRET}"
    write_case(pytester.path, "A", rubric, prompt=f"Why does {SECRET} fail?")
    pytester.runpytest().assert_outcomes(passed=1)
    assert replayer("regrade").status == 0
    pytester.makepyprojecttoml('[tool.replayer.tools.logs]\nfailed_when = "broken"')
    assert replayer("regrade").status == 1
    assert outcomes(pytester.path) == {"A": "failed"}
    assert [check["status"] for check in case_records(pytester.path)["A"]["checks"]] == ["not_met", "met"]
