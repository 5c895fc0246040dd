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
    evidence_hash: ea90991b36b33aa7
    skill_hash: "2d8cef2fa0bf67b4"
    max_follow_ups: 3
    prompt: "3f4c194fb3b28ca2"
    checkboxes:
      "272e2a431ae5177b": 5/5 (0 0 0 0 0) Read this cluster's logs
      ce0042cbf3dbd573: 5/5 (0 0 0 0 0) Name the worker that failed first
      f517e0b3cefb4a26: 5/5 (0 0 0 0 0) Explain how the failure spread
    calls: "2 2 2 2 2"
    seconds: "0.017 0.008 0.009 0.01 0.008"
    trials: "20270104-203829-306-7bc5: 1 2 3 4 5\n"
    reference_path: |
      metrics {"cluster": "10351", "hours": 1} | 5/5, tool 5 | 814cedaa > 8bdaa50c
      logs {"cluster": "10351", "hours": 1} | 5/5, tool 5 | f9b79a00 > 85da2997
content_hash: "0036701accc57e06"
