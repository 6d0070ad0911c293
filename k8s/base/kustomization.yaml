# No namespace is named: apply with `kubectl apply -n NAMESPACE -k`, where the pipeline's pods run.
# That namespace is shared with Kubeflow, so every name and selector here says "hyperinr".
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - config.yaml
  - mlflow.yaml
  - postgres.yaml
  - pipeline-account.yaml
  - network.yaml
labels:
  - pairs:
      app.kubernetes.io/part-of: hyperinr
    includeTemplates: true
