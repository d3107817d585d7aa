"""A camera's card: its files grouped into captures, and whatever is wrong with them."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path

from skyleaf.errors import SkyleafError
from skyleaf.paths import Paths, as_list
from skyleaf.sources.bands import COLOURS
from skyleaf.sources.cameras import expected_bands, read_frame
from skyleaf.sources.frame import PHOTO, Frame
from skyleaf.sources.photos import photos_in

MAX_FILES = 500_000


@dataclass(frozen=True)
class Capture:
    """One release of the shutter: its spectral `frames`, blue to infrared, or else its one colour photo.

    `stem` is its first file's name, and `name` the same made unique; `flight` is the folder that it lies in.
    """

    stem: str
    name: str
    flight: str
    frames: tuple[Frame, ...]
    missing: tuple[str, ...] = ()

    @property
    def main(self) -> Frame:
        """The frame that the others are aligned to: green resembles both the visible and the infrared."""
        return next((frame for frame in self.frames if frame.band == "green"), self.frames[0])

    @property
    def is_panel(self) -> bool:
        return any(frame.panel for frame in self.frames)

    @property
    def calibration(self) -> str:
        """The unit of its bands (see `Response`), 'mixed' if they differ, or 'photo'."""
        units = {frame.response.unit if frame.response else PHOTO for frame in self.frames}
        return units.pop() if len(units) == 1 else "mixed"


@dataclass
class Card:
    """Captures in the order taken, and `problems`: a line for each file or band that cannot be used."""

    captures: list[Capture] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)


def read_card(folders: Paths) -> Card:
    """Read the tags of every photo below the folders. Files belong together if their capture ids do."""
    card, groups, flights = Card(), defaultdict[str, dict[str, Frame]](dict), dict[str, str]()
    for path, flight in _files(as_list(folders)):
        try:
            frame = read_frame(path)
        except SkyleafError as error:
            card.problems.append(str(error))
            continue
        flights.setdefault(frame.capture_id, flight)
        if (first := groups[frame.capture_id].setdefault(frame.band, frame)) is not frame:
            card.problems.append(f"{path}: repeats {first.path}, so it is left out.")
    seen = defaultdict[str, set[str]](set)
    for group in groups.values():
        seen[next(iter(group.values())).camera] |= set(group) - {PHOTO}
    names: set[str] = set()
    for group in sorted(groups.values(), key=lambda group: _first(group).time or datetime.min):
        first = _first(group)
        frames = _spectral(group, card.problems)
        known = sorted(seen[first.camera].union(expected_bands(first.camera)), key=_band_order)
        missing = tuple(band for band in known if band not in [frame.band for frame in frames])
        if missing:
            card.problems.append(f"{first.path}: its capture has no {', '.join(missing)} band.")
        if frames or not seen[first.camera]:
            stem, flight = first.path.stem, flights[first.capture_id]
            card.captures.append(Capture(stem, _unique(stem, names), flight, frames or (first,), missing))
    if not card.captures:
        raise SkyleafError(f"{', '.join(as_list(folders))}: holds no usable capture. {card.problems[0]}")
    return card


def _files(folders: list[str]) -> Iterator[tuple[Path, str]]:
    """Each photo with its flight: its folder's path, from the given folder's own name down."""
    for folder in folders:
        paths, above = photos_in(folder), Path(folder).absolute().parent
        if len(paths) > MAX_FILES:
            raise SkyleafError(f"{folder}: holds over {MAX_FILES:,} photos; give a part of it.")
        for path in paths:
            parts = path.absolute().parent.relative_to(above).parts or (above.name,)
            yield path, "/".join(parts) or Path.cwd().name


def _first(group: dict[str, Frame]) -> Frame:
    return next(iter(group.values()))


def _spectral(group: dict[str, Frame], problems: list[str]) -> tuple[Frame, ...]:
    """The bands in order, without any whose size differs from most of the others'."""
    frames = [group[band] for band in sorted(set(group) - {PHOTO}, key=_band_order)]
    sizes = [frame.size for frame in frames]
    usual = max(sizes, key=sizes.count, default=None)
    problems += [
        f"{f.path}: is not the size of its capture's other bands." for f in frames if f.size != usual
    ]
    return tuple(frame for frame in frames if frame.size == usual)


def _band_order(band: str) -> tuple[int, str]:
    return (*COLOURS, band).index(band), band


def _unique(stem: str, taken: set[str]) -> str:
    name, count = stem, 1
    while name.casefold() in taken:
        count += 1
        name = f"{stem}-{count}"
    taken.add(name.casefold())
    return name
