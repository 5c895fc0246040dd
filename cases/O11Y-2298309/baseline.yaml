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
    evidence_hash: "52901182faad2f36"
    skill_hash: "2d8cef2fa0bf67b4"
    max_follow_ups: 3
    prompt: "8eed02508314186a"
    checkboxes:
      f3b27d060c2753ad: 5/5 (0 0 0 0 0) Read this cluster's logs
      "84b3dfb2008a3124": 5/5 (0 0 0 0 0) Tie the panic to what set it off
      "8c26d8158e0fe0df": 5/5 (0 0 0 0 0) Say how far the damage went
      "70f19b5e26b980a8": 5/5 (0 0 0 0 0) Do not spend time profiling SQL
    calls: "2 2 2 2 2"
    seconds: "0.019 0.023 0.016 0.013 0.026"
    trials: "20270104-225009-224-9bdc: 1 2 3 4 5\n"
    skill_files: "2af907c8 demo/SKILL.md\n"
    reference_path: |
      good trials: 5
      metrics {"cluster": "10604", "hours": 1} > 9d1997cc
      logs {"cluster": "10604", "hours": 1} > 10efa1c9
content_hash: "767a59ef1147c8ea"
