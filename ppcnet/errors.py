"""The failures that reach a user as one message, each with its exit status."""


class PpcnetError(Exception):
    """A failure whose message is all that the user needs."""

    exit_status = 1


class InputError(PpcnetError, ValueError):
    """A config, file or argument is wrong. Nothing has been overwritten.

    Examples:
        >>> try:
        ...     ppcnet.read_config("search", ["train.stepz=100"])
        ... except ppcnet.InputError as error:
        ...     print(error)
        train: unknown key "stepz"; did you mean "steps"?
    """

    exit_status = 2


class DivergenceError(PpcnetError):
    """The training loss stopped being finite."""


class Interrupted(BaseException):
    """A signal stopped the work. Like ``KeyboardInterrupt``, it passes ``except Exception``.

    Attributes:
        advice: How to go on, if there is something to go on from.
    """

    def __init__(self, message: str, signal: int = 2) -> None:
        super().__init__(message)
        self.signal, self.exit_status, self.advice = signal, 128 + signal, ""

    def __str__(self) -> str:
        message = super().__str__()
        return f"{message}; to go on, {self.advice}" if self.advice else message
