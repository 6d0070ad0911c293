# A narrower account than the server's own, for cluster.service_account.
# The steps never call Kubernetes. These rights are for what Kubeflow runs beside them, under the same account.
apiVersion: v1
kind: ServiceAccount
metadata:
  name: hyperinr-pipeline
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: hyperinr-pipeline
rules:
  # The launcher finds Kubeflow's artifact store, and its key.
  - apiGroups: [""]
    resources: [configmaps]
    resourceNames: [kfp-launcher]
    verbs: [get]
  - apiGroups: [""]
    resources: [secrets]
    resourceNames: [mlpipeline-minio-artifact]
    verbs: [get]
  # The driver and the launcher read their own pod and workflow.
  - apiGroups: [""]
    resources: [pods]
    verbs: [get]
  - apiGroups: [argoproj.io]
    resources: [workflows]
    verbs: [get]
  # Argo's executor reports how a pod ended.
  - apiGroups: [argoproj.io]
    resources: [workflowtaskresults]
    verbs: [create, patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: hyperinr-pipeline
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: hyperinr-pipeline
subjects:
  - kind: ServiceAccount
    name: hyperinr-pipeline
