class InstallError(Exception):
    """A failure that is reported by its message alone, which says what to do."""
