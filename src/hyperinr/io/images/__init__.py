"""Image files and the pictures in them."""
