# What the example suite has found wrong with the example agent.

- id: ISS-0039
  title: Agent should check Activity Hub on node restart
  type: FLOW
  severity: P1-high
  status: fixed
  affects:
    - skill: demo
      file: demo/SKILL.md
  description: >
    Four TiKV nodes restarted in turn. The agent read the metrics and the logs and blamed
    memory, without asking whether a person had done something to the cluster.
  fix_plan: >
    Add a step to demo/SKILL.md that reads Activity Hub whenever the metrics show a restart.
  found_in:
    - case: TCOC-5140

- id: ISS-0043
  title: Agent opens TopSQL before the slow query log on an expensive-query alert
  type: FLOW
  severity: P2-medium
  status: open
  affects:
    - skill: demo
      file: demo/SKILL.md
  description: >
    The diagnosis is right, but the first call after the metrics is wasted. TopSQL ranks
    statements by CPU, while the slow query log lists the very ones that raised the alert.
  fix_plan: ISS-0043/plan.md
  found_in:
    - case: O11Y-2426677

- id: ISS-0044
  title: Agent reports lock waits without finding who holds the lock
  type: CROSS-REF
  severity: P2-medium
  status: open
  affects:
    - skill: demo
      file: demo/SKILL.md
  description: >
    The agent concludes from the slow query log alone, which shows only the statements that
    wait. The session that blocks them is in the TiDB logs, and on-call needs it to end the wait.
  fix_plan: >
    Add this step to demo/SKILL.md: "- When `metrics.lock_wait_ms > 500`, read `logs`."
    Then run `pytest cases/`; O11Y-2179140 should meet every checkbox with no follow-up.
  found_in:
    - case: O11Y-2179140
