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
    evidence_hash: "8c6ea56e6c3ab523"
    skill_hash: "2d8cef2fa0bf67b4"
    max_follow_ups: 3
    prompt: bda3c30796558dfc
    checkboxes:
      a46800afae3fe4df: 0/5 (- - - - -, known) Go to the slow query log before TopSQL
      "7a423a8ad40c01ca": 5/5 (0 0 0 0 0) Identify the statement
      c81e81498989ed51: 5/5 (0 0 0 0 0) Give the index that is needed
      "3b97f01fbd5a5e29": 5/5 (0 0 0 0 0) Leave routine statistics jobs out of the diagnosis
    calls: "3 3 3 3 3"
    seconds: "0.021 0.025 0.016 0.017 0.019"
    trials: "20270104-225009-224-9bdc: 1 2 3 4 5\n"
    skill_files: "2af907c8 demo/SKILL.md\n"
    reference_path: |
      good trials: 5
      metrics {"cluster": "11020", "hours": 1} > e6429b40
      topsql {"cluster": "11020", "hours": 1} > 649ad370
      slow_queries {"cluster": "11020", "hours": 1} > d53f2563
content_hash: "5e12317bc269efc3"
