"""Plain data: the message tree, settings and a reply's record."""
