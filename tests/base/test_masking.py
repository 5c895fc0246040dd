import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pytest_replayer.base import masking
from tests.support.secret_layouts import HERE, LAYOUTS, laid_out, parts, passwords
from tests.support.secret_samples import WITH_SECRETS, WITHOUT_SECRETS, as_masked, unmarked

SAMPLES = [*WITH_SECRETS, *WITHOUT_SECRETS]
PIECES = sorted({piece for sample in SAMPLES for piece in unmarked(sample).split(" ")})


@pytest.mark.parametrize("sample", SAMPLES, ids=lambda sample: ascii(sample[:40]))
def test_the_secret_goes_and_nothing_else(sample):
    text, wanted = unmarked(sample), as_masked(sample)
    assert masking.mask(text) == masking.mask(wanted) == wanted
    assert masking.mask(json.dumps({"stdout": text})) == json.dumps({"stdout": wanted})


@pytest.mark.parametrize("name", LAYOUTS)
def test_a_mask_covers_a_random_password_and_stops_at_its_end(name):
    before, after = LAYOUTS[name][0].split(HERE)
    for password in passwords(200, name):
        masked = masking.mask(laid_out(name, password))
        assert (masked[: len(before)], masked[len(masked) - len(after) :]) == (before, after)
        assert not any(part in masked for part in parts(LAYOUTS[name][1](password))), masked


@settings(max_examples=300, derandomize=True, deadline=None)
@given(st.lists(st.sampled_from([*PIECES, " ", "\n", '"', "'", "\\"]), max_size=12).map("".join))
def test_any_mix_of_layouts_only_loses_text_to_masks(text):
    assert masking.is_masked_copy(masking.mask(text), text)


@pytest.mark.parametrize("count", [1, 200])
def test_a_secret_is_masked_wherever_else_it_stands(count):
    others = "".join(f"token={password}\n" for password in passwords(count, "others")[1:])
    text = 'password: "k9&Z/q\\"x"\n' + others + "." * 8_185
    elsewhere = ['k9&Z/q"x', "k9%26Z%2Fq%22x", 'k9\\u0026Z/q\\"x', "azkmWi9xIng=", '\\nk9&Z/q"x']
    assert masking.mask(text + " ".join(elsewhere)).endswith(
        ".[REDACTED]" + " [REDACTED]" * 3 + " \\n[REDACTED]"
    )


@pytest.mark.parametrize(
    ("shown", "elsewhere"),
    [
        ("password: tidb", "tidb restarted"),
        ("password: cluster", "the cluster is slow"),
        ("user: postgres\npassword: postgres", "postgres restarted"),
        ("api_key = ticket_api_key", "ticket_api_key = 1"),
        ("password: hunter", "hunters"),
    ],
)
def test_a_password_that_is_a_word_or_a_name_garbles_nothing_else(shown, elsewhere):
    masked = masking.mask(f"{shown}\n\n{elsewhere}")
    assert masked.endswith(f"[REDACTED]\n\n{elsewhere}")


def test_what_one_conversation_shows_is_no_secret_in_another():
    with masking.conversation():
        masking.learn(["password: Xk29fjq1"])
        assert masking.mask("It is Xk29fjq1.") == "It is [REDACTED]."
    with masking.conversation():
        assert masking.mask("It is Xk29fjq1.") == "It is Xk29fjq1."


@pytest.mark.parametrize(
    ("data", "wanted"),
    [
        ({"name": "DB_PASSWORD", "value": "abc"}, {"name": "DB_PASSWORD", "value": "[REDACTED]"}),
        ({"args": ["mysql", "-pabc"]}, {"args": ["mysql", "-p[REDACTED]"]}),
        ({"kind": "Secret", "data": {"a": "YQ=="}}, {"kind": "Secret", "data": {"a": "[REDACTED]"}}),
        ({"password": 123456, "max_tokens": 9}, {"password": "[REDACTED]", "max_tokens": 9}),
        ({"secret": "tidb-client-tls"}, {"secret": "tidb-client-tls"}),
    ],
)
def test_data_is_read_as_its_json_would_be(data, wanted):
    assert masking.mask_data(data) == wanted


@given(st.text("abc123/+=", min_size=8), st.text(), st.text())
def test_a_remembered_token_never_survives(token, before, after):
    masking.remember(token)
    assert token not in masking.mask(before + token + after)


def test_a_placeholder_key_does_not_garble_prose(monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "ollama")
    masking.configure([r"cust-\d+"], [])
    assert masking.mask("ollama served cust-12") == "ollama served [REDACTED]"


def test_arguments_are_masked_by_their_names():
    assert masking.mask_data({"db": [{"password": "hunter", "n": 1}]}) == {
        "db": [{"password": "[REDACTED]", "n": 1}]
    }


def test_half_a_surrogate_pair_can_be_stored():
    assert masking.mask("cut \ud83d").encode() == b"cut ?"


@pytest.mark.parametrize("secret", ["correct horse", "(one)[two]{3}", "a;b,c&d", "ab"])
@pytest.mark.parametrize(
    "line",
    [
        'password: "%s" next',
        "DB_PASSWORD='%s' next",
        '{"client_secret": "%s", "next": "1"}',
        r'"{\"password\": \"%s\", \"next\": 1}"',
        "密码：“%s” next",
        'tool --password "%s" next',
        "mysql -uroot -p'%s' next",
        "curl -u 'admin:%s' next",
        'curl -u admin:"%s" next',
        'IDENTIFIED BY "%s" next',
    ],
)
def test_a_quoted_password_is_masked_whatever_it_holds(line, secret):
    assert masking.mask(line % secret) == masking.mask(line % masking.MASK) == line % masking.MASK


@pytest.mark.parametrize(
    "line", ['input("Password: ") or "none"', '{"error":"bad password:","user":"a"}', 'password="" user="a"']
)
def test_a_quote_that_opens_no_password_hides_nothing(line):
    assert masking.mask(line) == line
