"""Lays out text, Markdown and tokens as rows of the screen."""
