"""Users are meant to see only this exception."""


class Error(Exception):
    """The user's input is at fault. The message is complete: print it, and no traceback."""
