"""The one exception that users are meant to see."""


class Error(Exception):
    """A fault in the user's input. The message is complete: print it, and no traceback."""
