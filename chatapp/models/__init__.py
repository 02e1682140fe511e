"""Turns a name into a path."""
