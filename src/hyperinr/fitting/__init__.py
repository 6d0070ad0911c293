"""Improving the weights of one image."""
