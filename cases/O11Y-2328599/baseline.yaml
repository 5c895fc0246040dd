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
    evidence_hash: "73ba2c346a7d0920"
    skill_hash: "2d8cef2fa0bf67b4"
    max_follow_ups: 3
    prompt: c56764887076b1b0
    checkboxes:
      "87ef7824848cbcbd": 5/5 (0 0 0 0 0) Read TopSQL for this cluster
      "5a4bc424fb37580c": 5/5 (0 0 0 0 0) Identify the statement
      "5448ea7af7768cd7": 5/5 (0 0 0 0 0) Name the cause
      eac0ccdc4064d4f2: 5/5 (0 0 0 0 0) Give a fix that can be run as it stands
    calls: "2 2 2 2 2"
    seconds: "0.015 0.008 0.008 0.02 0.008"
    trials: "20270104-203829-306-7bc5: 1 2 3 4 5\n"
    reference_path: |
      metrics {"cluster": "10117", "hours": 1} | 5/5, tool 5 | 52686f0b > 50a7a16c
      topsql {"cluster": "10117", "hours": 1} | 5/5, tool 5 | f895742e > a9d2592d
content_hash: b99c7cf8401dc8b9
