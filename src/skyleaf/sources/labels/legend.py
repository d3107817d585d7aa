"""Class names that are kept beside the labels: data.yaml, classes.txt or class_dict.csv."""

from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import yaml

from skyleaf.sources.labels.layout import is_inner_folder
from skyleaf.sources.labels.shapes import parsing, read_text
from skyleaf.sources.tables import first_column, id_texts, numbers, read_table

FILES = (
    "class_dict.csv",
    "data.yaml",
    "data.yml",
    "dataset.yaml",
    "classes.txt",
    "class_names.txt",
    "obj.names",
    "labels.txt",
)
_COLOUR_COLUMNS = (("name", "class", "class names", "label"), ("r", "red"), ("g", "green"), ("b", "blue"))
_LEVELS_UP = 3


@dataclass(frozen=True)
class Legend:
    """Class names by number, and by colour (0xRRGGBB)."""

    names: dict[int, str] = field(default_factory=dict)
    colours: dict[int, str] = field(default_factory=dict)

    @property
    def classes(self) -> tuple[str, ...]:
        return tuple(self.names[number] for number in sorted(self.names))


def is_background(name: str) -> bool:
    return name.strip("_ ").casefold() in ("background", "背景")


def find_legend(folder: Path) -> Legend:
    """The legend in a folder of labels, or in the nearest above it that is still part of the set."""
    for place in [folder.resolve(), *folder.resolve().parents][:_LEVELS_UP]:
        for path in (place / name for name in FILES):
            if path.is_file():
                return read_legend(path)
        if not is_inner_folder(place.name):
            break
    return Legend()


def read_legend(path: Path) -> Legend:
    with parsing(path, "a list of class names"):
        if path.suffix == ".csv":
            return _colour_table(path)
        if path.suffix in (".yaml", ".yml"):
            return _yaml(path)
        lines = [line.strip() for line in read_text(path).splitlines()]
        if path.name == "labels.txt" and any(line[:1].isdigit() and line.count(" ") >= 4 for line in lines):
            return Legend()  # These are YOLO labels, not labelme's list of names.
        return Legend(dict(enumerate(line for line in lines if line and line != "__ignore__")))


def _yaml(path: Path) -> Legend:
    try:
        names = yaml.load(read_text(path), yaml.BaseLoader).get(
            "names", []
        )  # Builds only text, lists and maps.
    except yaml.YAMLError as error:
        raise ValueError(error) from error
    if isinstance(names, str):
        names = [names]
    numbered = names.items() if isinstance(names, dict) else enumerate(names)
    return Legend({int(number): name.strip() for number, name in numbered})


def _colour_table(path: Path) -> Legend:
    table = read_table(path)
    name, *channels = (first_column(table, names) or names[0] for names in _COLOUR_COLUMNS)
    names = id_texts(table[name])
    colours = np.column_stack([numbers(table, column, path) for column in channels]).tolist()
    codes = [int.from_bytes(bytes(map(int, colour))) for colour in colours]
    return Legend(dict(enumerate(names)), dict(zip(codes, names, strict=True)))
