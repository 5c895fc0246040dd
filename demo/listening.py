"""What the agent understands of a person's message: cluster, data sources and language."""

import re
import unicodedata

CLUSTER = re.compile(r"(?:cluster|集群)(?:[ _-]?id)?[\s:#=`*]*([0-9]{1,20})|([0-9]{5}) ?集群")
CHINESE = re.compile(r"[\u4e00-\u9fff]")
SOURCE_NAMES = re.compile(
    # "Slow query log" is taken whole, so that it does not also point at the server logs.
    r"(?P<slow_queries>\bslow[ _-]?(?:quer(?:y|ies)(?: logs?)?|logs?)\b|慢查询(?:日志)?|慢日志)"
    r"|(?P<activity_hub>\bactivity[ _-]?hub\b|\baudit logs?\b|操作记录|变更记录|审计日志)"
    r"|(?P<topsql>\btop[ _-]?sql\b)"
    r"|(?P<metrics>\bmetrics?\b|监控|指标)"
    r"|(?P<logs>\blogs?\b|日志)",
    # With ASCII word boundaries, a name is also found between Chinese characters.
    re.ASCII,
)


def cluster_named(text: str) -> str | None:
    match = CLUSTER.search(_plain(text))
    return match[1] or match[2] if match else None


def sources_named(text: str) -> list[str]:
    names = (match.lastgroup for match in SOURCE_NAMES.finditer(_plain(text)))
    return list(dict.fromkeys(name for name in names if name))


def language_of(text: str) -> str:
    return "zh" if CHINESE.search(text) else "en"


def _plain(text: str) -> str:
    return " ".join(unicodedata.normalize("NFKC", text).casefold().split())
