apiVersion: apps/v1
kind: Deployment
metadata:
  name: bookstore-operator-api
spec:
  replicas: 1
  selector:
    matchLabels: { app.kubernetes.io/name: bookstore-operator-api }
  template:
    metadata:
      labels: { app.kubernetes.io/name: bookstore-operator-api }
    spec:
      # 5 s to leave the Service, then up to 30 s to finish requests.
      terminationGracePeriodSeconds: 40
      containers:
        - name: bookstore
          args: [operator]
          env:
            - name: OPERATOR_API_KEYS
              valueFrom: { secretKeyRef: { name: bookstore, key: OPERATOR_API_KEYS } }
            - name: SUPPORT_API_KEYS
              valueFrom: { secretKeyRef: { name: bookstore, key: SUPPORT_API_KEYS, optional: true } }
          lifecycle:
            preStop:
              exec: { command: [sleep, "5"] }
---
apiVersion: v1
kind: Service
metadata:
  name: bookstore-operator-api
spec:
  selector: { app.kubernetes.io/name: bookstore-operator-api }
  ports:
    - { name: http, port: 80, targetPort: http }
