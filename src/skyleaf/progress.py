"""Progress bars, shown only on request."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from tqdm import tqdm

_LAYOUT = "{l_bar}{bar:30}| {remaining} left{postfix}"


@contextmanager
def progress_bar(label: str, total: float, show: bool) -> Iterator[Callable[..., None]]:
    """Yield `update(done, note="")`, which draws a bar on standard error if `show`."""
    pause_s = 0.25 if show and sys.stderr.isatty() else 10  # A log file keeps every redrawing.
    with tqdm(
        desc=label, total=total, disable=not show, bar_format=_LAYOUT, mininterval=pause_s, miniters=0
    ) as bar:

        def update(done: float, note: str = "") -> None:
            bar.set_postfix_str(note, refresh=False)
            bar.update(min(done, total) - bar.n)

        yield update
