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
    evidence_hash: "5cd38cd0045c2861"
    skill_hash: "2d8cef2fa0bf67b4"
    max_follow_ups: 3
    prompt: "7508c3af9f3c3c7d"
    checkboxes:
      "2ac96d18b1fabc0a": 5/5 (0 0 0 0 0) Read the slow query log
      "1d1e22629f0c1f54": 5/5 (0 0 0 0 0) Identify the statement that waits
      ce09ab8a3b7dcb4e: 5/5 (0 0 0 0 0) Name the cause
      b4de75866c4bf3f9: 0/5 (- - - - -, known) Name the session that holds the lock
    calls: "2 2 2 2 2"
    seconds: "0.019 0.01 0.029 0.019 0.008"
    trials: "20270104-203829-306-7bc5: 1 2 3 4 5\n"
    reference_path: |
      metrics {"cluster": "10233", "hours": 1} | 5/5, tool 5 | b33748c1 > 502d131b
      slow_queries {"cluster": "10233", "hours": 1} | 5/5, tool 5 | 014e662e > 30c14e01
content_hash: "26e5b52b9f0e6438"
