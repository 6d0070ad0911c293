"""What runs studies: DVC stages, Kubeflow, MLflow, the report and serving."""
