apiVersion: apps/v1
kind: Deployment
metadata:
  name: trimtab-gateway
spec:
  replicas: 2
  selector:
    matchLabels: {app.kubernetes.io/component: gateway}
  template:
    metadata:
      labels: {app.kubernetes.io/component: gateway}
    spec:
      containers:
        - name: trimtab
          image: trimtab
          args: [serve, gateway]
          envFrom:
            - configMapRef: {name: trimtab}
            - secretRef: {name: trimtab-gateway}
          resources:
            requests: {cpu: 250m, memory: 512Mi}
            limits: {memory: 2Gi}
---
apiVersion: v1
kind: Service
metadata:
  name: trimtab-gateway
spec:
  selector: {app.kubernetes.io/component: gateway}
  ports:
    - {name: http, port: 4318, targetPort: http}
