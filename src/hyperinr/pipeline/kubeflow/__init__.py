"""Running the steps on Kubeflow: what pipeline.py and components/ call."""
