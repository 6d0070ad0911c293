"""Typed, validated settings."""

from hyperinr.settings.params import Settings, load_settings, preset_names, preset_path

__all__ = ["Settings", "load_settings", "preset_names", "preset_path"]
