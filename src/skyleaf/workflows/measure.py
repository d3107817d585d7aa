"""`skyleaf measure height` and `measure leaves`: numbers from folders of photos, each with an overlay."""

import io
import math
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import Any, ClassVar

import numpy as np
import pandas as pd
from PIL import Image

from skyleaf.errors import SkyleafError
from skyleaf.features import colours, leaf_area, plant_height
from skyleaf.paths import PathLike
from skyleaf.progress import progress_bar
from skyleaf.report import overlays
from skyleaf.report.files import write_csv
from skyleaf.report.page import Page
from skyleaf.report.result import Result
from skyleaf.sources.identity import identify
from skyleaf.sources.photos import photos_in, read_rgb

_WORKING_PX, _OVERLAY_PX, _THUMBNAIL_PX = 2_400, 1_200, 420
_GALLERY = 60
Rows = list[dict[str, Any]]


@dataclass(repr=False)
class Measured(Result):
    """A `table` of measurements, and each photo's overlay as JPEG bytes."""

    title: ClassVar[str]
    file: ClassVar[str]
    table: pd.DataFrame
    overlays: dict[str, bytes]

    def write(self, folder: Path) -> None:
        write_csv(self.table, folder / self.file)
        names = [PurePosixPath(name).with_suffix(".jpg") for name in self.overlays]
        is_unique = len({str(name).casefold() for name in names}) == len(names)
        for short, (name, jpeg) in zip(names, self.overlays.items(), strict=True):
            path = folder / "overlays" / (short if is_unique else f"{name}.jpg")
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(jpeg)

    def page(self) -> Page:
        shown = list(self.overlays.items())[:_GALLERY]
        page = Page(self.title, self.headline()).notes(self.summary["problems"]).table(self.table)
        page.heading("Check by eye").text(
            "Magenta is what was measured, blue the scale. All are in overlays/."
        )
        return page.gallery(
            (np.asarray(_fitted(Image.open(io.BytesIO(j)), _THUMBNAIL_PX)), n) for n, j in shown
        )

    def _photos(self) -> str:
        failed = len(self.summary["problems"])
        return f"{len(self.overlays):,} photo(s)" + (
            f"; {failed:,} could not be measured." if failed else "."
        )


class HeightResult(Measured):
    """A row a photo: `image, height_cm, max_height_cm, px_per_cm, note`."""

    command, title, file = "measure height", "Plant height", "heights.csv"

    def headline(self) -> str:
        return f"Mean height {self.table['height_cm'].mean():.1f} cm in {self._photos()}"


class LeavesResult(Measured):
    """A row a leaf: `image, leaf, area_cm2, filled_area_cm2, length_cm, width_cm, px_per_cm, note`."""

    command, title, file = "measure leaves", "Leaf area", "leaves.csv"

    def headline(self) -> str:
        return (
            f"{len(self.table):,} leaves, {self.table['area_cm2'].sum():,.1f} cm² in all, in {self._photos()}"
        )


def measure_height(photos: PathLike, *, progress: bool = False, **setup: Any) -> HeightResult:
    """The crop's height in side photos with a rod. `setup` takes the fields of `plant_height.Setup`:
    `rod_cm` (60), `rod_colour` (red), `crop_hues_deg`, `base` and `method`.
    """
    chosen = plant_height.Setup(**setup)
    _check_positive("--rod-cm", chosen.rod_cm)
    colours.parse_colour(chosen.rod_colour)
    if chosen.method not in ("colour", "otsu") or chosen.base not in ("lower", "rod", "crop"):
        raise SkyleafError("--method must be colour or otsu, and --base must be lower, rod or crop.")
    if len(chosen.crop_hues_deg) != 2 or not 0 <= chosen.crop_hues_deg[0] < chosen.crop_hues_deg[1] <= 360:
        raise SkyleafError("--crop-hues: give the least and the greatest hue in degrees, such as 35,170.")

    def one(rgb: np.ndarray, shrunk: float) -> tuple[Rows, np.ndarray]:
        found = plant_height.measure(rgb, chosen)
        row = {"height_cm": found.height_cm, "max_height_cm": found.max_height_cm}
        return [{**row, "px_per_cm": found.px_per_cm * shrunk, "note": found.note}], overlays.height(
            rgb, found
        )

    return HeightResult(*_measure_all(photos, one, vars(chosen), progress))


def measure_leaves(
    photos: PathLike,
    *,
    px_per_cm: float | None = None,
    scale_cm: float | None = None,
    scale_object: str = "rectangle",
    green_only: bool = False,
    least_cm2: float = 0.0,
    progress: bool = False,
) -> LeavesResult:
    """The area of each leaf on a plain board, without its holes.

    Give `px_per_cm`, or `scale_cm`: the longer side of a square or ruler in each photo. `scale_object`
    picks that out: the only 'rectangle', the 'largest' or 'smallest', or the one of a colour.
    `green_only` measures just vivid green, for plants in pots.
    """
    if (px_per_cm is None) == (scale_cm is None):
        raise SkyleafError(
            "Give one scale: --px-per-cm, --dpi, or --scale-cm for a square or ruler in the photos."
        )
    _check_positive("The scale", stated := px_per_cm or scale_cm or 0)
    if scale_object not in leaf_area.SHAPES:
        colours.parse_colour(scale_object)

    def one(rgb: np.ndarray, shrunk: float) -> tuple[Rows, np.ndarray]:
        found, scale = leaf_area.find(rgb, scale_object if scale_cm else None, green_only)
        per_cm = scale.side_px / stated if scale else stated / shrunk
        found = [leaf for leaf in found if leaf.area_px >= least_cm2 * per_cm**2]
        if not (whole := [leaf for leaf in found if not leaf.is_cut]):
            raise SkyleafError("shows no whole leaf on a plain board; for plants in pots, give --green-only.")
        cut = len(found) - len(whole)
        shared = {
            "px_per_cm": per_cm * shrunk,
            "note": f"{cut} cut by the photo's edge left out" if cut else "",
        }
        rows = [{"leaf": number, **_sizes(leaf, per_cm), **shared} for number, leaf in enumerate(whole, 1)]
        return rows, overlays.leaves(rgb, whole, scale)

    settings = {"px_per_cm": px_per_cm, "scale_cm": scale_cm, "scale_object": scale_object}
    settings |= {"green_only": green_only, "least_cm2": least_cm2}
    return LeavesResult(*_measure_all(photos, one, settings, progress))


def _sizes(leaf: leaf_area.Blob, px_per_cm: float) -> dict[str, Any]:
    return {
        "area_cm2": leaf.area_px / px_per_cm**2,
        "filled_area_cm2": leaf.filled_px / px_per_cm**2,
        "length_cm": leaf.length_px / px_per_cm,
        "width_cm": leaf.width_px / px_per_cm,
    }


def _measure_all(
    photos: PathLike,
    one: Callable[[np.ndarray, float], tuple[Rows, np.ndarray]],
    settings: dict[str, Any],
    progress: bool,
) -> tuple[dict[str, Any], pd.DataFrame, dict[str, bytes]]:
    paths, rows, pictures, problems = photos_in(photos), [], {}, []
    with progress_bar("Measuring", len(paths), progress) as update:
        for done, path in enumerate(paths, 1):
            name = path.name if path == Path(photos) else path.relative_to(photos).as_posix()
            try:
                found, overlay = one(*read_rgb(path, _WORKING_PX))
            except SkyleafError as error:
                problems.append(f"{path}: {str(error).removeprefix(f'{path}: ')}")
            else:
                rows += [{"image": name, **row} for row in found]
                _fitted(Image.fromarray(overlay), _OVERLAY_PX).save(
                    stream := io.BytesIO(), "jpeg", quality=85
                )
                pictures[name] = stream.getvalue()
            update(done)
    if not rows:
        raise SkyleafError(problems[0])
    summary = {
        "photo_count": len(pictures),
        "problems": problems,
        "settings": settings,
        "inputs": [identify(photos)],
    }
    return summary, pd.DataFrame(rows), pictures


def _fitted(image: Image.Image, side_px: int) -> Image.Image:
    image.thumbnail((side_px, side_px))
    return image


def _check_positive(name: str, value: float) -> None:
    if not 0 < value < math.inf:
        raise SkyleafError(f"{name} is {value:g}; give a number over zero.")
