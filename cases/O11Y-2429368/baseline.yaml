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
    evidence_hash: a7ce4564012cdfe4
    skill_hash: "2d8cef2fa0bf67b4"
    max_follow_ups: 3
    prompt: "711b261c5082ce01"
    checkboxes:
      "3595f6d862bba22c": 5/5 (0 0 0 0 0) Find the error behind the panics
      c0e94c62ae5f77a4: 5/5 (0 0 0 0 0) Recognise what the error means
      d3cc5bbbb073d72d: 5/5 (0 0 0 0 0) Name the setting involved
      bdb1329b610df076: 5/5 (0 0 0 0 0) Do not dismiss the alert
    calls: "2 2 2 2 2"
    seconds: "0.028 0.017 0.016 0.017 0.021"
    trials: "20270104-225009-224-9bdc: 1 2 3 4 5\n"
    skill_files: "2af907c8 demo/SKILL.md\n"
    reference_path: |
      good trials: 5
      metrics {"cluster": "10731", "hours": 1} > a2744cce
      logs {"cluster": "10731", "hours": 1} > 8565af83
content_hash: "7c3c274c17b42522"
