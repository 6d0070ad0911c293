"""Training a hypernetwork."""
