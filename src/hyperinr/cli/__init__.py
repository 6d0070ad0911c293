"""Argument parsing and messages. Commands import what they compute with only when they run."""
