"""Models in MLflow stores import from here, so this path stays."""
