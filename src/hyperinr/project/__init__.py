"""Your own images without the checkout: a new pipeline project, or one model trained directly."""
