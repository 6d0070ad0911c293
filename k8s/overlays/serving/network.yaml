# The endpoint has no login: only pods with the label below may call it. It reaches only MLflow and DNS.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: hyperinr-serving
spec:
  podSelector:
    matchLabels:
      app.kubernetes.io/name: hyperinr-serving
  policyTypes: [Ingress, Egress]
  ingress:
    - from:
        - podSelector:
            matchLabels:
              hyperinr-client: "true"
      ports:
        - port: 8080
  egress:
    - to:
        - podSelector:
            matchLabels:
              app.kubernetes.io/name: hyperinr-mlflow
      ports:
        - port: 5000
    - ports: # to any address, since clusters put their resolver in different places
        - {port: 53, protocol: UDP}
        - {port: 53, protocol: TCP}
---
# This adds to the base's policy for MLflow.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: hyperinr-mlflow-for-serving
spec:
  podSelector:
    matchLabels:
      app.kubernetes.io/name: hyperinr-mlflow
  policyTypes: [Ingress]
  ingress:
    - from:
        - podSelector:
            matchLabels:
              app.kubernetes.io/name: hyperinr-serving
      ports:
        - port: 5000
