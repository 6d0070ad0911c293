"""One module for each value of `data.source`."""
