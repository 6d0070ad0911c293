"""Files in, pictures out: what Python callers and the command line share."""
