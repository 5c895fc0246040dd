import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from pytest_replayer.base import masking

FAKE = "0a1B2c3D4e5F6g7H8i9J0k1L"


@pytest.mark.parametrize(
    "line",
    [
        f"key sk-{FAKE}",
        f"ghp_{FAKE}",
        f"Authorization: Bearer {FAKE}",
        f"authorization: Basic {FAKE}",
        f"mysql://root:{FAKE}@db:4000",
        f"https://example.test/a?x=1&key={FAKE}&y=2",
        f"DB_PASSWORD={FAKE}",
        f"password: {FAKE}",
        f"SECRET_KEY={FAKE}",
        f"MYSQL_PWD={FAKE}",
        f"password = {FAKE}",
        f"**Password**: `{FAKE}`",
        f"密码：{FAKE}",
        f"tool --password {FAKE}",
        f"mysql -h db -P 4000 -uroot -p{FAKE}",
        f"curl -s -u admin:{FAKE} db",
        f"CREATE USER a IDENTIFIED BY '{FAKE}'",
        f"root:{FAKE}@tcp(db:4000)/test",
        f"mysql://root:a@{FAKE}@db",
        f"Cookie: lang=en; session={FAKE}",
        f"Authorization: token {FAKE}",
        json.dumps({"api_key": FAKE}),
        json.dumps(json.dumps({"token": FAKE})),
        f"eyJhbGciOiJIUzI1.{FAKE}.sig",
        f"-----BEGIN RSA PRIVATE KEY-----\n{FAKE}\n-----END RSA PRIVATE KEY-----",
    ],
)
def test_known_shapes_are_masked(line):
    assert FAKE not in masking.mask(line)
    assert masking.mask(masking.mask(line)) == masking.mask(line)


@pytest.mark.parametrize(
    "line",
    [
        "the token: expired an hour ago",
        "disk-usage-of-the-node-is-high",
        "Bearer authentication failed.",
        "http://db:4000/a@b",
        "mysql -h db -P4000 --port=4000 -p -e 'select 1'",
        "Pass the --token option.",
        "Authorization: token expiration",
        "The digest was identified by TopSQL.",
    ],
)
def test_prose_is_left_alone(line):
    assert masking.mask(line) == line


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
