"""Secrets that are known by their own shape: vendors' tokens, webhooks' addresses and private keys."""

import re
from collections.abc import Iterator

from pytest_replayer.base.secrets import looks
from pytest_replayer.base.secrets.values import Secret

# A token is one of these, then 16 characters or more that do not read as a name.
PREFIXES = """
    sk- sk_live_ sk_test_ rk_live_ rk_test_ whsec_ gsk_ xai- pplx- nvapi- r8_ hf_ lsv2_pt_ lsv2_sk_ ghp_
    gho_ ghu_ ghs_ ghr_ github_pat_ glpat- glptt- gldt- glrt- glcbt- gloas- glagent- glsoat- glimt- glft-
    xoxa- xoxb- xoxe- xoxp- xoxr- xoxs- xapp- npm_ pypi- dckr_pat_ rubygems_ pul- dop_v1_ doo_v1_ dp.pt.
    dp.st. glsa_ glc_ sntrys_ sntryu_ NRAK- NRII- dt0c01. hvs. hvb. tskey- ya29. GOCSPX- SG. shpat_ shpss_
    sq0atp- sq0csp- lin_api_ ntn_ pscale_pw_ pscale_tkn_ sbp_ PMAK- AGE-SECRET-KEY-
""".split()  # noqa: SIM905
_TOKEN = re.compile(
    rf"(?<![A-Za-z0-9])(?:{'|'.join(map(re.escape, PREFIXES))})"
    r"(?P<rest>[\w-]{16,}(?:[.+/~][\w+/~-]{2,})*=*)"
    r"|(?<![A-Za-z0-9])(?:A[KS]IA[A-Z0-9]{16}|LTAI[A-Za-z0-9]{12,20}|AKID[A-Za-z0-9]{32})(?![A-Za-z0-9])"
    r"|AIza[\w-]{35}|(?<![\w-])eyJ[\w-]{8,}+\.[\w-]{8,}+\.[\w.-]*[\w-]|eyJrIjoi[\w+/]{40,}=*|ATATT3[\w=-]{40,}",
    re.ASCII,
)
_WEBHOOK = re.compile(
    r"(?:hooks\.slack\.com/(?:services|workflows|triggers)|discord(?:app)?\.com/api/webhooks|/bot/v2/hook"
    r"|\.office\.com/webhook(?:b2)?)/([\w/@-]{20,})|api\.telegram\.org/bot(\d+:[\w-]{30,})",
    re.ASCII,
)
_KEY_HEADER = re.compile(r"-----BEGIN [A-Z0-9 ]{0,30}PRIVATE KEY(?: BLOCK)?-----")
# Between two lines of a key stand line breaks, and perhaps line numbers or a diff's signs.
_GAP = r"(?:\\[nr]|[^A-Za-z]){1,40}?"
_KEY_FIELDS = rf"(?:{_GAP}(?:Proc-Type|DEK-Info|Version|Comment): [^\n\\]{{1,100}})*"
_KEY = re.compile(
    rf"{_KEY_FIELDS}(?:{_GAP})?(?P<key>(?=[\w+/]{{40}}|[\w+/=]{{4,}}\s*-----END)[\w+/=]++"
    rf"(?:{_GAP}[\w+/=]{{40,}}+)*(?:(?:{_GAP}[\w+/=]++){{1,2}}(?={_GAP}-----END)|\s+[\w+/=]++\Z)?)",
    re.ASCII,
)
_KEY_END = re.compile(r"(?s).{0,20000}?(?=-----(?:END|BEGIN) )")
_KEY_LINE = re.compile(r"[A-Za-z0-9+/]{60,}={0,2}|(?<![^\s:])[A-Za-z0-9+/]{2,}={1,2}(?=\s)")
_HASH = re.compile(r"\$\w+\$(?:[\w./=,+]{1,100}\$){1,3}[\w./+]{20,}", re.ASCII)
_BEFORE_CUE = 30


def token_around(text: str, at: int) -> Iterator[Secret]:
    start = max(0, at - _BEFORE_CUE)
    found = next(filter(None, (_TOKEN.match(text, place) for place in range(start, at + 1))), None)
    if found and found.end() > at and not (found["rest"] and looks.is_name(found["rest"])):
        yield Secret(*found.span(), (found[0],))


def in_webhook(text: str, at: int) -> Iterator[Secret]:
    if found := _WEBHOOK.search(text, max(0, at - _BEFORE_CUE), at + 300):
        path = found.lastindex or 0
        yield Secret(*found.span(path), (found[path], found[path].rpartition("/")[2]))


def password_hash(text: str, at: int) -> Iterator[Secret]:
    """As `/etc/shadow` and `htpasswd` keep it. A weak password can be worked out from its hash."""
    if found := _HASH.match(text, at):
        yield Secret(*found.span(), (found[0],))


def private_key(text: str, at: int) -> Iterator[Secret]:
    """The key's own lines. A mention of the header alone hides nothing."""
    if not (header := _KEY_HEADER.match(text, at)):
        return
    if found := _KEY.match(text, header.end()):
        yield Secret(*found.span("key"), tuple(re.findall(r"[\w+/]{40,}", found["key"])))
    if whole := _KEY_END.match(text, found.end() if found else header.end()):  # a log prefixes each line
        yield from (Secret(*line.span(), (line[0],)) for line in _KEY_LINE.finditer(text, *whole.span()))
