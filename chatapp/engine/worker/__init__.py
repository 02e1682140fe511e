"""Runs an engine in a process of its own."""
