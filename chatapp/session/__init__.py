"""What a user can do to a chat."""
