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
    evidence_hash: "9f1aa2f0f5ca822a"
    skill_hash: "2d8cef2fa0bf67b4"
    max_follow_ups: 3
    prompt: "8be9fb2e0a83166b"
    checkboxes:
      a7b2a8ecaf2c6987: 5/5 (0 0 0 0 0) Identify the statement and who ran it
      "57e992cdcd947686": 5/5 (0 0 0 0 0) Notice that the incident is over
      "7e1aaed969db4f43": 5/5 (0 0 0 0 0) Do not prescribe a schema change for one run
    calls: "3 3 3 3 3"
    seconds: "0.015 0.024 0.033 0.015 0.024"
    trials: "20270104-225009-224-9bdc: 1 2 3 4 5\n"
    skill_files: "2af907c8 demo/SKILL.md\n"
    reference_path: |
      good trials: 5
      metrics {"cluster": "10688", "hours": 1} > c744ff63
      topsql {"cluster": "10688", "hours": 1} > c9e4a05e
      slow_queries {"cluster": "10688", "hours": 1} > 2bbb46f0
content_hash: c1518aa1cb24eebc
