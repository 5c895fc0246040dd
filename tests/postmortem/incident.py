"""One misdiagnosis, and a scripted model's replies about it."""

from tests.support.stand_ins import call, verdict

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


def replies(*findings, cause="a backup with no rate limit", quote="Traffic has grown"):
    mark = {"quote": quote, "reason": "scripted", "score": 2}
    review = dict.fromkeys(("root_cause", "evidence", "causal_chain", "actionability"), mark)

    def script(text):
        if "Which words state" in text:
            return {"quote": cause}
        if "New finding:" in text:
            return {"reason": "scripted", "duplicate_of": ""}
        return review | {"findings": list(findings)} if "Already found:" in text else verdict("not_met")

    return script
