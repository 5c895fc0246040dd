"""Secrets that no name announces, known by their place in an address, a command or an SQL statement."""

import re
from collections.abc import Iterator
from urllib.parse import unquote

from pytest_replayer.base.lazy_pattern import lazy_pattern
from pytest_replayer.base.secrets import looks
from pytest_replayer.base.secrets.names import secret_name
from pytest_replayer.base.secrets.values import (
    NEAR_CHARS,
    Secret,
    Value,
    line_before,
    quoted_value,
    value_at,
    word_at,
)

_USER = lazy_pattern(r"://[^\s/:?#\[\]\"'<>]{0,100}:(?P<rest>\S{1,500})")
_TOKEN_AS_USER = lazy_pattern(r"://([\w.~%-]{20,200})@")
# After these an `@` belongs to the path or the query.
_SURE_HOST = lazy_pattern(
    r"@(?:[a-z0-9-]{2,}(?:\.[a-z0-9-]+)*\.[a-z0-9]{2,}|[a-z][a-z0-9-]+:\d{2,5}|\d+(?:\.\d+){3}(?::\d+)?)(?=[/?,])"
    r"|@[a-z][a-z0-9-]+(?::\d+)?(?:/[a-z_]*)?\?[a-z_]+="
)
_ANY_HOST = lazy_pattern(r".*@(?=[\w\[/$({<]|$)")
_PORT_AND_PATH = lazy_pattern(
    r"\d{1,5}(?:[/?#][a-z0-9_./%=&?:-]*(?:[A-Z][a-z]+[a-z0-9_./%=&?:-]*)*|,[a-z0-9.-]+:\d\d[\w.:,/-]*)"
)
_NEXT_ADDRESS = lazy_pattern(r"[,;|(\"'][a-z][a-z0-9+]+://")
_BEFORE_HOST = lazy_pattern(r"(?:^|[\s=\"'(`,])[\w.-]{1,100}:(\S{1,200})$")
_ORACLE = lazy_pattern(r"(?:sqlplus(?: -\w+)* |:thin:)\w+/(\S+?)(?=@[\w/(][^\s@]*(?:\s|$))")

# A short option means a password only to some programs.
_PROGRAMS = {
    "p": r"sshpass|mongo\w*|dumpling|cqlsh|7z|[a-z]+ login",
    "P": r"sqlcmd|bcp|ipmitool|mosquitto_\w+|zip|unzip",
    "a": r"(?:redis|valkey|keydb)-(?:cli|benchmark)",
    "w": r"ldap\w+",
    "u": r"curl|etcdctl",
    "U": r"curl",
}
_ATTACHED_ONLY = r"mysql\w*|mariadb[\w-]*|mycli|obclient"  # to these, a word after `-p` is a database
_OPTION = lazy_pattern(
    r"-(?:-(?:proxy-)?(u)ser[= ]|([pPawuU]))(?P<gap>(?<=[\"']-.)[\"'],\s{0,80}|\r?\n *- | +)?"
)
_COMMAND_END = lazy_pattern(r"(?s).*(?:\s[|&]+\s|;\s|(?<!\\)\n(?! *(?:- |\")))")
_USER_AND = lazy_pattern(r"[^\s:]{0,100}:")
_IDENTIFIED = lazy_pattern(
    r"(?i)identified\s+(?:(?:with|via)\s+\S{1,60}\s+)?(?:by|as|using)\s+(?:(?:password|values)[\s(]+)?"
)
_REPLACE = lazy_pattern(r"(?i)['\"]? replace ")
_PIPED = lazy_pattern(r"\b(?:echo(?: -n)?|printf(?: ['\"]?%s['\"]?)?) +")
_LAST_WORD = lazy_pattern(
    r"(?:htpasswd(?: -\w+)+(?: \S+)? \w+|add_user \S+|alias set \S+ http\S+ \S+|vault login) +"
    r"|(?i:auth) (?:(?<=stats auth )[\w.-]+:|(?:\w+ )?(?=\S+(?:\r?\n|$)))"
)
_LITERAL = lazy_pattern(r"""--from-literal[= ](["']?)([\w.-]+)=""")
_PRINTED = lazy_pattern(r"(?P<command>[^\n]{1,300})\n(?P<output>\S{1,2000})(?=\r?\n|$)")
_PGPASS = lazy_pattern(r":[\d*]+:[\w*-]{1,63}:[\w*.@-]{1,63}:(\S{1,200})(?=\r?\n|$)")


def in_url(text: str, at: int) -> Iterator[Secret]:
    """`://user:PASSWORD@host`. People leave `/`, `#` and `@` in a password as they are."""
    if (token := _TOKEN_AS_USER.match(text, at)) and looks.is_random(token[1]):
        yield Secret(*token.span(1), (token[1],))
    if not (found := _USER.match(text, at)):
        return
    rest = _NEXT_ADDRESS.split(found["rest"], maxsplit=1)[0]
    sure, last = _SURE_HOST.search(rest), _ANY_HOST.match(rest)
    password = rest[: sure.start()] if sure else last[0][:-1] if last else ""
    if not looks.is_placeholder(password) and not _PORT_AND_PATH.fullmatch(password):
        start = found.start("rest")
        yield Secret(start, start + len(password), (password, unquote(password)))


def before_host(text: str, at: int) -> Iterator[Secret]:
    """`user:PASSWORD@tcp(host)` and `user:PASSWORD@host:port`, which have no scheme."""
    before = line_before(text, at)
    found = _BEFORE_HOST.search(before, max(0, before.rfind(" ")))
    is_url = found and re.search(r"://(?:[\w.%@\\;-]*|\[REDACTED\])(?::|$)|:thin:", found[0])
    if found and not is_url and looks.may_be_assigned(found[1]):
        yield Secret(at - len(found[1]), at, (found[1],))


def in_oracle_login(text: str, at: int) -> Iterator[Secret]:
    """`user/PASSWORD@database`."""
    found = _ORACLE.match(text, at, at + NEAR_CHARS)
    if found and looks.may_be_assigned(found[1]):
        yield Value(*found.span(1), found[1]).secret()


def after_option(text: str, at: int) -> Iterator[Secret]:
    """`mysql -pPASSWORD`, `curl -u user:PASSWORD` and their like, also as a list of arguments."""
    if not (option := _OPTION.match(text, at)):
        return
    letter, gap = option[1] or option[2], option["gap"]
    command = text[max(0, at - NEAR_CHARS) : at]
    if earlier := _COMMAND_END.match(command):
        command = command[earlier.end() :]
    programs = _PROGRAMS[letter] + (f"|{_ATTACHED_ONLY}" if letter == "p" and not gap else "")
    if not (run := list(re.finditer(rf"(?<![\w.-])(?:{programs})(?=[\s\"'])", command))):
        return
    if run[-1][0] == "sshpass" and command[run[-1].end() :].strip("\"', \n-"):
        return  # the option is then that of ssh
    in_list = quoted_value(text, at - 1, in_json=True) if not gap and text[at - 1] in "\"'" else None
    value = in_list.from_place(option.end()) if in_list else word_at(text, option.end())
    if letter in "uU":
        value = _after_user(text, value)
    is_option = re.fullmatch(r"--?[a-z-]+", value.text) if gap else text.startswith("-password", at)
    if not is_option:
        yield from value.secret_if(looks.may_be_assigned)


def _after_user(text: str, both: Value) -> Value:
    user = _USER_AND.match(text, both.start, both.end)
    if user is None:
        return both._replace(text="")
    if both.quoted:
        return both.from_place(user.end())
    return word_at(text, user.end())


def piped_in(text: str, at: int) -> Iterator[Secret]:
    """`echo PASSWORD | docker login --password-stdin`, and `echo user:PASSWORD | chpasswd`."""
    before = line_before(text, at)
    if echo := _PIPED.search(before):
        value = word_at(text, at - len(before) + echo.end())
        if before.endswith("ch"):
            value = _after_user(text, value)
        if "|" in text[value.end : at]:
            yield from value.secret_if(looks.may_be_assigned)


def after_user_name(text: str, at: int) -> Iterator[Secret]:
    """`htpasswd -b FILE user PASSWORD`, Redis's `AUTH user PASSWORD` and their like."""
    if command := _LAST_WORD.match(text, at):
        yield from word_at(text, command.end()).secret_if(looks.may_be_said)


def in_literal(text: str, at: int) -> Iterator[Secret]:
    """`kubectl create secret generic NAME --from-literal=KEY=VALUE`, whatever the key is called."""
    found = _LITERAL.match(text, at)
    if not found or not text[max(0, at - NEAR_CHARS) : at].rpartition("create ")[2].startswith("secret"):
        return
    kind, pair = secret_name(found[2]), quoted_value(text, found.start(1))
    value = pair.from_place(found.end()) if pair else word_at(text, found.end())
    yield from value.secret_if(kind.assigned if kind else looks.is_scrambled)


def printed(text: str, at: int) -> Iterator[Secret]:
    """The one word below a shell's prompt that asks for a secret by name: `$ printenv DB_PASSWORD`."""
    if (found := _PRINTED.match(text, at)) and not looks.is_resource(found["output"]):
        kinds = filter(None, map(secret_name, re.findall(r"[\w-]+", found["command"])))
        if any(kind.said(found["output"]) for kind in kinds) and not re.search(
            r"[=:].", found["output"][:-2]
        ):
            yield Value(*found.span("output"), found["output"]).secret()


def in_pgpass(text: str, at: int) -> Iterator[Secret]:
    """A line that is `host:port:database:user:PASSWORD`."""
    if (found := _PGPASS.match(text, at)) and re.fullmatch(r"[\w.*-]+", line_before(text, at)):
        yield from Value(*found.span(1), found[1]).secret_if(looks.may_be_assigned)


def in_sql(text: str, at: int) -> Iterator[Secret]:
    """`IDENTIFIED BY 'PASSWORD'`. In lower case and without quotes, the words are prose."""
    if found := _IDENTIFIED.match(text, at):
        value = value_at(text, found.end())
        is_sql = found[0].startswith("IDENTIFIED") or re.search(
            r"(?i)\b(?:user|grant) ", line_before(text, at)
        )
        is_quoted = value.quoted and text[found.end()] in "'\""
        test = looks.may_be_assigned if is_quoted else looks.may_be_said
        if is_sql or text.startswith("'", found.end()):
            yield from value.secret_if(test)
            if old := _REPLACE.match(text, value.end):
                yield from value_at(text, old.end()).secret_if(test)
