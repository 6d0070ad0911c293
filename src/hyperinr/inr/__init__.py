"""Implicit neural representations: backbones, the one forward pass, fields and their rendering."""
