# The Secrets that the manifests and the pipeline expect. No overlay includes this file, and the
# servers refuse to start with these empty values. docs/kubernetes.md creates both with random ones.
apiVersion: v1
kind: Secret
metadata:
  name: hyperinr-s3
stringData:
  AWS_ACCESS_KEY_ID: ""
  AWS_SECRET_ACCESS_KEY: ""
---
apiVersion: v1
kind: Secret
metadata:
  name: hyperinr-postgres
stringData:
  password: ""
