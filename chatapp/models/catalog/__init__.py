"""Lists and names the models on this machine."""
