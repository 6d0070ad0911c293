"""What a study's section of the report is made of."""
