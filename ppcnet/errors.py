"""The failures that reach a user as one message, each with its exit status."""


class PpcnetError(Exception):
    """A failure whose message is all that the user needs."""

    exit_status = 1


class InputError(PpcnetError, ValueError):
    """A config, file or argument is wrong. Nothing has been overwritten."""

    exit_status = 2


class DivergenceError(PpcnetError):
    """The training loss stopped being finite."""


class Interrupted(PpcnetError):
    """A signal stopped the work, which was saved first."""

    def __init__(self, message: str, signal: int = 2) -> None:
        super().__init__(message)
        self.exit_status = 128 + signal
