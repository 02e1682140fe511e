"""Converts a folder of safetensors to a GGUF."""
