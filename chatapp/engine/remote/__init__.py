"""Runs a model on a server."""
