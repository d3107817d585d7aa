"""A fitted model: a JSON card and plain arrays, which predict with NumPy alone."""

from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from pydantic import BaseModel
from safetensors import numpy as safetensors

from skyleaf.paths import PathLike
from skyleaf.regression.forms import FORMS, Form, Linear, Power, evaluate
from skyleaf.regression.inputs import Feature, Filler, encode, owners
from skyleaf.regression.outcome import Amount, Classes
from skyleaf.regression.stored import stored_card
from skyleaf.sources.tables import listed

CARD, ARRAYS = "regression.json", "regression.safetensors"
FORMAT_VERSION = 1


class Member(BaseModel):
    """A candidate in the model's average, the name of its form, and the `mix` of that form's settings."""

    candidate: str
    weight: float
    form: str
    mix: list[float]


class Card(BaseModel):
    """All of a model but its arrays. `scores` are held out as `validation` says; `about` is the caller's."""

    format_version: int = FORMAT_VERSION
    target: str
    outcome: Amount | Classes
    members: list[Member]
    rows: int
    validation: str
    scores: dict[str, float | None]
    about: dict[str, Any] = {}
    features: list[Feature]


@dataclass(frozen=True)
class Model:
    """A weighted average of `forms`, one for each of the card's members."""

    card: Card
    filler: Filler
    forms: list[Form]

    @property
    def feature_names(self) -> list[str]:
        return [feature.name for feature in self.card.features]

    @property
    def name(self) -> str:
        """Such as `ridge`, or `0.70 ridge + 0.30 xgboost`."""
        return blend_name({member.candidate: member.weight for member in self.card.members})

    def predict(self, table: pd.DataFrame, source: object = "The table") -> pd.DataFrame:
        """`predicted` with `lower` and `upper` (or each class's probability), on the table's index.

        `outside_range` flags rows with a value or a text that training never met, and `outside_features`
        names them. Gaps are filled, but a row with no feature at all gets no prediction.
        """
        x = encode(self.card.features, table, source)
        filled = self.filler(x)
        pairs = zip(self.card.members, self.forms, strict=True)
        outputs = np.sum([each.weight * (each.mix @ evaluate(form, filled)) for each, form in pairs], axis=0)
        columns = self.card.outcome.columns(outputs)
        columns.loc[np.isnan(x).all(axis=1)] = np.nan
        return columns.join(range_flags(self.card.features, x)).set_axis(table.index)

    def equation(self) -> str | None:
        """The model written out, if it is a short sum of straight lines and power laws."""
        names = [name for feature in self.card.features for name in feature.inputs]
        lines = [form for form in self.forms if isinstance(form, Linear)]
        if len(lines) < len(self.forms) or len(names) > 12 or isinstance(self.card.outcome, Classes):
            return None
        terms = [_terms(form, each, names) for each, form in zip(self.card.members, lines, strict=True)]
        return f"{self.card.target} = {' + '.join(terms)}".replace("+ -", "- ")

    def save(self, folder: PathLike) -> None:
        """Write the card and the arrays into a folder."""
        arrays = {f"filler.{name}": array for name, array in self.filler._asdict().items()}
        for index, form in enumerate(self.forms):
            arrays |= {f"{index}.{field.name}": getattr(form, field.name) for field in fields(form)}
        Path(folder).mkdir(parents=True, exist_ok=True)
        packed = safetensors.save({name: np.ascontiguousarray(array) for name, array in arrays.items()})
        Path(folder, ARRAYS).write_bytes(packed)
        Path(folder, CARD).write_text(self.card.model_dump_json(indent=1) + "\n", encoding="utf-8")

    @classmethod
    def load(cls, folder: PathLike) -> "Model":
        with stored_card(Path(folder, CARD), FORMAT_VERSION, "fit") as content:
            card, arrays = Card.model_validate(content), safetensors.load(Path(folder, ARRAYS).read_bytes())
            forms = [
                FORMS[member.form](*(arrays[f"{index}.{field.name}"] for field in fields(FORMS[member.form])))
                for index, member in enumerate(card.members)
            ]
            model = cls(card, Filler(*(arrays[f"filler.{name}"] for name in Filler._fields)), forms)
            model.predict(pd.DataFrame(np.nan, [0], model.feature_names))  # Fails if card and arrays differ.
        return model


def blend_name(weights: dict[str, float]) -> str:
    ranked = sorted(weights.items(), key=lambda item: -item[1])
    return ranked[0][0] if len(ranked) == 1 else " + ".join(f"{weight:.2f} {name}" for name, weight in ranked)


def range_flags(features: list[Feature], x: np.ndarray) -> pd.DataFrame:
    """`outside_range` and `outside_features` of encoded rows."""
    owner = owners(features)
    low, high, is_text = np.array([(each.low, each.high, each.levels is not None) for each in features])[
        owner
    ].T
    outside = (x < low) | (x > high) | (np.isnan(x) & (is_text > 0))
    names = np.full(len(x), "", object)
    for row in np.flatnonzero(outside.any(axis=1)):
        names[row] = listed((features[index].name for index in dict.fromkeys(owner[outside[row]])), 3)
    return pd.DataFrame({"outside_range": outside.any(axis=1), "outside_features": names})


def _terms(form: Linear, member: Member, names: list[str]) -> str:
    pairs = zip((member.mix @ form.weights).ravel(), names, strict=True)
    weight, intercept = member.weight, (member.mix @ form.intercept).item()
    if isinstance(form, Power):
        return " × ".join([f"{weight * np.exp(intercept):.8g}", *(f"{name}^{b:.8g}" for b, name in pairs)])
    return " + ".join([f"{weight * intercept:.8g}", *(f"{weight * b:.8g} × {name}" for b, name in pairs)])
