"""The panel that shows a message's tokens, healing and prompt."""
