"""Optimisers whose state stays in place, so that a CUDA graph can replay their updates."""
