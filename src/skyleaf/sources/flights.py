"""Which mosaics and surface models belong to which day of a trial."""

import datetime
import glob
import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from skyleaf.errors import SkyleafError
from skyleaf.paths import Paths, as_list
from skyleaf.sources.names import natural_key
from skyleaf.sources.raster import Raster

_DAYS = (
    r"(?<![a-z])(?P<word>dap|das|doy|day)[ _-]?(?P<day>\d{1,3})(?!\d)",
    r"(?P<day>\d{1,3})[ _-]?(?P<word>da[ps])",
)
_DATE = re.compile(r"(?<!\d)(20\d\d)([._-]?)(\d\d)\2(\d\d)")
_SURFACE = re.compile(r"(?<![a-z])(dsm|dem|chm)(?![a-z])")
_SUFFIXES = (".tif", ".tiff", ".vrt", ".hdr")


@dataclass(frozen=True)
class Flight:
    """One day's files. `label` ends its column names; `day` orders the flights where it is known."""

    label: str
    day: float | None
    mosaic: str | None = None
    surface: str | None = None


def find_flights(
    rasters: Paths, surfaces: Paths = (), dates: str | Sequence[str] | None = None
) -> list[Flight]:
    """Flights in order of date, which comes from `dates` or from the files' names (2021-06-07, DAP_31).

    A surface model goes with the mosaic of its date or, where the names hold no dates, of its place in
    the list. Single-band rasters named dsm, dem or chm are surface models wherever they are given.
    """
    given = _expanded(rasters)
    mosaics = [path for path in given if not _is_surface(path)]
    models = list(dict.fromkeys([*(path for path in given if path not in mosaics), *_expanded(surfaces)]))
    if not mosaics and not models:
        raise SkyleafError("No raster was given; give one mosaic for each date.")
    named, others = _labelled(mosaics), _labelled(models)
    flights = [replace(flight, mosaic=path) for flight, path in zip(named, mosaics, strict=True)]
    in_order = len(models) == len(mosaics) and any(each.day is None for each in named + others)
    for index, (other, path) in enumerate(zip(others, models, strict=True)):
        labels = [flight.label for flight in flights]
        if (index := index if in_order else [*labels, other.label].index(other.label)) == len(flights):
            flights.append(other)
        flights[index] = replace(flights[index], surface=path)
    if dates:
        flights = _renamed(flights, dates, len(mosaics) or len(models))
    dated = all(flight.day is not None for flight in flights)
    return sorted(flights, key=lambda flight: flight.day or 0) if dated else flights


def _expanded(paths: Paths) -> list[str]:
    """Patterns (which Windows leaves as they are) and folders of mosaics, as files."""
    files = []
    for path in as_list(paths):
        found = [] if Path(path).exists() else glob.glob(path)  # noqa: PTH207
        if Path(path).is_dir():
            found = [str(file) for file in Path(path).glob("[!.]*") if file.suffix.lower() in _SUFFIXES]
            found = [] if _holds_bands(found) else found
        files += sorted(found, key=natural_key) or [path]
    return list(dict.fromkeys(files))


def _holds_bands(files: list[str]) -> bool:
    """Whether a folder's files are the bands of one flight."""
    undated = len({_dated(Path(file).stem) for file in files}) == 1
    return undated and not any(map(_is_surface, files)) and all(len(Raster(f).bands) == 1 for f in files)


def _is_surface(path: str) -> bool:
    return bool(_SURFACE.search(Path(path).stem.lower())) and len(Raster(path).bands) == 1


def _dated(text: str) -> Flight | None:
    for pattern in _DAYS:
        if found := re.search(pattern, text.lower()):
            return Flight(f"{found['word']}{int(found['day'])}", int(found["day"]))
    for year, _, month, day in _DATE.findall(text):
        with suppress(ValueError):
            date = datetime.date(int(year), int(month), int(day))
            return Flight(date.isoformat(), date.toordinal())
    return None


def _labelled(paths: list[str]) -> list[Flight]:
    """By the date in the name, or in a folder above; else by the first of name and folder that differs."""
    files = [Path(path.partition("?")[0]) for path in paths]
    dated = [
        next(filter(None, map(_dated, [file.stem, *file.parent.parts[::-1][:3]])), None) for file in files
    ]
    if len(set(dated) - {None}) == len(files):
        return list(filter(None, dated))
    options = (
        [f.stem for f in files],
        [f.parent.name for f in files],
        [str(n + 1) for n in range(len(files))],
    )
    return [Flight(name, None) for name in next(names for names in options if len(set(names)) == len(files))]


def _renamed(flights: list[Flight], dates: str | Sequence[str], count: int) -> list[Flight]:
    names = [str(name).strip() for name in (dates.split(",") if isinstance(dates, str) else dates)]
    if len(set(names) - {""}) != count or len(names) != count or len(flights) != count:
        raise SkyleafError(
            f"--dates {','.join(names)}: give a different one for each of the {count} mosaics, in their "
            "order, and one surface model for each or none."
        )
    days = [
        int(name) if name.isdecimal() and len(name) < 4 else getattr(_dated(name), "day", None)
        for name in names
    ]
    return [replace(each, label=name, day=day) for each, name, day in zip(flights, names, days, strict=True)]
