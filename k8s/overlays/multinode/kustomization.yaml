# One model trained across nodes by Kubeflow Trainer. Apply it after one of the other overlays.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
# Trainer refuses a job whose runtime it has not seen, and kustomize would put the job first.
sortOptions:
  order: fifo
resources:
  - runtime.yaml
  - job.yaml
labels:
  - pairs:
      app.kubernetes.io/part-of: hyperinr
