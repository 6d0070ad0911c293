"""Hypernetworks and their folders."""
