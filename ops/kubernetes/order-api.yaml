apiVersion: apps/v1
kind: Deployment
metadata:
  name: bookstore-order-api
spec:
  replicas: 2
  selector:
    matchLabels: { app.kubernetes.io/name: bookstore-order-api }
  template:
    metadata:
      labels: { app.kubernetes.io/name: bookstore-order-api }
    spec:
      # 5 s to leave the Service, then up to 30 s to finish requests.
      terminationGracePeriodSeconds: 40
      containers:
        - name: bookstore
          args: [api]
          env:
            - name: ORDER_API_KEYS
              valueFrom: { secretKeyRef: { name: bookstore, key: ORDER_API_KEYS } }
          lifecycle:
            preStop:
              exec: { command: [sleep, "5"] }
---
apiVersion: v1
kind: Service
metadata:
  name: bookstore-order-api
spec:
  selector: { app.kubernetes.io/name: bookstore-order-api }
  ports:
    - { name: http, port: 80, targetPort: http }
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: bookstore-order-api
spec:
  maxUnavailable: 1
  selector:
    matchLabels: { app.kubernetes.io/name: bookstore-order-api }
