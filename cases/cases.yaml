# The example suite's registry. Clusters, versions and telemetry are synthetic.

- issue_id: O11Y-2328599
  prompt: "One TiKV node of cluster 10117 has been at full CPU since 2026-04-07 03:20 UTC. What is causing it?"
  cluster_type: dedicated
  tidb_version: v8.5.2
  tags: [cpu-spike, hotspot]
  expected_root_cause: "A missing index on orders.customer_ref made one TiKV node a read hotspot."
  date_added: "2026-04-07"
  reviewer: example-suite

- issue_id: O11Y-2179140
  prompt: "Writes to cluster 10233 began to take seconds at 2026-04-07 11:05 UTC, though CPU is low. Find out why."
  cluster_type: premium
  tidb_version: v8.5.2
  tags: [latency-spike, lock-contention]
  expected_root_cause: "Updates queued for one row of stock, which a restock job kept locked."
  date_added: "2026-04-07"
  reviewer: example-suite

- issue_id: TCOC-5011
  prompt: "Background tasks on cluster 10351 have been failing on several nodes since 2026-04-10 14:30 UTC. What started it?"
  cluster_type: dedicated
  tidb_version: v8.1.2
  tags: [worker-failure]
  expected_root_cause: "worker-3 went offline and its tasks overloaded the other workers."
  date_added: "2026-04-10"
  reviewer: example-suite

- issue_id: TCOC-5019
  prompt: "A TiDB node of cluster 10466 went down at 2026-04-15 01:50 UTC under ordinary load. Why, and will it happen again?"
  cluster_type: premium
  tidb_version: v8.5.3
  tags: [oom, known-bug]
  expected_root_cause: "Known bug #66096 leaked goroutines until the node ran out of memory."
  date_added: "2026-04-15"
  reviewer: example-suite

- issue_id: TCOC-4964
  prompt: "TiDB CPU on cluster 10529 doubled at 2026-04-15 08:15 UTC, after an application release. Find the cause."
  cluster_type: dedicated
  tidb_version: v7.5.5
  tags: [cpu-spike, plan-cache]
  expected_root_cause: "IN lists of varying length flooded the plan cache."
  date_added: "2026-04-15"
  reviewer: example-suite

- issue_id: O11Y-2298309
  prompt: "The panic alert fired for cluster 10604 at 2026-04-07 16:42 UTC. What happened, and is anything at risk?"
  cluster_type: dedicated
  tidb_version: v7.5.4
  tags: [panic]
  expected_root_cause: "KILL QUERY closed an executor in mid-read; the panic was recovered."
  date_added: "2026-04-07"
  reviewer: example-suite

- issue_id: O11Y-2392287
  prompt: "Cluster 10688 raised an expensive-query alert at 2026-04-16 05:10 UTC. Do we need to act?"
  cluster_type: dedicated
  tidb_version: v8.1.1
  tags: [expensive-query]
  expected_root_cause: "One large report query ran once, and the cluster recovered when it ended."
  date_added: "2026-04-16"
  reviewer: example-suite

- issue_id: O11Y-2429368
  prompt: "The panic alert fired for cluster 10731 at 2026-04-20 02:36 UTC, but no node restarted. Is it real?"
  cluster_type: dedicated
  tidb_version: v8.5.1
  tags: [panic]
  expected_root_cause: "Statements hit max_execution_time and were interrupted (executor:3024)."
  date_added: "2026-04-20"
  reviewer: example-suite

- issue_id: TCOC-5140
  prompt: "Latency on cluster 10842 rose sharply at 2026-04-20 09:12 UTC. Find out why."
  cluster_type: premium
  tidb_version: v8.5.4
  tags: [latency-spike, rolling-restart]
  expected_root_cause: "An operator's ScaleResourcePool request restarted four TiKV nodes in turn."
  date_added: "2026-04-20"
  reviewer: example-suite

- issue_id: GH-229
  prompt: "TiDB CPU on cluster 10957 passed 90% at 2026-04-20 07:30 UTC, with the usual morning traffic. What changed?"
  cluster_type: dedicated
  tidb_version: v8.5.3
  tags: [cpu-spike, plan-cache, scale-in]
  expected_root_cause: "A scale-in during the night left three TiDB nodes for the morning peak."
  date_added: "2026-04-20"
  reviewer: example-suite

- issue_id: O11Y-2426677
  prompt: "Expensive-query alerts have been firing for cluster 11020 since 2026-04-20 12:05 UTC. Which statement is it, and what should we do?"
  cluster_type: dedicated
  tidb_version: v8.5.2
  tags: [expensive-query]
  expected_root_cause: "A join on refunds.payment_ref has no index."
  date_added: "2026-04-20"
  reviewer: example-suite

- issue_id: O11Y-2328599-ws2
  prompt: "集群 10118 的一个 TiKV 节点从 2026-04-20 06:45 UTC 起 CPU 打满，p99 latency 超过 1s。请找出 root cause。"
  cluster_type: dedicated
  tidb_version: v8.5.2
  tags: [cpu-spike, hotspot, chinese]
  expected_root_cause: "shipments.tracking_no 缺少索引，parcel_tracker 的查询造成读热点。"
  date_added: "2026-04-20"
  reviewer: example-suite
