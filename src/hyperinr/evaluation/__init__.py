"""Metrics, baselines and the linear probe."""
