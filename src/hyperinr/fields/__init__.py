"""Coordinate networks: backbones, fields, rendering and .inr files."""
