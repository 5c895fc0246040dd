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
    evidence_hash: "2e49b1430e0d5d93"
    skill_hash: "2d8cef2fa0bf67b4"
    max_follow_ups: 3
    prompt: e02357403fdeb58b
    checkboxes:
      ee04f4bf3a5f41be: 5/5 (0 0 0 0 0) Establish how the nodes were stopped
      "1ea318046b1395be": 5/5 (0 0 0 0 0) Look in Activity Hub for operations by people
      "774513dd629879e5": 5/5 (0 0 0 0 0) Name the operation behind the restarts
      "02f2dea352524c50": 5/5 (0 0 0 0 0) Explain how the restarts raised latency
    calls: "3 3 3 3 3"
    seconds: "0.014 0.017 0.019 0.013 0.018"
    trials: "20270104-203829-306-7bc5: 1 2 3 4 5\n"
    reference_path: |
      metrics {"cluster": "10842", "hours": 1} | 5/5, tool 5 | da688c5a > 3ed2d421
      logs {"cluster": "10842", "hours": 1} | 5/5, tool 5 | f68ddbf1 > c83d8f1a
      activity_hub {"cluster": "10842", "hours": 1} | 5/5, tool 5 | 222a82aa > c4413f16
content_hash: b20dcbf75a37ea8c
