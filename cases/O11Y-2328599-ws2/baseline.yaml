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
    evidence_hash: a985fa2f7b52dd5a
    skill_hash: "2d8cef2fa0bf67b4"
    max_follow_ups: 3
    prompt: "1c0abc505fed9658"
    checkboxes:
      "54577a864be9da31": 5/5 (0 0 0 0 0) 找到最耗 CPU 的 SQL
      "9af81c9a2cc501cc": 5/5 (0 0 0 0 0) 说明 root cause
      "570008a35ba34dcc": 5/5 (1 1 1 1 1) 指出是哪个应用发出的 SQL
    calls: "3 3 3 3 3"
    seconds: "0.027 0.024 0.033 0.039 0.036"
    trials: "20270104-225009-224-9bdc: 1 2 3 4 5\n"
    skill_files: "2af907c8 demo/SKILL.md\n"
    reference_path: |
      good trials: 5
      metrics {"cluster": "10118", "hours": 1} > 66cf8afd
      topsql {"cluster": "10118", "hours": 1} > d193e8a2
      follow-up 1
      slow_queries {"cluster": "10118", "hours": 1} > b305150f
content_hash: "87d7762cc6257396"
