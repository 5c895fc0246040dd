apiVersion: apps/v1
kind: Deployment
metadata:
  name: evolver
spec:
  # Two at once would give out the same issue ids, so the old pod goes before the new one comes.
  replicas: 1
  strategy:
    type: Recreate
  template:
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        runAsGroup: 10001
        fsGroup: 10001
        seccompProfile:
          type: RuntimeDefault
      containers:
        - name: evolver
          image: evolver
          ports:
            - name: http
              containerPort: 8080
          env:
            - name: EVOLVER_CRON_HOUR_UTC
              value: "2"
            - name: EVOLVER_JOB_SECONDS # a fix is verified by a run of the whole suite
              value: "10800"
            - name: EVOLVER_WEBHOOK_SECRET
              valueFrom:
                secretKeyRef: {name: evolver, key: EVOLVER_WEBHOOK_SECRET}
            - name: GITHUB_TOKEN
              valueFrom:
                secretKeyRef: {name: evolver, key: GITHUB_TOKEN}
          # The secret's other keys: the tokens of the agent and its sources, the model's key, a chat's webhook.
          envFrom:
            - secretRef: {name: evolver}
          readinessProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 5
            timeoutSeconds: 3
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            initialDelaySeconds: 15
            periodSeconds: 20
            timeoutSeconds: 5
          resources:
            requests: {cpu: 100m, memory: 256Mi}
            limits: {memory: 1Gi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
          volumeMounts:
            - {name: state, mountPath: /state}
            - {name: settings, mountPath: /settings, readOnly: true}
            - {name: scratch, mountPath: /tmp}
      volumes:
        - name: state
          persistentVolumeClaim: {claimName: evolver-state}
        - name: settings
          configMap: {name: evolver-settings}
        - name: scratch
          emptyDir: {}
