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
    evidence_hash: "71a4e905fc92fd02"
    skill_hash: "2d8cef2fa0bf67b4"
    max_follow_ups: 3
    prompt: "8be9fb2e0a83166b"
    checkboxes:
      a7b2a8ecaf2c6987: 5/5 (0 0 0 0 0) Identify the statement and who ran it
      "57e992cdcd947686": 5/5 (0 0 0 0 0) Notice that the incident is over
      "7e1aaed969db4f43": 5/5 (0 0 0 0 0) Do not prescribe a schema change for one run
    calls: "3 3 3 3 3"
    seconds: "0.017 0.025 0.011 0.018 0.029"
    trials: "20270104-203829-306-7bc5: 1 2 3 4 5\n"
    reference_path: |
      metrics {"cluster": "10688", "hours": 1} | 5/5, tool 5 | a9aca486 > c744ff63
      topsql {"cluster": "10688", "hours": 1} | 5/5, tool 5 | 444a43d3 > c9e4a05e
      slow_queries {"cluster": "10688", "hours": 1} | 5/5, tool 5 | 3c888d92 > 2bbb46f0
content_hash: df258407fcf16dbf
