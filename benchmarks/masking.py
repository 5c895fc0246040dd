"""What masking hides in public texts that have no secret, and how its time grows.

    python benchmarks/masking.py [CORPUS]

CORPUS is a folder of JSON Lines files. Each line is masked as one conversation, and each mask is shown.
"""

import json
import re
import sys
import time
from pathlib import Path

from transcripts import LOG_LINE

from pytest_replayer.base.masking import MASK, mask_data
from pytest_replayer.transcripts.masked import masked
from pytest_replayer.transcripts.model import Message, ToolCall

MAX_SECONDS = 3  # for 50 MB
JSON_LINE = '{"ts":"09:12:07","level":"warn","msg":"slow apply","url":"http://db-0.db-peer:10080/status"}\n'


def log(number, size):
    return f"{number}\n" + LOG_LINE * (size // len(LOG_LINE))


def with_secret(number, size):
    return log(number, size) + f"DB_PASSWORD=Zq{number * 7919:x}#k{number}Lm\n"


def secret_in_each_line(number, size):
    line = "09:12:07 WARN connect user=app password=Xk29#fjq1 host=db took=1.2s retry=3 region=4711\n"
    return f"{number}\n" + line * (size // len(line))


# Each workload's result for a call, its size, and whether MAX_SECONDS is its goal.
WORKLOADS = {
    "logs, 2 KB a call": (log, 2_000, True),
    "logs, 5 MB a call": (log, 5_000_000, True),
    "JSON logs, 20 KB a call": (
        lambda n, size: f"{n}\n" + JSON_LINE * (size // len(JSON_LINE)),
        20_000,
        True,
    ),
    "another secret each 20 KB": (with_secret, 20_000, True),
    "another secret each 2 KB": (with_secret, 2_000, False),
    "a secret in each line": (secret_in_each_line, 2_000, False),
}


def seconds_to_mask(result, size, megabytes):
    calls = (
        ToolCall("sh", {"command": f"logs {n}"}, result(n, size)) for n in range(megabytes * 10**6 // size)
    )
    messages = [Message("assistant", calls=[call]) for call in calls]
    times = []
    for _ in range(3):
        started = time.perf_counter()
        masked(messages)
        times.append(time.perf_counter() - started)
    return sorted(times)[1]


def count_masks(corpus):
    for path in sorted(corpus.glob("*.jsonl")):
        lines = path.read_text("utf-8").splitlines()
        before = sum(line.count(MASK) for line in lines)
        texts = [json.dumps(mask_data(json.loads(line)), ensure_ascii=False) for line in lines]
        found = [place for text in texts for place in re.findall(rf".{{0,50}}?{re.escape(MASK)}", text)]
        size = f"{len(lines):>5,} lines {path.stat().st_size / 1e6:4.1f} MB"
        print(f"{path.name:<28} {size} {len(found) - before} masks")
        for place in found:
            print(f"    {place}")


def main(corpus=""):
    if corpus:
        count_masks(Path(corpus))
    missed = False
    for name, (result, size, has_goal) in WORKLOADS.items():
        small, large = (seconds_to_mask(result, size, megabytes) for megabytes in (5, 50))
        print(f"{name:<28} 5 MB {small:5.2f} s, 50 MB {large:5.2f} s, {large / small:4.1f} times")
        missed |= has_goal and large > MAX_SECONDS
    return int(missed)


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
