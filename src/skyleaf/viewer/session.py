"""A result folder as the page shows it. It follows the folder: a rerun shows up without a restart."""

import secrets
from functools import cached_property
from pathlib import Path
from typing import Any

from skyleaf.errors import SkyleafError
from skyleaf.report.edits import Review
from skyleaf.report.folder import SUMMARY, WORK, read_summary
from skyleaf.report.journal import EDITS
from skyleaf.report.saved_survey import TREES, SavedSurvey, holds_survey, source_rasters
from skyleaf.report.stored_layer import StoredLayer
from skyleaf.sources.raster import Raster
from skyleaf.sources.vectors import layer_names
from skyleaf.viewer.frame import Frame
from skyleaf.viewer.imagery import ClassMap, Mosaic
from skyleaf.viewer.overlay import Colouring
from skyleaf.viewer.pyramid import Pyramid

_PLOTS = "plots.gpkg"
_IMAGERY_SETTINGS = ("bands", "band_names", "gsd_m")


class Session:
    """One version of a result: its `mosaics` by name, and whichever of trees, plots and classes it has."""

    def __init__(self, folder: Path) -> None:
        self.folder, self._files, self.summary = folder, _stamps(folder, SUMMARY, TREES), read_summary(folder)
        self.stamp = secrets.token_hex(6)
        self.survey = SavedSurvey(folder) if holds_survey(folder) else None
        self.plots = _plots(folder)
        maps = [Raster(folder / Path(name).name) for name in self.summary.get("maps", [])]
        if not (self.survey or maps or self.plots is not None):
            raise SkyleafError(
                f"{folder}: the result of 'skyleaf {self.summary['command']}' has nothing to show on a map; "
                "open its report.html, or view a result of trees, health, segment or plots."
            )
        settings = {key: self.summary.get("settings", {}).get(key) for key in _IMAGERY_SETTINGS}
        rasters, cache = source_rasters(folder, self.summary), folder / WORK / "tiles"
        self.frame = Frame.round([raster.grid for raster in rasters])
        groups = [rasters] if self.survey or maps else [[raster] for raster in rasters]
        self.mosaics = [Pyramid(Mosaic(self.frame, group, settings), cache) for group in groups]
        self.classes = Pyramid(ClassMap(self.frame, maps), cache) if maps else None
        self._review: tuple[object, Review] | None = None
        self._colourings: dict[str, Colouring] = {}
        self.revision = 0
        if self.survey:
            self.survey.journal.history()  # An unreadable journal is refused here, not on the page.

    @property
    def is_current(self) -> bool:
        return self._files == _stamps(self.folder, SUMMARY, TREES)

    @property
    def review(self) -> Review:
        """The trees with their corrections, also those that another page has made."""
        if self.survey is None:
            raise SkyleafError(f"{self.folder}: holds no trees; only trees can be corrected.")
        stamp = _stamps(self.folder, EDITS)
        if self._review is None or self._review[0] != stamp:
            self._review, self.revision = (stamp, Review(self.survey)), self.revision + 1
        return self._review[1]

    def edited(self) -> None:
        self._review = None

    @cached_property
    def columns(self) -> dict[str, list[str]]:
        """What can be coloured by, for each layer."""
        columns = {}
        if self.survey:
            others = [name for name in self.survey.trees.columns if name not in ("label", "review")]
            columns["trees"] = ["label", "review", *others]
        return columns | ({} if self.plots is None else {"plots": self.plots.columns})

    def colouring(self, choice: str) -> Colouring:
        """For a choice such as `trees.label`."""
        name, _, column = choice.partition(".")
        if column not in self.columns.get(name, []):
            raise SkyleafError(f"There is no column {choice} to colour by; choose another.")
        if choice not in self._colourings:
            layer = self.survey.trees if self.survey and name == "trees" else self.plots
            assert layer is not None
            self._colourings[choice] = Colouring(layer, column, list(self.summary.get("counts_by_label", ())))
        return self._colourings[choice]

    @property
    def pyramids(self) -> dict[str, Pyramid]:
        named = {str(index): pyramid for index, pyramid in enumerate(self.mosaics)}
        return named | ({"classes": self.classes} if self.classes else {})

    def close(self) -> None:
        for pyramid in self.pyramids.values():
            pyramid.close()


def _plots(folder: Path) -> StoredLayer | None:
    files = [folder / name for name in (TREES, _PLOTS) if (folder / name).is_file()]
    return next((StoredLayer(file, "plots") for file in files if "plots" in layer_names(file)), None)


def _stamps(folder: Path, *names: str) -> list[Any]:
    found = [(folder / name).stat() for name in names if (folder / name).exists()]
    return [(status.st_mtime_ns, status.st_size) for status in found]
