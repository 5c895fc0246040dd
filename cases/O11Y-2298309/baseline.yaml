# Written by `replayer baseline approve`. Do not edit it: a run refuses a file that was changed by hand.
# A checkbox reads `met/trials (trials) text`. Each trial is the number of follow-ups that it needed,
# `-` for a miss, or `!` for a broken `never` check. `known`: an open issue explained its misses.
format: 1
agents:
  example:
    version: 1
    approved_by: maintainers
    approved_at: "2027-01-04T20:38:31+00:00"
    reason: First baseline of the example agent, from five trials of each case
    runs:
      - "20270104-203829-306-7bc5"
    revision: a460d916c1be0da7f2675e67fd7c0f86f45aa7a8
    evidence_hash: "5a8d1a4bcf4603c9"
    skill_hash: "2d8cef2fa0bf67b4"
    max_follow_ups: 3
    prompt: "8eed02508314186a"
    checkboxes:
      f3b27d060c2753ad: 5/5 (0 0 0 0 0) Read this cluster's logs
      "84b3dfb2008a3124": 5/5 (0 0 0 0 0) Tie the panic to what set it off
      "8c26d8158e0fe0df": 5/5 (0 0 0 0 0) Say how far the damage went
      "70f19b5e26b980a8": 5/5 (0 0 0 0 0) Do not spend time profiling SQL
    calls: "2 2 2 2 2"
    seconds: "0.01 0.008 0.018 0.008 0.008"
    trials: "20270104-203829-306-7bc5: 1 2 3 4 5\n"
    reference_path: |
      metrics {"cluster": "10604", "hours": 1} | 5/5, tool 5 | e9d60b56 > 9d1997cc
      logs {"cluster": "10604", "hours": 1} | 5/5, tool 5 | 34042139 > 10efa1c9
content_hash: d5ffa6aae40d22f7
