# An S3 folder upscaled by several pods. Apply it after `trial` or `external-s3`. Fill in the image and job.yaml.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - job.yaml
labels:
  - pairs:
      app.kubernetes.io/part-of: hyperinr
    includeTemplates: true
images:
  - name: hyperinr
    newName: hyperinr
    newTag: latest
