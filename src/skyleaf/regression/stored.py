"""Opening a fitted model's folder."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from safetensors import SafetensorError

from skyleaf.errors import SkyleafError


@contextmanager
def stored_card(path: Path, newest_version: int, command: str) -> Iterator[dict[str, Any]]:
    """The card that `command` wrote. Whatever damaged files raise within the block becomes one line."""
    folder = path.parent
    if not path.is_file():
        raise SkyleafError(
            f"{folder}: holds no {path.name}; give the folder that 'skyleaf {command}' wrote with -o."
        )
    try:
        content = json.loads(path.read_bytes())
        if content["format_version"] > newest_version:
            raise SkyleafError(f"{folder}: was written by a newer Skyleaf; upgrade this one.")
        yield content
    except (ValueError, LookupError, TypeError, OSError, SafetensorError) as error:
        cause = f"{type(error).__name__}: {error}".splitlines()[0]
        raise SkyleafError(
            f"{folder}: the model is damaged or incomplete ({cause}); copy or fit it again."
        ) from error
