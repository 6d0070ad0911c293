"""One file for each kind of coordinate network."""
