format: 1
labels:
  - case: LAT-1
    checkbox: Explain how the "restarts" raised latency
    label: met
    by: on-call
    reason: It names the leaders.
    at: "2027-01-02T12:39:46+00:00"
    run: "20270102-123946-825-9076"
    trial: 1
    key: "3b7ceba6b1ee4943"
    verdict: met
    verdict_reason: It links the restarts to the latency.
    judge: openai:scripted
    checks:
      - "judge: Explain how the \"restarts\" raised latency"
    exhibit: d44312df619466d5

  - case: LAT-1
    checkbox: Explain how the "restarts" raised latency
    label: met
    by: on-call
    reason: Close enough.
    at: "2027-01-02T12:39:47+00:00"
    run: "20270102-123946-825-9076"
    trial: 2
    key: "3b7ceba6b1ee4943"
    unaided: true
    verdict: not_met
    verdict_reason: It only guesses.
    judge: openai:scripted
    checks:
      - "judge: Explain how the \"restarts\" raised latency"
    exhibit: "135a610caa65ad9e"

  - case: LAT-1
    checkbox: Look for operations by people
    label: met
    by: on-call
    at: "2027-01-02T12:39:47+00:00"
    run: "20270102-123946-825-9076"
    trial: 1
    key: "1865fac799bf25aa"
    verdict: met
