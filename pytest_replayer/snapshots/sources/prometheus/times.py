"""Times and durations. In this package each is a whole number of milliseconds, as in Prometheus."""

import datetime
import re
import unicodedata
from contextlib import suppress
from zoneinfo import ZoneInfo

from pytest_replayer.cases.expected import read_date

SECOND, MINUTE, HOUR, DAY = 1000, 60_000, 3_600_000, 86_400_000

_EPOCH = datetime.datetime.fromtimestamp(0, datetime.UTC)
_UNITS = {
    "ms": 1,
    "s sec secs second seconds": SECOND,
    "m min mins minute minutes": MINUTE,
    "h hr hrs hour hours": HOUR,
    "d day days": DAY,
    "w week weeks": 7 * DAY,
    "y": 365 * DAY,
}
_UNIT = {word: length for words, length in _UNITS.items() for word in words.split()}
_AMOUNT = r"(\d{1,12}(?:\.\d+)?) *([a-z]+) *"
_CLOCK = re.compile(r"(?i)(?<![\d:+-])(\d\d?):(\d\d)(?::(\d\d)(?:[.,](\d+))?)?(?: *([ap])\.?m\b\.?)?")
_OFFSET = re.compile(r"(?i)(?:z|utc|gmt)? *(?:([+-])(\d\d?)(?::?([0-5]\d))?)?(?: utc)?")
_EXAMPLE = "Write it as 2026-04-19T09:12:00Z."


def milliseconds(value: datetime.datetime | datetime.timedelta) -> int:
    length = value - _EPOCH if isinstance(value, datetime.datetime) else value
    return length // datetime.timedelta(milliseconds=1)


def in_seconds(time: int) -> str:
    """A time as the API takes it."""
    return f"{time / 1000:.3f}".removesuffix(".000")


def shown(time: int) -> str:
    try:
        return f"{_EPOCH + datetime.timedelta(milliseconds=time):%Y-%m-%dT%H:%M:%SZ}"
    except OverflowError:
        return in_seconds(time)


def api_time(text: str) -> int:
    """A request's time, in Unix seconds or RFC 3339. Raises ValueError."""
    with suppress(ValueError, OverflowError):
        return round(float(text) * 1000)
    with suppress(ValueError):
        if (moment := datetime.datetime.fromisoformat(text)).tzinfo:
            return milliseconds(moment)
    raise ValueError(f"`{text}` is no time")


def duration(text: str) -> int:
    """`3h`, `1h30m`, `1.5 hours` or `0`. Raises ValueError."""
    text = text.strip().lower()
    amounts = re.findall(_AMOUNT, text)
    is_whole = re.fullmatch(f"0|(?:{_AMOUNT})+", text)
    if not is_whole or any(unit not in _UNIT for _, unit in amounts):
        raise ValueError(f"`{text}` is no duration")
    return round(sum(float(number) * _UNIT[unit] for number, unit in amounts))


def typed_time(typed: str) -> int:
    """A time as a person gives it, in UTC unless it names a zone. Raises ValueError, with the remedy."""
    text = " ".join(unicodedata.normalize("NFKC", typed).split())
    if re.fullmatch(r"\d{10}(?:\.\d+)?|\d{13}", text):  # Grafana's links count milliseconds
        return int(text) if text[:13].isdecimal() and len(text) == 13 else api_time(text)
    if not (clock := _CLOCK.search(text)):
        raise ValueError(f"`at` needs a date and a time of day, and is `{typed}`. {_EXAMPLE}")
    day = re.sub(r"(?i)^(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*|(?:(?<=\d)t| at )$", "", text[: clock.start()])
    hour, minute, second = (int(part or 0) for part in clock.group(1, 2, 3))
    if clock[5] and hour <= 12:
        hour = hour % 12 + (12 if clock[5].lower() == "p" else 0)
    zone = _zone(text[clock.end() :].strip(" ()[]"))
    try:
        moment = datetime.datetime.combine(read_date(day), datetime.time(hour, minute, second), zone)
    except ValueError:
        raise ValueError(f"`at` is not one clear date and time: `{typed}`. {_EXAMPLE}") from None
    return milliseconds(moment) + int((clock[4] or "").ljust(3, "0")[:3])


def _zone(name: str) -> datetime.tzinfo:
    with suppress(ValueError, KeyError, OSError):
        if found := _OFFSET.fullmatch(name):
            offset = datetime.timedelta(hours=int(found[2] or 0), minutes=int(found[3] or 0))
            return datetime.timezone(-offset if found[1] == "-" else offset)
        if "/" in name:  # an abbreviation may mean several zones, as CST does
            return ZoneInfo(name)
    raise ValueError(f"`at` has no clear time zone in `{name}`. Write Z, +08:00 or Asia/Shanghai.")
