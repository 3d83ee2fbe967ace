"""Why there is no answer. A candidate that is wrong is an answer, and raises none of these."""


class Error(ValueError):
    """The arguments do not fit together, or the work would pass a limit."""

    __module__ = "ulpine"


class UnsupportedError(Error):
    """The reference does something that Ulpine has no exact meaning for."""

    __module__ = "ulpine"
