"""A model of LAI or another trait: a regression on a picture's features, statistics and numbers."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
from pydantic import BaseModel
from safetensors import numpy as safetensors

from skyleaf.features.chips import statistic_names
from skyleaf.paths import PathLike
from skyleaf.regression.inputs import encode
from skyleaf.regression.model import Model, range_flags
from skyleaf.regression.outcome import class_probabilities
from skyleaf.regression.stored import stored_card

CARD, WEIGHTS, PROJECTION, CROP = "lai.json", "backbone.onnx", "projection.safetensors", "crop"
FORMAT_VERSION = 1
UNKNOWN = "unknown"


class Card(BaseModel):
    """`kind` is what the pictures' values must be. A trained network ends with the odds of `crops`."""

    format_version: int = FORMAT_VERSION
    backbone: str
    kind: str
    bands: tuple[str, ...]
    statistics: bool
    numbers: tuple[str, ...] = ()
    crops: tuple[str, ...] = ()
    projected: bool = False
    int8: bool = False


@dataclass(frozen=True)
class Encoder:
    """From what was measured on pictures to a regression's columns. A `projection` shortens the features."""

    card: Card
    projection: np.ndarray | None = None

    def columns(self, outputs: np.ndarray, statistics: np.ndarray) -> pd.DataFrame:
        features = outputs[:, : outputs.shape[1] - len(self.card.crops)]
        table = pd.DataFrame(features if self.projection is None else features @ self.projection).add_prefix(
            "cnn_"
        )
        return (
            table.join(pd.DataFrame(statistics, columns=statistic_names(self.card.bands)))
            if self.card.statistics
            else table
        )


@dataclass(frozen=True)
class LaiModel:
    """`weights` is the ONNX backbone, if any; `classifier` names the crop where the network does not."""

    encoder: Encoder
    weights: bytes | None
    regression: Model
    classifier: Model | None = None

    @property
    def card(self) -> Card:
        return self.encoder.card

    def predict(self, outputs: np.ndarray, statistics: np.ndarray, numbers: pd.DataFrame) -> pd.DataFrame:
        """`crop`, `crop_probability`, `predicted`, `lower`, `upper`, and flags for unfamiliar values."""
        images = self.encoder.columns(outputs, statistics)
        columns = images.join(numbers.reset_index(drop=True))
        # Among so many features some lie outside their range by chance, so only the plain ones are flagged.
        plain = [
            f
            for f in self.regression.card.features
            if f.name in self.card.numbers or f.name.endswith("_mean")
        ]
        table = self.regression.predict(columns, "The sheet")[["predicted", "lower", "upper"]]
        table = table.join(range_flags(plain, encode(plain, columns, "The sheet"))) if plain else table
        if self.classifier:
            return named_crops(class_probabilities(self.classifier.predict(images))).join(table)
        if crops := self.card.crops:
            return named_crops(pd.DataFrame(outputs[:, -len(crops) :], columns=crops)).join(table)
        return table

    def write(self, folder: Path) -> None:
        (folder / CARD).write_text(self.card.model_dump_json(indent=2) + "\n", encoding="utf-8")
        self.regression.save(folder)
        if self.weights:
            (folder / WEIGHTS).write_bytes(self.weights)
        if self.encoder.projection is not None:
            (folder / PROJECTION).write_bytes(safetensors.save({"projection": self.encoder.projection}))
        if self.classifier:
            self.classifier.save(folder / CROP)

    @classmethod
    def load(cls, source: "PathLike | LaiModel") -> "LaiModel":
        if isinstance(source, LaiModel):
            return source
        folder = Path(source)
        with stored_card(folder / CARD, FORMAT_VERSION, "lai fit") as content:
            card = Card.model_validate(content)
            projection = (
                safetensors.load((folder / PROJECTION).read_bytes())["projection"] if card.projected else None
            )
            weights = None if card.backbone == "none" else (folder / WEIGHTS).read_bytes()
        classifier = Model.load(folder / CROP) if any((folder / CROP).glob("*.json")) else None
        return cls(Encoder(card, projection), weights, Model.load(folder), classifier)


def named_crops(probabilities: pd.DataFrame) -> pd.DataFrame:
    """The likeliest `crop` and its `crop_probability`; at a half or less, the crop is unknown."""
    best = probabilities.max(axis=1)
    return pd.DataFrame(
        {"crop": probabilities.idxmax(axis=1).where(best > 0.5, UNKNOWN), "crop_probability": best}
    )
