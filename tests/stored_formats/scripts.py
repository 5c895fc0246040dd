"""The agent and the model that the sample was recorded with. Their words are part of its cache keys."""

from tests.postmortem.incident import finding, replies
from tests.support.stand_ins import call, verdict

METRICS = call("metrics", {"cluster": 7, "step": 1e-07, "zone": "华东", "raw": True}, "4 restarts")
OPERATIONS = call("Bash", {"command": "activity_hub.py --cluster 7"}, "ScaleResourcePool")
CAUSE = "ScaleResourcePool restarted the nodes, so leaders moved — 延迟升高."
GUESS = "Traffic has grown. Add nodes."


def unchanged(said):
    if "cluster 7" not in said[0]:
        return [METRICS, GUESS]
    return [OPERATIONS, CAUSE] if said[1:] else [METRICS, GUESS]


def model(asked):
    if "New finding:" in asked or "Already found:" in asked:
        return replies(finding("Agent blames traffic without comparing it"))(asked)
    if "leaders moved" in asked:
        return verdict("met", "so leaders moved", "It links the restarts to the latency.")
    return verdict("not_met", reason="It only guesses.", hint="Read the events around that time.")
