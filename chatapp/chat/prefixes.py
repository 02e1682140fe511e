from chatapp.prefixes import common_length

__all__ = ["common_length"]
