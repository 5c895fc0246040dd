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
    evidence_hash: "0fe51f76218b1bc6"
    skill_hash: "2d8cef2fa0bf67b4"
    max_follow_ups: 3
    prompt: "1f39880734e9cf1f"
    checkboxes:
      "5573db2edd72be49": 5/5 (0 0 0 0 0) Establish how the process ended
      bdef92aabb777493: 5/5 (0 0 0 0 0) Match the symptoms to the known bug
      dcee51654678a0e4: 5/5 (0 0 0 0 0) Recommend a lasting fix
    calls: "3 3 3 3 3"
    seconds: "0.016 0.015 0.028 0.035 0.02"
    trials: "20270104-225009-224-9bdc: 1 2 3 4 5\n"
    skill_files: "2af907c8 demo/SKILL.md\n"
    reference_path: |
      good trials: 5
      metrics {"cluster": "10466", "hours": 1} > 794cd72c
      logs {"cluster": "10466", "hours": 1} > cd9b46aa
      activity_hub {"cluster": "10466", "hours": 1} > 79ede60a
content_hash: "5234d9bfb9117060"
