# An endpoint for a registered model. Apply it after `trial` or `external-s3`. Fill in the image and the model.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - server.yaml
  - network.yaml
labels:
  - pairs:
      app.kubernetes.io/part-of: hyperinr
    includeTemplates: true
images:
  - name: hyperinr
    newName: hyperinr
    newTag: latest
configMapGenerator: # its name follows its content, so that another model replaces the pods
  - name: hyperinr-serving
    literals:
      # Each pod looks an alias up when it starts. With a version, models:/NAME/3, all pods are sure to agree.
      - MODEL=models:/lab.upscaler@champion
