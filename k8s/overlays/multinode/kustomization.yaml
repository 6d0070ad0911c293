# One model trained across nodes by Kubeflow Trainer. Apply it after one of the other overlays.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - runtime.yaml
  - job.yaml
labels:
  - pairs:
      app.kubernetes.io/part-of: hyperinr
