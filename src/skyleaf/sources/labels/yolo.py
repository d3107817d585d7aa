"""YOLO text: a line an object, with its class number and a box or an outline in fractions of the image."""

from dataclasses import dataclass
from pathlib import Path

import shapely

from skyleaf.errors import SkyleafError
from skyleaf.sources.labels.legend import Legend
from skyleaf.sources.labels.shapes import Labels, Shapes, as_shown, box, parsing, placed, polygon, read_text
from skyleaf.sources.raster import Raster

_OVERHANG = 2.0


@dataclass
class YoloFile(Labels):
    """Parsed only once it is matched to an image, since other text files look the same by name."""

    legend: Legend

    def on(self, raster: Raster) -> Shapes:
        names, geometries = [], []
        for number, line in enumerate(read_text(self.path).splitlines(), 1):
            if words := line.split():
                with parsing(self.path, f"YOLO labels at line {number}"):
                    geometries.append(self._shape([float(word) for word in words[1:]]))
                    names.append(self._name(float(words[0])))
        return placed(names, geometries, (1, 1), as_shown(raster)[0], raster)

    def _shape(self, values: list[float]) -> shapely.Polygon:
        if len(values) < 4:
            raise ValueError("a line needs a class number and at least four values")
        values = values[: len(values) // 2 * 2]  # An odd one out is a predicted score.
        if max(map(abs, values)) > _OVERHANG:
            raise SkyleafError(
                f"{self.path}: its coordinates span {min(values):.8g} to {max(values):.8g}, but YOLO's span "
                "0 to 1; divide pixels by the image's width and height."
            )
        if len(values) > 4:
            return polygon(values)
        x, y, width, height = values
        return box(x - width / 2, y - height / 2, x + width / 2, y + height / 2)

    def _name(self, number: float) -> str:
        if number < 0 or not number.is_integer():
            raise ValueError(f"{number:g} is not a class number")
        if self.legend.names and number not in self.legend.names:
            raise ValueError(f"class {number:g} is not among the {len(self.legend.names)} that are named")
        return self.legend.names.get(int(number), str(int(number)))


def read_yolo(path: Path, legend: Legend) -> list[Labels]:
    return [YoloFile(path, (path.name,), legend.classes, legend)]
