# The base, on an S3 store that you already have. Fill in the image, the bucket and the endpoint.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - ../../base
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
        BUCKET: hyperinr
        AWS_DEFAULT_REGION: us-east-1
        # AWS_ENDPOINT_URL: https://s3.example.com  # for any store but AWS itself
