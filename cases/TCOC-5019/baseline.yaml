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
    evidence_hash: "16cf219a53aadf32"
    skill_hash: "2d8cef2fa0bf67b4"
    max_follow_ups: 3
    prompt: "1f39880734e9cf1f"
    checkboxes:
      "5573db2edd72be49": 5/5 (0 0 0 0 0) Establish how the process ended
      bdef92aabb777493: 5/5 (0 0 0 0 0) Match the symptoms to the known bug
      dcee51654678a0e4: 5/5 (0 0 0 0 0) Recommend a lasting fix
    calls: "3 3 3 3 3"
    seconds: "0.025 0.013 0.01 0.018 0.011"
    trials: "20270104-203829-306-7bc5: 1 2 3 4 5\n"
    reference_path: |
      metrics {"cluster": "10466", "hours": 1} | 5/5, tool 5 | cb030849 > 794cd72c
      logs {"cluster": "10466", "hours": 1} | 5/5, tool 5 | ab63dc8e > cd9b46aa
      activity_hub {"cluster": "10466", "hours": 1} | 5/5, tool 5 | ab4ee260 > 79ede60a
content_hash: "8666f5a5e0c2b880"
