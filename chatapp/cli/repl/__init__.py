"""The line-by-line chat."""
