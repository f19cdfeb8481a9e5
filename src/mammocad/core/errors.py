"""The one kind of error that users are meant to read."""


class UserError(Exception):
    """Bad input or state. The message is one line that names the file, the cause and, if known, the fix."""
