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
    evidence_hash: b4cc9df74a140da9
    skill_hash: "2d8cef2fa0bf67b4"
    max_follow_ups: 3
    prompt: "711b261c5082ce01"
    checkboxes:
      "3595f6d862bba22c": 5/5 (0 0 0 0 0) Find the error behind the panics
      c0e94c62ae5f77a4: 5/5 (0 0 0 0 0) Recognise what the error means
      d3cc5bbbb073d72d: 5/5 (0 0 0 0 0) Name the setting involved
      bdb1329b610df076: 5/5 (0 0 0 0 0) Do not dismiss the alert
    calls: "2 2 2 2 2"
    seconds: "0.009 0.008 0.015 0.008 0.008"
    trials: "20270104-203829-306-7bc5: 1 2 3 4 5\n"
    reference_path: |
      metrics {"cluster": "10731", "hours": 1} | 5/5, tool 5 | fdbf6f5a > a2744cce
      logs {"cluster": "10731", "hours": 1} | 5/5, tool 5 | 05a17f04 > 8565af83
content_hash: "695988354da43e92"
