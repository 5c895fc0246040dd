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
    evidence_hash: d562f9359eb8cb74
    skill_hash: "2d8cef2fa0bf67b4"
    max_follow_ups: 3
    prompt: c56764887076b1b0
    checkboxes:
      "87ef7824848cbcbd": 5/5 (0 0 0 0 0) Read TopSQL for this cluster
      "5a4bc424fb37580c": 5/5 (0 0 0 0 0) Identify the statement
      "5448ea7af7768cd7": 5/5 (0 0 0 0 0) Name the cause
      eac0ccdc4064d4f2: 5/5 (0 0 0 0 0) Give a fix that can be run as it stands
    calls: "2 2 2 2 2"
    seconds: "0.037 0.019 0.029 0.019 0.011"
    trials: "20270104-225009-224-9bdc: 1 2 3 4 5\n"
    skill_files: "2af907c8 demo/SKILL.md\n"
    reference_path: |
      good trials: 5
      metrics {"cluster": "10117", "hours": 1} > 50a7a16c
      topsql {"cluster": "10117", "hours": 1} > a9d2592d
content_hash: "2c8d5d61ec909ef7"
