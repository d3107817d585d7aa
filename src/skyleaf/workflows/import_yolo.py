"""`skyleaf import-yolo`."""

import ast
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from skyleaf.errors import SkyleafError
from skyleaf.inference import yolo
from skyleaf.inference.model import Card, Model
from skyleaf.inference.runtime import read_graph
from skyleaf.paths import PathLike
from skyleaf.report.page import Page
from skyleaf.report.result import Result
from skyleaf.sources.identity import identify

_EXPORT = "export a segmentation model with 'yolo export format=onnx', without nms or end2end"


@dataclass(repr=False)
class ImportedModel(Result):
    """A `model`; the folder that `save` writes is what `--model` takes."""

    command = "import-yolo"
    model: Model

    def headline(self) -> str:
        return (
            f"A crown model of {', '.join(self.model.card.classes)}, for {self.model.card.gsd_m:g} m pixels."
        )

    def write(self, folder: Path) -> None:
        self.model.write(folder)

    def page(self) -> Page:
        return Page("Imported model", self.headline()).text("'skyleaf evaluate' scores it on your labels.")


def import_yolo(onnx: PathLike, *, model_gsd_m: float, threshold: float = 0.25) -> ImportedModel:
    """Make a model of an Ultralytics segmentation network that was trained on pixels of `model_gsd_m`."""
    weights = Path(onnx).read_bytes()
    graph = read_graph(weights, str(onnx))
    shapes = sorted((output.partial_shape for output in graph.outputs), key=len)
    image = graph.input(0).partial_shape
    if [len(shape) for shape in (image, *shapes)] != [4, 3, 4] or not shapes[1][1].is_static:
        raise SkyleafError(f"{onnx}: does not give boxes and mask prototypes; {_EXPORT}.")
    classes = _class_names(graph, shapes[0][1].get_min_length() - 4 - shapes[1][1].get_length())
    if not classes or _metadata(graph, "end2end") is True or (_metadata(graph, "args") or {}).get("nms"):
        raise SkyleafError(f"{onnx}: its outputs are not raw boxes and class scores; {_EXPORT}.")
    if image[2] != image[3] or image[0].get_min_length() > 1:
        raise SkyleafError(f"{onnx}: takes {image}; export it for one square image.")
    size = {"fixed_size": True, "tile_px": image[2].get_length()} if image[2].is_static else {}
    try:
        card = Card(
            task="crowns",
            arch="imported-yolo",
            classes=classes,
            gsd_m=model_gsd_m,
            threshold=threshold,
            **yolo.CARD | size,
        )
    except ValidationError as error:
        fault = error.errors()[0]
        raise SkyleafError(f"{onnx}: {fault['loc'][0]} is {fault['input']}: {fault['msg']}.") from None
    summary = {
        "settings": {"model_gsd_m": model_gsd_m, "threshold": threshold},
        "inputs": {"onnx": identify(onnx)},
    }
    return ImportedModel(summary, Model(card, weights))


def _class_names(graph: Any, count: int) -> tuple[str, ...]:
    names = _metadata(graph, "names")
    if isinstance(names, dict) and (count < 0 or len(names) == count):
        return tuple(map(str, names.values()))
    return ("tree",) if count == 1 else tuple(map(str, range(count)))


def _metadata(graph: Any, key: str) -> Any:
    try:
        return ast.literal_eval(graph.get_rt_info(["framework", key]).astype(str))
    except (RuntimeError, ValueError, SyntaxError):
        return None
