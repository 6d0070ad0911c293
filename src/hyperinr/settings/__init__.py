"""Typed, validated sections of params.yaml."""
