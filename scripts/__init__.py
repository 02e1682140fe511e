"""What `make` runs to install chatapp. It uses the standard library alone, because nothing else is installed yet."""
