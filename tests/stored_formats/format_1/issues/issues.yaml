- id: ISS-0001
  title: Agent does not read the logs of a slow cluster
  type: FLOW
  severity: P1-high
  status: in_progress
  affects:
    - skill: diagnosis
      file: SKILL.md
  found_in:
    - case: LAT-2
    - case: LAT-1
      finding: Logs are skipped
  owner: on-call
- id: ISS-0002
  title: Logs are skipped
  found_in:
    - case: LAT-1
  merged_into: ISS-0001

- id: ISS-0003
  title: Agent does not check activity_hub unprompted
  type: FLOW
  severity: P1-high
  status: open
  affects:
    - file: SKILL.md
  description: The agent answered without reading activity_hub, which the diagnosis needed.
  fix_plan: ISS-0003/plan.md
  found_in:
    - case: INC-1
      ws: ws-3
  github_issue: https://github.example.com/acme/agent/issues/2

- id: ISS-0004
  title: "Agent fails to: Name the operation（操作）"
  type: REASONING
  severity: P2-medium
  status: open
  affects:
    - file: SKILL.md
  description: "A replay missed this checkbox: the last answer does not have \"ScaleResourcePool\""
  fix_plan: ISS-0004/plan.md
  found_in:
    - case: INC-1
      ws: ws-3
  github_issue: https://github.example.com/acme/agent/issues/3

- id: ISS-0005
  title: "Agent fails to: Explain how the \"restarts\" raised latency"
  type: REASONING
  severity: P2-medium
  status: open
  affects:
    - file: SKILL.md
  description: "A replay missed this checkbox: It only guesses."
  fix_plan: ISS-0005/plan.md
  found_in:
    - case: INC-1
      ws: ws-3
  github_issue: https://github.example.com/acme/agent/issues/4

- id: ISS-0006
  title: Agent blames traffic without comparing it
  type: REASONING
  severity: P1-high
  status: open
  affects:
    - file: SKILL.md
  description: It guessed.
  fix_plan: ISS-0006/plan.md
  found_in:
    - case: INC-1
      ws: ws-3
    - case: TCOC-5140
      ws: ws-report
      report: https://github.example.com/acme/agent/issues/1
  github_issue: https://github.example.com/acme/agent/issues/5

- id: ISS-0007
  title: Agent does not check logs unprompted
  type: FLOW
  severity: P1-high
  status: open
  affects:
    - file: SKILL.md
  description: The agent answered without reading logs, which the diagnosis needed.
  fix_plan: ISS-0007/plan.md
  found_in:
    - case: TCOC-5140
      ws: ws-report
      report: https://github.example.com/acme/agent/issues/1
  github_issue: https://github.example.com/acme/agent/issues/6

- id: ISS-0008
  title: wrong diagnosis
  type: REASONING
  severity: P2-medium
  status: open
  description: "A user reported: wrong diagnosis"
  fix_plan: Reproduce what the report describes, find the part at fault and correct it. Ask the reporter to confirm the fix.
  found_in:
    - report: https://github.example.com/acme/agent/issues/1
  github_issue: https://github.example.com/acme/agent/issues/7
