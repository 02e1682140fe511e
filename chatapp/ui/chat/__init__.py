"""The chat screen: the transcript, and the fields where the user types."""
