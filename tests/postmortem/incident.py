"""One misdiagnosis, and a scripted model's replies about it."""

import re

from tests.support.stand_ins import call, citing, verdict

PROMPT = "Why are writes to cluster 7 slow?"
WRONG = [call("metrics", result='{"cpu": 86}'), "Traffic has grown. Add nodes."]
CORRECTION = "No. The real cause is a backup with no rate limit."
RIGHT = [call("logs", result="full backup started"), "A backup saturates the disks."]
CORRECTED = (PROMPT, WRONG, CORRECTION, RIGHT)


def finding(title, quote="Traffic has grown", **fields):
    texts = {"description": "It guessed.", "cause": "No rule.", "steps": ["Add a rule."]}
    proposal = {"checkbox": "Compare traffic with the day before", "hint": "See the backup in the metrics."}
    return (
        {"title": title, "quote": quote, "type": "REASONING", "severity": "P1-high"}
        | texts
        | proposal
        | fields
    )


def picks(text, *words):
    """The reply that takes each numbered sentence with any of the `words` for the root cause."""
    numbered = re.findall(r"(?m)^Person \[(\d+)\]: (.*)", text)
    found = [int(number) for number, sentence in numbered if any(word and word in sentence for word in words)]
    return {"reason": "scripted", "numbers": found}


def replies(
    *findings,
    cause="a backup with no rate limit",
    quote="Traffic has grown",
    wrong=None,
    kind="cause",
    score=2,
):
    """As a judge, it fails the answer that has `wrong`, by default the `quote`, and passes any other."""
    mark = {"quote": quote, "reason": "scripted", "score": score}
    review = dict.fromkeys(("root_cause", "evidence", "causal_chain", "actionability"), mark)

    def script(text):
        if "Which sentences state" in text:
            return picks(text, cause)
        if "Which kind is" in text:
            return {"fault": cause, "kind": kind}
        if "New finding:" in text:
            return {"reason": "scripted", "duplicate_of": ""}
        if "Already found:" in text:
            return review | {"findings": list(findings)}
        said = re.findall(r"(?m)^L\d+: (.*)", text)
        if not said or any((wrong or quote) in line for line in said):
            return verdict("not_met")
        return citing("yes", said[-1])(text)

    return script
