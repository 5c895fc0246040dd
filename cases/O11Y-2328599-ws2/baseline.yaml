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
    evidence_hash: "92f90538b4ec438a"
    skill_hash: "2d8cef2fa0bf67b4"
    max_follow_ups: 3
    prompt: "1c0abc505fed9658"
    checkboxes:
      "54577a864be9da31": 5/5 (0 0 0 0 0) 找到最耗 CPU 的 SQL
      "9af81c9a2cc501cc": 5/5 (0 0 0 0 0) 说明 root cause
      "570008a35ba34dcc": 5/5 (1 1 1 1 1) 指出是哪个应用发出的 SQL
    calls: "3 3 3 3 3"
    seconds: "0.017 0.018 0.016 0.027 0.027"
    trials: "20270104-203829-306-7bc5: 1 2 3 4 5\n"
    reference_path: |
      metrics {"cluster": "10118", "hours": 1} | 5/5, tool 5 | 1238e89a > 66cf8afd
      topsql {"cluster": "10118", "hours": 1} | 5/5, tool 5 | d7449ee6 > d193e8a2
      slow_queries {"cluster": "10118", "hours": 1} | 5/5, tool 5 | b44820f5 > b305150f
content_hash: "41e19749bcb874b7"
