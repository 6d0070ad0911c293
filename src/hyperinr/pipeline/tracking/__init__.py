"""MLflow: runs, the model registry and serving."""
