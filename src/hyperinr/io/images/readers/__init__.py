"""One reader for each file format; `table` says which."""
