apiVersion: apps/v1
kind: Deployment
metadata:
  name: bookstore-notification-worker
spec:
  replicas: 2
  selector:
    matchLabels: { app.kubernetes.io/name: bookstore-notification-worker }
  template:
    metadata:
      labels: { app.kubernetes.io/name: bookstore-notification-worker }
    spec:
      # A worker waits for the reply to mail that it has written: SMTP_REPLY_TIMEOUT (10m) and 30 s more.
      # Usually it is gone at once. Killed sooner, it leaves that mail in doubt.
      terminationGracePeriodSeconds: 660
      containers:
        - name: bookstore
          args: [worker]
          env:
            - name: SMTP_URL
              valueFrom: { secretKeyRef: { name: bookstore, key: SMTP_URL } }
            - name: DKIM_PRIVATE_KEY
              valueFrom: { secretKeyRef: { name: bookstore, key: DKIM_PRIVATE_KEY, optional: true } }
