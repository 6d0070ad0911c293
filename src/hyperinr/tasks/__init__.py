"""One file for each job that a hypernetwork can be trained for."""
