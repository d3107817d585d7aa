"""Photos as cameras write them: finding them, their pixels, and their EXIF and XMP tags."""

import math
import re
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import numpy as np
from PIL import ExifTags, Image, ImageOps

from skyleaf.errors import SkyleafError
from skyleaf.paths import PathLike

SUFFIXES = (".jpg", ".jpeg", ".png", ".tif", ".tiff", ".bmp", ".webp", ".heic")
MAX_PIXELS = 160_000_000


def photos_in(path: PathLike) -> list[Path]:
    """The photo at `path`, or all those below a folder, in order; hidden files and folders are left out."""
    root = Path(path)
    if root.is_file():
        return [root]
    if not root.is_dir():
        raise SkyleafError(f"{path}: no such file or folder; check the path.")
    found = sorted(
        file
        for file in root.rglob("*")
        if file.suffix.lower() in SUFFIXES
        and not any(part.startswith(".") for part in file.relative_to(root).parts)
    )
    if not found:
        raise SkyleafError(f"{path}: holds no JPEG, PNG or TIFF files; give the folder of photos.")
    return found


@contextmanager
def opened(path: Path) -> Iterator[Image.Image]:
    """An open image. Whatever a damaged file raises within the block becomes one clear error."""
    try:
        with warnings.catch_warnings(action="ignore"), Image.open(path) as image:
            if image.width * image.height > MAX_PIXELS:
                raise Image.DecompressionBombError
            yield image
    except Image.DecompressionBombError:
        raise SkyleafError(f"{path}: has over {MAX_PIXELS:,} pixels; save a smaller copy.") from None
    except (OSError, ValueError, TypeError, SyntaxError, OverflowError) as error:
        raise SkyleafError(
            f"{path}: is truncated or damaged, or not a JPEG, PNG or TIFF; copy or export it again."
        ) from error


def read_rgb(path: Path, most_px: int) -> tuple[np.ndarray, float]:
    """An upright uint8 (height, width, 3) photo, at most `most_px` a side; and stored pixels per pixel."""
    with opened(path) as stored:
        side = max(stored.size)
        stored.draft(None, (stored.width * most_px // side, stored.height * most_px // side))
        image = ImageOps.exif_transpose(stored)
        if image.mode.startswith("I;16"):
            image = Image.fromarray((np.asarray(image) >> 8).astype(np.uint8))
        if image.has_transparency_data:
            image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
        image = image.convert("RGB")
        image.thumbnail((most_px, most_px), Image.Resampling.BOX)
        return np.asarray(image), side / max(image.size)


class Tags:
    """A photo's tags by name. XMP names hide EXIF ones, and carry no namespace."""

    def __init__(self, path: Path) -> None:
        self.path = path
        with opened(path) as image:
            self.size, self.mode, exif = image.size, image.mode, image.getexif()
            stored = {**exif, **exif.get_ifd(ExifTags.IFD.Exif)}
            gps = exif.get_ifd(ExifTags.IFD.GPSInfo)
            self._values: dict[str, Any] = {
                **{ExifTags.TAGS.get(key, ""): value for key, value in stored.items()},
                **{ExifTags.GPSTAGS.get(key, ""): value for key, value in gps.items()},
                **_xmp(image.info.get("xmp", b"")),
            }

    def __contains__(self, name: str) -> bool:
        return name in self._values

    def text(self, name: str) -> str:
        return str(self._values.get(name, "")).strip("\0 ")

    def numbers(self, name: str, count: int | None = None) -> tuple[float, ...]:
        """A tag's finite numbers (`count` of them, if given), after any 'date;' prefix."""
        value = self._values.get(name, ())
        if isinstance(value, str):
            value = re.split(r"[,\s]+", value.rpartition(";")[2].strip())
        try:
            found = tuple(map(float, value if isinstance(value, tuple | list | bytes) else [value]))
        except (ValueError, TypeError, ZeroDivisionError):
            found = ()
        if not found or not all(map(math.isfinite, found)) or count not in (None, len(found)):
            raise SkyleafError(
                f"{self.path}: its {name} tag is missing or damaged; use the file as the camera wrote it."
            )
        return found

    def positive(self, name: str) -> float:
        """A number that must be there, and over zero."""
        (value,) = self.numbers(name, 1)
        if value <= 0:
            raise SkyleafError(f"{self.path}: its {name} tag is {value:g}, so it cannot be calibrated.")
        return value

    def number(self, name: str, default: float = math.nan) -> float:
        """A number that may be absent."""
        try:
            return self.numbers(name, 1)[0]
        except SkyleafError:
            return default

    def time(self) -> datetime | None:
        """When the photo was taken, by the camera's clock."""
        try:
            return datetime.strptime(self.text("DateTimeOriginal"), "%Y:%m:%d %H:%M:%S")
        except ValueError:
            return None

    def position(self) -> tuple[float, float, float]:
        """Latitude, longitude and elevation (m); NaN without a fix, which cameras write as zeros."""
        try:
            latitude, longitude = (
                float(np.dot(self.numbers(name, 3), (1, 1 / 60, 1 / 3600)))
                * (-1 if self.text(f"{name}Ref") in ("S", "W") else 1)
                for name in ("GPSLatitude", "GPSLongitude")
            )
        except SkyleafError:
            latitude = longitude = 0
        if latitude == longitude == 0 or abs(latitude) > 90 or abs(longitude) > 180:
            return math.nan, math.nan, math.nan
        return (
            latitude,
            longitude,
            self.number("GPSAltitude") * (-1 if self.number("GPSAltitudeRef") == 1 else 1),
        )


def _xmp(packet: bytes) -> dict[str, str]:
    """Properties, whether written as attributes or as elements; a list's items are joined by commas."""
    found = re.search(rb"<rdf:RDF.*</rdf:RDF>", packet, re.DOTALL)
    values = {}
    for description in ElementTree.fromstring(found[0]) if found else ():
        for element in description:
            values[element.tag] = ",".join(filter(None, map(str.strip, element.itertext())))
        values.update(description.attrib)
    return {name.rpartition("}")[2]: value for name, value in values.items()}
