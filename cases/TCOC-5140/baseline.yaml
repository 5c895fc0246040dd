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
    evidence_hash: "99e41881476e0fb4"
    skill_hash: "2d8cef2fa0bf67b4"
    max_follow_ups: 3
    prompt: e02357403fdeb58b
    checkboxes:
      ee04f4bf3a5f41be: 5/5 (0 0 0 0 0) Establish how the nodes were stopped
      "1ea318046b1395be": 5/5 (0 0 0 0 0) Look in Activity Hub for operations by people
      "774513dd629879e5": 5/5 (0 0 0 0 0) Name the operation behind the restarts
      "02f2dea352524c50": 5/5 (0 0 0 0 0) Explain how the restarts raised latency
    calls: "3 3 3 3 3"
    seconds: "0.011 0.026 0.03 0.017 0.018"
    trials: "20270104-225009-224-9bdc: 1 2 3 4 5\n"
    skill_files: "2af907c8 demo/SKILL.md\n"
    reference_path: |
      good trials: 5
      metrics {"cluster": "10842", "hours": 1} > 3ed2d421
      logs {"cluster": "10842", "hours": 1} > c83d8f1a
      activity_hub {"cluster": "10842", "hours": 1} > c4413f16
content_hash: "4f2a840aee2dde9d"
