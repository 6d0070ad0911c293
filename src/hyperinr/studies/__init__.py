"""One module or small package for each study. Importing one must not import torch: the report reads them."""

STANDARD = ("evaluate", "refine", "probe", "superres", "fit")
"""These run unless a project leaves them out, and have their sections at the top of params.yaml."""
