# MLflow has no login: only hyperinr's own steps may reach it. `kubectl port-forward` is not affected.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: hyperinr-mlflow
spec:
  podSelector:
    matchLabels:
      app.kubernetes.io/name: hyperinr-mlflow
  policyTypes: [Ingress]
  ingress:
    - from:
        - podSelector:
            matchLabels:
              app.kubernetes.io/name: hyperinr-step
      ports:
        - port: 5000
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: hyperinr-postgres
spec:
  podSelector:
    matchLabels:
      app.kubernetes.io/name: hyperinr-postgres
  policyTypes: [Ingress, Egress]
  ingress:
    - from:
        - podSelector:
            matchLabels:
              app.kubernetes.io/name: hyperinr-mlflow
      ports:
        - port: 5432
