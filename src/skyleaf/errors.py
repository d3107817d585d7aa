"""The one error that users are meant to see."""

from collections.abc import Iterator
from contextlib import contextmanager


class SkyleafError(Exception):
    """Bad input or set-up. The message is one line: the file, what was found, and the fix."""


@contextmanager
def needs_extra(extra: str) -> Iterator[None]:
    """Wrap late imports, so that a missing optional library says how to install it."""
    try:
        yield
    except ModuleNotFoundError as error:
        raise SkyleafError(
            f"This needs {error.name}, from Skyleaf's '{extra}' extra: "
            f'run pip install ".[{extra}]" in the Skyleaf folder.'
        ) from error
