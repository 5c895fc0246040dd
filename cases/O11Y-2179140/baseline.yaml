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
    evidence_hash: "6da11042cb58806e"
    skill_hash: "2d8cef2fa0bf67b4"
    max_follow_ups: 3
    prompt: "7508c3af9f3c3c7d"
    checkboxes:
      "2ac96d18b1fabc0a": 5/5 (0 0 0 0 0) Read the slow query log
      "1d1e22629f0c1f54": 5/5 (0 0 0 0 0) Identify the statement that waits
      ce09ab8a3b7dcb4e: 5/5 (0 0 0 0 0) Name the cause
      b4de75866c4bf3f9: 0/5 (- - - - -, known) Name the session that holds the lock
    calls: "2 2 2 2 2"
    seconds: "0.013 0.018 0.019 0.013 0.016"
    trials: "20270104-225009-224-9bdc: 1 2 3 4 5\n"
    skill_files: "2af907c8 demo/SKILL.md\n"
    reference_path: |
      good trials: 5
      metrics {"cluster": "10233", "hours": 1} > 502d131b
      slow_queries {"cluster": "10233", "hours": 1} > 30c14e01
content_hash: "1b9938045f76201b"
