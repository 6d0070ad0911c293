"""Sources of images, and the packed data sets that are prepared from them."""
