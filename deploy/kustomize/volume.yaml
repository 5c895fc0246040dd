# The queue, the runs that verify fixes, and the running job's clone.
# SQLite needs a block volume, not a network file system.
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: evolver-state
spec:
  accessModes: [ReadWriteOnce]
  resources:
    requests:
      storage: 5Gi
