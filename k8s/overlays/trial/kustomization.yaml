# The base, with an S3 store inside the cluster: one pod and one disk, so not for data that must last.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - ../../base
  - s3.yaml
labels:
  - pairs:
      app.kubernetes.io/part-of: hyperinr
    includeTemplates: true
images:
  - name: hyperinr
    newName: hyperinr
    newTag: latest
patches:
  - patch: |
      apiVersion: v1
      kind: ConfigMap
      metadata:
        name: hyperinr
      data:
        AWS_ENDPOINT_URL: http://hyperinr-s3:8333
