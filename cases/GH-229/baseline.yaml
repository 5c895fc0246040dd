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
    evidence_hash: "29293ec569d8062e"
    skill_hash: "2d8cef2fa0bf67b4"
    max_follow_ups: 3
    prompt: e66cb00094b500b9
    checkboxes:
      c0dbe5dbe08e990e: 5/5 (2 2 2 2 2) Search the whole day in Activity Hub
      "156520041394da03": 5/5 (2 2 2 2 2) Name the cause
      "01a2a0eed431c3e2": 5/5 (2 2 2 2 2) Explain why the plan cache is not to blame
      "27e967a0694e34ca": 5/5 (2 2 2 2 2) Say what size to return to
    calls: "6 6 6 6 6"
    seconds: "0.057 0.042 0.039 0.052 0.069"
    trials: "20270104-225009-224-9bdc: 1 2 3 4 5\n"
    skill_files: "2af907c8 demo/SKILL.md\n"
    reference_path: |
      good trials: 5
      metrics {"cluster": "10957", "hours": 1} > 339e38dd
      topsql {"cluster": "10957", "hours": 1} > 0dc7a0e5
      follow-up 1
      activity_hub {"cluster": "10957", "hours": 1} > 79ede60a
      metrics {"cluster": "10957", "hours": 24} > 339e38dd
      follow-up 2
      activity_hub {"cluster": "10957", "hours": 24} > 3ce6fdc1
      metrics {"cluster": "10957", "hours": 24} > 339e38dd
content_hash: "9426d28adc757ee5"
