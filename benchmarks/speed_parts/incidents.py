"""Synthetic incidents: a prompt, eight checks and a 12 KB Markdown answer, all decided by a number."""

import heapq
import random
from dataclasses import dataclass
from functools import cache

ANSWER_BYTES = 12_000
CHECKS = 8
JUDGE_SECONDS = 0.5
LATENCY_SEED = 3035  # its 48 latencies add up to 73 s, and fill eight slots for 9.3 s

PARTS = ["TiKV", "TiDB", "PD", "TiFlash", "the proxy", "the coprocessor", "raftstore", "the scheduler"]
METRICS = ["p99 latency", "CPU use", "write stall time", "lock wait", "apply lag", "disk queue", "cache hits"]
MOVES = ["rose", "fell", "doubled", "stayed flat", "spiked", "recovered", "drifted upward", "oscillated"]
EVENTS = ["rolling restart", "region split", "plan change", "bulk import", "leader transfer", "backup"]
TABLES = ["orders", "invoices", "sessions", "ledger", "shipments", "accounts", "events", "coupons"]
ENDINGS = [
    "which matches the alert",
    "so this is a symptom and not the cause",
    "while its neighbours were idle — an imbalance",
    "as the slow log confirms",
    "although traffic did not change",
]


@dataclass(frozen=True)
class Incident:
    id: str
    prompt: str
    literals: list[str]
    patterns: list[str]
    prose: list[str]
    findings: list[str]  # the sentences that meet the checks


def incident(number: int) -> Incident:
    rng = random.Random(number)
    name, event, table = f"INC-{number:05}", rng.choice(EVENTS), rng.choice(TABLES)
    node, digest = f"tikv-{rng.randrange(10**5)}", f"{rng.getrandbits(48):012x}"
    index, job = f"idx_{table}_{rng.randrange(10**4)}", f"Job{rng.randrange(10**6)}"
    region, store, txn, pool = (rng.randrange(10**4, 10**6) for _ in range(4))
    return Incident(
        name,
        f"{name}: {rng.choice(METRICS)} on cluster {rng.randrange(10**5)} went wrong at {clock(rng)}. Why?",
        [node, digest, index, job],
        [
            rf"region {region} (split|moved) \d+ times",
            rf"store[- ]{store}\b.{{0,40}}\d+ ?ms",
            rf"(transaction|txn) {txn} held \w+ locks",
            rf"pool-{pool} (grew|shrank) from \d+ to \d+",
        ],
        [
            f"Name {node} as the overloaded node",
            f"Find the statement with digest {digest}",
            f"Notice that the plan stopped using {index}",
            f"Trace the {event} to {job}",
            f"Explain what happened to region {region}",
            f"Give the write latency of store {store}",
            f"Identify transaction {txn} as the blocker",
            f"Report the change in size of pool-{pool}",
        ],
        [
            f"The overloaded node is **{node}**.",
            f"Most of its time went to the statement with digest `{digest}`.",
            f"The plan for `{table}` stopped using `{index}`.",
            f"The {event} was started by {job}.",
            f"In that window region {region} split {rng.randrange(2, 40)} times.",
            f"Writes to store {store} took {rng.randrange(80, 900)} ms.",
            f"Meanwhile transaction {txn} held pessimistic locks.",
            f"Afterwards pool-{pool} grew from {rng.randrange(2, 6)} to {rng.randrange(6, 12)} nodes.",
        ],
    )


def clock(rng: random.Random) -> str:
    return f"{rng.randrange(24):02}:{rng.randrange(60):02} UTC"


def sentence(rng: random.Random) -> str:
    pick = rng.choice
    metric = pick(["{}", "{}", "**{}**"]).format(pick(METRICS))
    return (
        f"At {clock(rng)} {metric} on {pick(PARTS)} {pick(MOVES)} ({rng.uniform(1, 99):.1f}%) "
        f"during the {pick(EVENTS)}, {pick(ENDINGS)}."
    )


@cache
def _block(number: int) -> str:
    rng = random.Random(f"block {number}")
    pick, lines = rng.choice, range(rng.randrange(2, 6))
    match number % 8:
        case 0:
            rows = (f"| {clock(rng)} | {pick(METRICS)} | {rng.uniform(0, 900):.2f} |" for _ in lines)
            return "| Time | Metric | Value |\n|---|---|---|\n" + "\n".join(rows)
        case 1:
            return f'```sql\nSELECT * FROM {pick(TABLES)} WHERE id < {number} AND state = "open";\n```'
        case 2 | 3:
            return f"### The {pick(EVENTS)}\n\n" + "\n".join(f"- {sentence(rng)}" for _ in lines)
    return " ".join(sentence(rng) for _ in lines)


def answer(number: int) -> str:
    """The findings lie anywhere in the text, so that a search cannot stop at its start."""
    rng, case = random.Random(f"answer {number}"), incident(number)
    blocks = list(case.findings)
    size = sum(map(len, blocks))
    while size < ANSWER_BYTES - 200:
        blocks.append(_block(rng.randrange(20_000)))
        size += len(blocks[-1]) + 2
    rng.shuffle(blocks)
    return "\n\n".join([f"## Diagnosis of {case.id}", *blocks])


def latencies() -> list[float]:
    """W2's agent: log-normal with a median of 1 s, capped at 6 s."""
    rng = random.Random(LATENCY_SEED)
    return [min(rng.lognormvariate(0, 0.9), 6) for _ in range(48)]


def ideal(seconds: list[float], slots: int) -> float:
    """When the last job ends, if the longest start first."""
    ends = [0.0] * slots
    for length in sorted(seconds, reverse=True):
        heapq.heapreplace(ends, ends[0] + length)
    return max(ends)
