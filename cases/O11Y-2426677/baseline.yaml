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
    evidence_hash: a7da4515c0e49403
    skill_hash: "2d8cef2fa0bf67b4"
    max_follow_ups: 3
    prompt: bda3c30796558dfc
    checkboxes:
      a46800afae3fe4df: 0/5 (- - - - -, known) Go to the slow query log before TopSQL
      "7a423a8ad40c01ca": 5/5 (0 0 0 0 0) Identify the statement
      c81e81498989ed51: 5/5 (0 0 0 0 0) Give the index that is needed
      "3b97f01fbd5a5e29": 5/5 (0 0 0 0 0) Leave routine statistics jobs out of the diagnosis
    calls: "3 3 3 3 3"
    seconds: "0.022 0.023 0.011 0.016 0.017"
    trials: "20270104-203829-306-7bc5: 1 2 3 4 5\n"
    reference_path: |
      metrics {"cluster": "11020", "hours": 1} | 5/5, tool 5 | ca517cf1 > e6429b40
      topsql {"cluster": "11020", "hours": 1} | 5/5, tool 5 | 49bfe0c7 > 649ad370
      slow_queries {"cluster": "11020", "hours": 1} | 5/5, tool 5 | 5b3534fa > d53f2563
content_hash: "1a673f48ede87deb"
