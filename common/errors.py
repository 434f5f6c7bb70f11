"""Exception classes whose messages are written for the user."""

import re

MAX_MESSAGE_LENGTH = 500

_ADDRESS_PATTERN = re.compile(r"\b0x[0-9a-fA-F]{8,}\b")
_PID_PATTERN = re.compile(r"\b(pid[ :=]{1,2})\d+", re.IGNORECASE)


class MetaloomError(Exception):
    """Base class of the errors that Metaloom raises. The command line exits with status 1."""


class InputError(MetaloomError, ValueError):
    """An input file or an argument is invalid. The command line exits with status 2."""


class DataWarning(UserWarning):
    """Reading a table left out or merged some of its data."""


def format_exception(error: BaseException) -> str:
    """Format `error` as one line, `Type: message`, truncated to `MAX_MESSAGE_LENGTH`."""
    message = " ".join(str(error).split())
    return normalize_error_text(f"{type(error).__name__}: {message}")[:MAX_MESSAGE_LENGTH]


def normalize_error_text(text: str) -> str:
    """Mask memory addresses and PIDs, so that the same cause always has the same text.

    Surrogates are escaped, because neither JSON nor SQLite can encode them.
    """
    text = _PID_PATTERN.sub(r"\1<pid>", _ADDRESS_PATTERN.sub("<address>", text))
    return text.encode(errors="backslashreplace").decode()
