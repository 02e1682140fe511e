"""Exports and imports chats as JSON, Markdown and HTML."""
