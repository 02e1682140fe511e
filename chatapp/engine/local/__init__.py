"""Runs a GGUF on llama.cpp in this process."""
