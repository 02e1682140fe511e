"""Turns a name into a path: finds, downloads and imports model and tokenizer files."""
