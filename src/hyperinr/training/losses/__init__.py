"""One file for each term of the training loss."""
