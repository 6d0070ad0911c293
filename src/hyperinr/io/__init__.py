"""Files: images, fields, whole-or-nothing writes and S3."""
