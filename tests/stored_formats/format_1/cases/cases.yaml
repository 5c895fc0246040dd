- issue_id: LAT-2
  prompt: 集群 8 的写入为什么变慢？
  expected_root_cause: A compaction stalled the writes.
  cluster_type: premium
  tags: [latency]

- issue_id: INC-1
  prompt: Latency rose on cluster 7 at 09:12 UTC. Find out why.
  date_added: "2027-01-02"
  expected_root_cause: An operator's ScaleResourcePool request restarted four nodes.
  reviewer: on-call

- issue_id: TCOC-5140
  prompt: Why were writes to cluster 5 slow on 2026-04-21?
  date_added: "2027-01-02"
  expected_root_cause: The root cause is a failed disk on tikv-3.
