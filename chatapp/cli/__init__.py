"""Parses arguments and prints; the line-by-line REPL."""
