# Where S3 is. MLflow and the pipeline's pods read this; an overlay adds AWS_ENDPOINT_URL.
apiVersion: v1
kind: ConfigMap
metadata:
  name: hyperinr
data:
  AWS_DEFAULT_REGION: us-east-1
  BUCKET: hyperinr
