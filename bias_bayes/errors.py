"""Faults in the input, which a user can mend."""


class InputError(ValueError):
    """A file, array or option can't be used. The message is one line: the file (and row), then the cause."""

    def __init__(self, message: str) -> None:
        # File names, labels and other libraries' messages can all hold line breaks.
        super().__init__(" ".join(message.splitlines()))


class OutputExistsError(InputError):
    """An output's path is taken, and `overwrite` wasn't given."""


class InputWarning(UserWarning):
    """An input was read, under an assumption that the user should check."""
