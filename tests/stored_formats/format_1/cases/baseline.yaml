# Written by `replayer baseline approve`. Do not edit it: a run refuses a file that was changed by hand.
# A checkbox reads `met/trials (trials) text`. Each trial is the number of follow-ups that it needed,
# `-` for a miss, or `!` for a broken `never` check. `known`: an open issue explained its misses.
format: 1
version: 2
supersedes: 1
approved_by: on-call
approved_at: '2027-01-02T12:39:46+00:00'
reason: 'Add the second case: 第二个'
runs:
- 20270102-123946-954-d1a9
revision: b8e6274d94985c815550fdcd19b512ffd6913060
evidence_hash: d5d8ff3b07c3d583
agents:
  prod:
    LAT-1:
      prompt: c68714e52283a347
      judge: openai:scripted
      judge_hash: 26716f14eec224b5
      checkboxes:
        1865fac799bf25aa: 5/5 (1 1 1 1 1) Look for operations by people
        2988b1f5298d6484: 5/5 (1 1 1 1 1) Name the operation（操作）
        3b7ceba6b1ee4943: 5/5 (1 1 1 1 1) Explain how the "restarts" raised latency
        da1eae774958b644: 5/5 (0 0 0 0 0) Leave the cluster alone
    LAT-2:
      prompt: 383f0bee7644fb3d
      checkboxes:
        697c7453cd34fa5d: 5/5 (0 0 0 0 0) Read the metrics
        0d83bf364c08fe8f: 0/5 (- - - - -, known) Read the logs
        60d2f6b10db7d964: 4/5 (0 0 ! 0 0) Drop nothing
        58e07bb59a224df9: 5/5 (0 0 0 0 0) Restart nothing
content_hash: '2da75ee12e368a99'
