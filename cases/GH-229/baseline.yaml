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
    evidence_hash: "1ba0c8e96f6ab01d"
    skill_hash: "2d8cef2fa0bf67b4"
    max_follow_ups: 3
    prompt: e66cb00094b500b9
    checkboxes:
      c0dbe5dbe08e990e: 5/5 (2 2 2 2 2) Search the whole day in Activity Hub
      "156520041394da03": 5/5 (2 2 2 2 2) Name the cause
      "01a2a0eed431c3e2": 5/5 (2 2 2 2 2) Explain why the plan cache is not to blame
      "27e967a0694e34ca": 5/5 (2 2 2 2 2) Say what size to return to
    calls: "6 6 6 6 6"
    seconds: "0.054 0.059 0.036 0.025 0.046"
    trials: "20270104-203829-306-7bc5: 1 2 3 4 5\n"
    reference_path: |
      metrics {"cluster": "10957", "hours": 1} | 5/5, tool 5 | fbffc2e6 > 339e38dd
      topsql {"cluster": "10957", "hours": 1} | 5/5, tool 5 | 583e07a8 > 0dc7a0e5
      activity_hub {"cluster": "10957", "hours": 1} | 5/5, tool 5 | 90ea500b > 79ede60a
      metrics {"cluster": "10957", "hours": 24} | 5/5, tool 5 | 9d7e83a1 > 339e38dd
      activity_hub {"cluster": "10957", "hours": 24} | 5/5, tool 5 | fe78395a > 3ce6fdc1
      metrics {"cluster": "10957", "hours": 24} | 5/5, tool 5 | 9d7e83a1 > 339e38dd
content_hash: b75ee1b22dcc3069
