"""What a user may choose for a fit. The command line reads this without importing torch."""

OPTIMIZERS = ("soap", "adam")
DEFAULT_BACKBONE, DEFAULT_OPTIMIZER, DEFAULT_STEPS = "ffsiren", "soap", 600
