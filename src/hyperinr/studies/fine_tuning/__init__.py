"""What the studies share to set a fine-tuned model beside its start and the champion."""
