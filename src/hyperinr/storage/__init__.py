"""Writing files safely, on disk and on S3."""
