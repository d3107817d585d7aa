"""How the API takes paths."""

import os
from collections.abc import Iterable

PathLike = str | os.PathLike[str]
Paths = PathLike | Iterable[PathLike]


def as_list(paths: Paths) -> list[str]:
    """One path or several, as strings (an address such as https://... would not survive `Path`)."""
    return [os.fspath(path) for path in ([paths] if isinstance(paths, str | os.PathLike) else paths)]
