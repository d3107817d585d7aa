"""Which band is which."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from skyleaf.errors import SkyleafError

RGB = ("red", "green", "blue")
COLOURS = ("blue", "green", "red", "rededge", "nir")
BandChoice = str | Sequence[int] | None

_NAMES = {
    "rededge": r"red ?edge|re",
    "nir": r"nir\d?|near ?infra ?red|infra ?red",
    "red": r"red|r",
    "green": r"green|g",
    "blue": r"blue|b",
    "alpha": r"alpha|mask|transparency",
}
# The centre and the reach, in nm, within which a narrow band stands for a colour.
_WAVELENGTHS = {
    "blue": (470, 45),
    "green": (555, 35),
    "red": (660, 40),
    "rededge": (725, 25),
    "nir": (840, 90),
}


@dataclass(frozen=True)
class Band:
    """A spectral band. `number` counts from 1, as GDAL does; `name` is blue, green, red, rededge or nir."""

    number: int
    name: str | None = None
    description: str = ""
    wavelength_nm: float | None = None
    bad: bool = False


def colour_name(text: str) -> str | None:
    """The colour that a description such as 'Red edge (730 nm)' names, if any."""
    words = re.sub(r"[\W_]+", " ", text.lower())
    return next((name for name, pattern in _NAMES.items() if re.search(rf"\b({pattern})\b", words)), None)


def find(bands: Sequence[Band], name: str) -> Band | None:
    """The band of a colour: by its name, else the good band nearest in wavelength."""
    if named := [band for band in bands if band.name == name]:
        return named[0]
    centre, reach = _WAVELENGTHS.get(name, (0, -1))
    gaps = {band: abs(band.wavelength_nm - centre) for band in bands if band.wavelength_nm and not band.bad}
    return min((band for band in gaps if gaps[band] <= reach), key=gaps.__getitem__, default=None)


def parse_numbers(choice: str | Sequence[int]) -> tuple[int, ...]:
    """Band numbers from a sequence, or from text such as '3,2,1'."""
    try:
        return tuple(int(item) for item in (choice.split(",") if isinstance(choice, str) else choice))
    except ValueError:
        raise SkyleafError(f"--bands {choice}: give band numbers counted from 1, such as 3,2,1.") from None


def choose(bands: Sequence[Band], wanted: Sequence[str], choice: BandChoice, source: str) -> tuple[int, ...]:
    """The numbers of the `wanted` bands (colours, or numbers as text): the user's choice, else by tags."""
    known = [band.number for band in bands]
    if choice is None and all(name.isdecimal() for name in wanted):
        choice = ",".join(wanted)
    if choice is not None:
        numbers = parse_numbers(choice)
        if len(numbers) != len(wanted) or not set(numbers) <= set(known):
            raise SkyleafError(
                f"{source}: has {len(known)} bands, and {len(wanted)} are needed ({', '.join(wanted)}), "
                f"so bands {choice} cannot be used; give the right numbers with --bands."
            )
        return numbers
    found = [band.number for name in wanted if (band := find(bands, name))]
    if len(found) == len(wanted):
        return tuple(found)
    if tuple(wanted) == RGB and len(bands) == 3 and not any(b.name or b.wavelength_nm for b in bands):
        return tuple(known)
    raise SkyleafError(
        f"{source}: its {len(known)} band(s) are not tagged as {', '.join(wanted)}; "
        "give their numbers in that order with --bands, such as --bands 3,2,1."
    )
