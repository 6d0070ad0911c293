# Where S3 is. MLflow and the pipeline's pods read this; an overlay adds AWS_ENDPOINT_URL.
apiVersion: v1
kind: ConfigMap
metadata:
  name: hyperinr
data:
  AWS_DEFAULT_REGION: us-east-1
  # Google Cloud Storage, and older Ceph and MinIO, refuse the checksums that boto3 adds by default.
  AWS_REQUEST_CHECKSUM_CALCULATION: when_required
  AWS_RESPONSE_CHECKSUM_VALIDATION: when_required
  BUCKET: hyperinr
