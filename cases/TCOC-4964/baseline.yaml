# Written by `replayer baseline approve`. Do not edit it: a run refuses a file that was changed by hand.
# A checkbox reads `met/trials (trials) text`. Each trial is the number of follow-ups that it needed,
# `-` for a miss, or `!` for a broken `never` check. `known`: an open issue explained its misses.
format: 1
agents:
  example:
    version: 1
    approved_by: maintainers
    approved_at: "2027-01-04T22:50:12+00:00"
    reason: First baseline of the example agent, from five trials of each case
    runs:
      - "20270104-225009-224-9bdc"
    revision: d9cd42e1e9f3cc18308165bf3358bf57885ab7b6
    evidence_hash: fcf859cc541c9d38
    skill_hash: "2d8cef2fa0bf67b4"
    max_follow_ups: 3
    prompt: df28374877749c0e
    checkboxes:
      "653692ea8c53cadb": 5/5 (0 0 0 0 0) Start from the metrics, then narrow down in TopSQL
      "4aaa759b8f9112a7": 5/5 (0 0 0 0 0) Identify the statement
      "3361dd9f637528d4": 5/5 (0 0 0 0 0) Name what defeats the plan cache
      "7dea4501c6f97264": 5/5 (0 0 0 0 0) Recommend a change to the application
    calls: "2 2 2 2 2"
    seconds: "0.013 0.022 0.016 0.014 0.018"
    trials: "20270104-225009-224-9bdc: 1 2 3 4 5\n"
    skill_files: "2af907c8 demo/SKILL.md\n"
    reference_path: |
      good trials: 5
      metrics {"cluster": "10529", "hours": 1} > bfcf3ddb
      topsql {"cluster": "10529", "hours": 1} > 30ad3639
content_hash: "53c35397115d4450"
