"""What identifies an input, for summaries and for deciding whether a run may resume."""

import hashlib
from pathlib import Path
from typing import Any

from skyleaf.paths import PathLike

_BLOCKS, _BLOCK_BYTES = 64, 65_536


def identify(path: PathLike) -> dict[str, Any]:
    """A file's absolute path, size and SHA-256; past 4 MiB the digest is of 64 evenly spaced blocks."""
    file = Path(path)
    if not file.is_file():
        return {"path": str(file.resolve()) if file.exists() else str(path).partition("?")[0]}
    size, digest = file.stat().st_size, hashlib.sha256()
    with file.open("rb") as stream:
        for start in range(0, size, max(_BLOCK_BYTES, size // _BLOCKS)):
            stream.seek(start)
            digest.update(stream.read(_BLOCK_BYTES))
    return {"path": str(file.resolve()), "bytes": size, "digest": digest.hexdigest()}


def identify_given(**files: PathLike | None) -> dict[str, Any]:
    """By name, what identifies each of the files that were given."""
    return {name: identify(path) for name, path in files.items() if path}
