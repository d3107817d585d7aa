"""Keeping libraries from phoning home, and from warning about what Skyleaf handles."""

import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager


def block_telemetry() -> None:
    """Call before importing OpenVINO or NNCF: without this package both fall back on a silent stub."""
    sys.modules.setdefault("openvino_telemetry", None)  # type: ignore[arg-type]


@contextmanager
def ignoring(message: str) -> Iterator[None]:
    """Hide the warnings that start with `message` (a regular expression)."""
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", message)
        yield
