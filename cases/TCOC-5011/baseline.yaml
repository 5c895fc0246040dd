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
    evidence_hash: "6a0fbfb8a3fec884"
    skill_hash: "2d8cef2fa0bf67b4"
    max_follow_ups: 3
    prompt: "3f4c194fb3b28ca2"
    checkboxes:
      "272e2a431ae5177b": 5/5 (0 0 0 0 0) Read this cluster's logs
      ce0042cbf3dbd573: 5/5 (0 0 0 0 0) Name the worker that failed first
      f517e0b3cefb4a26: 5/5 (0 0 0 0 0) Explain how the failure spread
    calls: "2 2 2 2 2"
    seconds: "0.033 0.017 0.008 0.007 0.029"
    trials: "20270104-225009-224-9bdc: 1 2 3 4 5\n"
    skill_files: "2af907c8 demo/SKILL.md\n"
    reference_path: |
      good trials: 5
      metrics {"cluster": "10351", "hours": 1} > 8bdaa50c
      logs {"cluster": "10351", "hours": 1} > 85da2997
content_hash: "05bb8107a31d9bb3"
