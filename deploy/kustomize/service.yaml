apiVersion: v1
kind: Service
metadata:
  name: evolver
spec:
  type: ClusterIP
  ports:
    - {name: http, port: 8080, targetPort: http}
