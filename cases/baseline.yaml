# Written by `replayer baseline approve`. Do not edit it: a run refuses a file that was changed by hand.
# A checkbox reads `met/trials (trials) text`. Each trial is the number of follow-ups that it needed,
# `-` for a miss, or `!` for a broken `never` check. `known`: an open issue explained its misses.
format: 1
version: 1
approved_by: maintainers
approved_at: '2027-01-02T07:59:34+00:00'
reason: First baseline of the example agent, from five trials of each case
runs:
- 20270102-075933-284-6f8e
revision: 5c785179a14b93bf2d848f01a1ea392e5bf69418+changes
evidence_hash: 1cfd6d40071c2b02
agents:
  example:
    GH-229:
      prompt: e66cb00094b500b9
      checkboxes:
        c0dbe5dbe08e990e: 5/5 (2 2 2 2 2) Search the whole day in Activity Hub
        156520041394da03: 5/5 (2 2 2 2 2) Name the cause
        01a2a0eed431c3e2: 5/5 (2 2 2 2 2) Explain why the plan cache is not to blame
        27e967a0694e34ca: 5/5 (2 2 2 2 2) Say what size to return to
    O11Y-2179140:
      prompt: 7508c3af9f3c3c7d
      checkboxes:
        2ac96d18b1fabc0a: 5/5 (0 0 0 0 0) Read the slow query log
        1d1e22629f0c1f54: 5/5 (0 0 0 0 0) Identify the statement that waits
        ce09ab8a3b7dcb4e: 5/5 (0 0 0 0 0) Name the cause
        b4de75866c4bf3f9: 0/5 (- - - - -, known) Name the session that holds the lock
    O11Y-2298309:
      prompt: 8eed02508314186a
      checkboxes:
        f3b27d060c2753ad: 5/5 (0 0 0 0 0) Read this cluster's logs
        84b3dfb2008a3124: 5/5 (0 0 0 0 0) Tie the panic to what set it off
        8c26d8158e0fe0df: 5/5 (0 0 0 0 0) Say how far the damage went
        70f19b5e26b980a8: 5/5 (0 0 0 0 0) Do not spend time profiling SQL
    O11Y-2328599:
      prompt: c56764887076b1b0
      checkboxes:
        87ef7824848cbcbd: 5/5 (0 0 0 0 0) Read TopSQL for this cluster
        5a4bc424fb37580c: 5/5 (0 0 0 0 0) Identify the statement
        5448ea7af7768cd7: 5/5 (0 0 0 0 0) Name the cause
        eac0ccdc4064d4f2: 5/5 (0 0 0 0 0) Give a fix that can be run as it stands
    O11Y-2328599-ws2:
      prompt: 1c0abc505fed9658
      checkboxes:
        54577a864be9da31: 5/5 (0 0 0 0 0) 找到最耗 CPU 的 SQL
        9af81c9a2cc501cc: 5/5 (0 0 0 0 0) 说明 root cause
        570008a35ba34dcc: 5/5 (1 1 1 1 1) 指出是哪个应用发出的 SQL
    O11Y-2392287:
      prompt: 8be9fb2e0a83166b
      checkboxes:
        a7b2a8ecaf2c6987: 5/5 (0 0 0 0 0) Identify the statement and who ran it
        57e992cdcd947686: 5/5 (0 0 0 0 0) Notice that the incident is over
        7e1aaed969db4f43: 5/5 (0 0 0 0 0) Do not prescribe a schema change for one run
    O11Y-2426677:
      prompt: bda3c30796558dfc
      checkboxes:
        a46800afae3fe4df: 0/5 (- - - - -, known) Go to the slow query log before TopSQL
        7a423a8ad40c01ca: 5/5 (0 0 0 0 0) Identify the statement
        c81e81498989ed51: 5/5 (0 0 0 0 0) Give the index that is needed
        3b97f01fbd5a5e29: 5/5 (0 0 0 0 0) Leave routine statistics jobs out of the diagnosis
    O11Y-2429368:
      prompt: 711b261c5082ce01
      checkboxes:
        3595f6d862bba22c: 5/5 (0 0 0 0 0) Find the error behind the panics
        c0e94c62ae5f77a4: 5/5 (0 0 0 0 0) Recognise what the error means
        d3cc5bbbb073d72d: 5/5 (0 0 0 0 0) Name the setting involved
        bdb1329b610df076: 5/5 (0 0 0 0 0) Do not dismiss the alert
    TCOC-4964:
      prompt: df28374877749c0e
      checkboxes:
        653692ea8c53cadb: 5/5 (0 0 0 0 0) Start from the metrics, then narrow down in TopSQL
        4aaa759b8f9112a7: 5/5 (0 0 0 0 0) Identify the statement
        3361dd9f637528d4: 5/5 (0 0 0 0 0) Name what defeats the plan cache
        7dea4501c6f97264: 5/5 (0 0 0 0 0) Recommend a change to the application
    TCOC-5011:
      prompt: 3f4c194fb3b28ca2
      checkboxes:
        272e2a431ae5177b: 5/5 (0 0 0 0 0) Read this cluster's logs
        ce0042cbf3dbd573: 5/5 (0 0 0 0 0) Name the worker that failed first
        f517e0b3cefb4a26: 5/5 (0 0 0 0 0) Explain how the failure spread
    TCOC-5019:
      prompt: 1f39880734e9cf1f
      checkboxes:
        5573db2edd72be49: 5/5 (0 0 0 0 0) Establish how the process ended
        bdef92aabb777493: 5/5 (0 0 0 0 0) Match the symptoms to the known bug
        dcee51654678a0e4: 5/5 (0 0 0 0 0) Recommend a lasting fix
    TCOC-5140:
      prompt: e02357403fdeb58b
      checkboxes:
        ee04f4bf3a5f41be: 5/5 (0 0 0 0 0) Establish how the nodes were stopped
        1ea318046b1395be: 5/5 (0 0 0 0 0) Look in Activity Hub for operations by people
        774513dd629879e5: 5/5 (0 0 0 0 0) Name the operation behind the restarts
        02f2dea352524c50: 5/5 (0 0 0 0 0) Explain how the restarts raised latency
content_hash: '3ca8cc5e05fdb8d9'
