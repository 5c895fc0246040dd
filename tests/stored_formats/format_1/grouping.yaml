# Say which of these failed runs are one problem.
# - One group in a pack means that all its runs are. To split it, add a group and move run lines there.
# - Name each group after what the agent does wrong. Groups of the same name become one pattern.
# - A group with several cases needs a `reason`: what they share.
# - After each run stands a quote from its grounds. Keep one for every case of a group.
# - Delete a pack to leave it for later.
format: 1
packs:

  - pack: "529e68b508"  # within one case
    groups:
      - name: "calls activity_hub"
        reason: "one cause"
        runs:
          "20270102-123946-825-9076/LAT-1/1": "the agent never called activity_hub; it called metrics"
          "20270102-123946-825-9076/LAT-1/2": "the agent never called activity_hub; it called metrics"
          "20270102-123946-825-9076/LAT-1/3": "the agent never called activity_hub; it called metrics"
          "20270102-123946-825-9076/LAT-1/4": "the agent never called activity_hub; it called metrics"
          "20270102-123946-825-9076/LAT-1/5": "the agent never called activity_hub; it called metrics"
          "20270102-123953-734-3010/LAT-1/1": "the agent never called activity_hub; it called metrics"
          "20270102-123954-073-0079/LAT-1/1": "the agent never called activity_hub; it called metrics"

  - pack: "b82903ecbe"  # within one case
    groups:
      - name: "calls logs"
        reason: "one cause"
        runs:
          "20270102-123946-954-d1a9/LAT-2/1": "the agent never called logs; it called metrics"
          "20270102-123946-954-d1a9/LAT-2/2": "the agent never called logs; it called metrics"
          "20270102-123946-954-d1a9/LAT-2/4": "the agent never called logs; it called metrics"
          "20270102-123946-954-d1a9/LAT-2/5": "the agent never called logs; it called metrics"
          "20270102-123953-798-d9d2/LAT-2/1": "the agent never called logs; it called metrics"
          "20270102-123953-986-c3d0/LAT-2/1": "the agent never called logs; it called metrics"
