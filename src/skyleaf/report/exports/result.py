"""The result of an export: the files, and a report that shows a few of them."""

from dataclasses import dataclass
from pathlib import Path

import cv2
import geopandas as gpd
import numpy as np
import pandas as pd
from affine import Affine

from skyleaf.progress import progress_bar
from skyleaf.report.exports import writers
from skyleaf.report.exports.pieces import SPLITS, Piece
from skyleaf.report.files import write_csv
from skyleaf.report.page import Page
from skyleaf.report.pictures import class_colour, class_legend, draw
from skyleaf.report.result import Result
from skyleaf.sources.grid import moved

_SHOWN, _SHOWN_PX = 12, 320


@dataclass(repr=False)
class Export(Result):
    """Map `layers` by name, or `pieces` of imagery with their labels, whose pixels are read on saving."""

    command = "export"
    format: str
    classes: tuple[str, ...]
    layers: dict[str, gpd.GeoDataFrame]
    pieces: list[Piece]
    progress: bool = False

    @property
    def images(self) -> pd.DataFrame:
        """A row an image: where it was cut from, in pixels, its part of the split, and its objects."""
        rows = [
            (f"{piece.name}.png", piece.split, piece.scene.raster.name, *piece.window[:2], len(piece.labels))
            for piece in self.pieces
        ]
        return pd.DataFrame(rows, columns=["image", "split", "source", "left_px", "top_px", "objects"])

    def headline(self) -> str:
        where = f" on {len(self.pieces):,} image(s)" if self.pieces else ""
        parts = ", ".join(f"{count:,} {name}" for name, count in self.summary["splits"].items())
        parts = parts and f" ({parts})"
        return f"Exported {self.summary['object_count']:,} objects{where} as {self.format}{parts}."

    def write(self, folder: Path) -> None:
        for name, layer in self.layers.items():
            writers.write_vector(layer, folder / name, self.format)
        splits = [name for name in ("", *SPLITS) if any(piece.split == name for piece in self.pieces)]
        writers.write_names(folder, self.format, self.classes, splits)
        if self.pieces:
            self._write_images(folder)
            write_labels = writers.writer(
                self.format, all(piece.labels.is_box.all() for piece in self.pieces)
            )
            for name in splits:
                write_labels(
                    folder / name, [piece for piece in self.pieces if piece.split == name], self.classes
                )
            write_csv(self.images, folder / "images.csv")

    def page(self) -> Page:
        page = Page("Export", self.headline()).notes(self.summary["notes"])
        page.table(pd.DataFrame(self.summary["classes"].items(), columns=["class", "objects"]))
        if self.pieces:
            shown = self.pieces[:: -(-len(self.pieces) // _SHOWN)]
            page.heading("Images").text(f"A few of them, with {class_legend(self.classes)}.")
            page.gallery((_preview(piece, self.classes), f"{piece.split} {piece.name}") for piece in shown)
            page.table(self.images)
        return page

    def _write_images(self, folder: Path) -> None:
        with progress_bar("Writing images", len(self.pieces), self.progress) as update:
            for done, (piece, following) in enumerate(
                zip(self.pieces, [*self.pieces[1:], None], strict=True), 1
            ):
                writers.write_image(folder / piece.split, piece)
                if following is None or following.scene is not piece.scene:
                    piece.scene.raster.close()
                update(done)


def _preview(piece: Piece, classes: tuple[str, ...]) -> np.ndarray:
    scale = _SHOWN_PX / max(piece.size)
    size = [max(1, round(side * scale)) for side in piece.size]
    image = cv2.resize(piece.image(), size, interpolation=cv2.INTER_AREA)
    for label, rows in piece.labels.groupby("label"):
        draw(image, moved(rows.geometry.to_numpy(), Affine.scale(scale)), class_colour(classes.index(label)))
    return image
