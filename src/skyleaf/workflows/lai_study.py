"""Scoring backbones and inputs on held-out groups, and making the model."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from skyleaf.inference.lai_model import Card, Encoder, LaiModel, named_crops
from skyleaf.regression.fitting import Fit, fit_model
from skyleaf.regression.folds import Folds
from skyleaf.regression.outcome import class_probabilities, score
from skyleaf.sources.bands import RGB
from skyleaf.workflows.lai_backbones import Look, Method

NUMBERS, ALL = "numbers alone", "all together"
_PICTURES_A_FEATURE, _FEATURES = 16, (8, 256)


@dataclass
class Study:
    """`crop` is None unless there are crops to tell apart; `statistics` are by the bands that they are of."""

    method: Method
    kind: str
    target: pd.Series
    numbers: pd.DataFrame
    crop: pd.Series | None
    folds: Folds
    statistics: dict[tuple[str, ...], np.ndarray]
    _classifiers: dict[object, Fit] = field(default_factory=dict, init=False)

    def model(self, look: Look) -> tuple[LaiModel, pd.DataFrame]:
        """The model on every picture, and the held-out predictions that say what to expect of it."""
        fit = self._fit(self._columns(look, look.outputs, self.numbers), self.folds)
        predictions = self._by_fold(look, self.numbers) if look.by_fold else fit.predictions
        card = fit.model.card
        if look.by_fold:  # The last network saw every picture, so its own folds flatter it.
            card.scores = dict(score(predictions["observed"], predictions))
            observed, predicted = predictions[["observed", "predicted"]].to_numpy().T
            card.outcome = card.outcome.of(observed[:, None], predicted[:, None])  # type: ignore[call-arg]
        classifier = None if self.crop is None or look.by_fold else self._classifier(look).model
        return LaiModel(self._encoder(look), look.weights, fit.model, classifier), predictions

    def inputs(self, looks: list[Look], first: pd.DataFrame) -> pd.DataFrame:
        """R² and RMSE of each backbone on each input. `first` has the model's own predictions."""
        no_numbers, rows = self.numbers[[]], []
        alone = self._fit(self.numbers, self.folds).predictions if self.numbers.shape[1] else None
        for backbone in self.method.backbones:
            own = [look for look in looks if look.backbone == backbone]
            together = first if own[0] is looks[0] else self._held_out(own[0], self.numbers)
            found = {
                input_name(look): together
                if alone is None and look is own[0]
                else self._held_out(look, no_numbers)
                for look in reversed(own)
            }
            found |= {} if alone is None else {NUMBERS: alone, ALL: together}
            rows += [
                {"backbone": backbone, "input": name, **score(t["observed"], t)} for name, t in found.items()
            ]
        return pd.DataFrame(rows)

    def crops(self, look: Look) -> pd.DataFrame:
        """Held-out `crop` and `crop_probability`, for the pictures whose crop is known."""
        assert self.crop is not None
        if not look.by_fold:
            return named_crops(class_probabilities(self._classifier(look).predictions))
        names = self.crop.cat.categories
        odds = np.empty((len(self.crop), len(names)))
        for split, outputs in zip(self.folds.outer(), look.by_fold, strict=True):
            odds[split.test] = outputs[split.test, -len(names) :]
        return named_crops(pd.DataFrame(odds, columns=names))[self.crop.notna()]

    def _encoder(self, look: Look) -> Encoder:
        """A random projection is fitted to nothing, and keeps 1,000 features from drowning the rest."""
        crops = tuple(self.crop.cat.categories) if look.by_fold and self.crop is not None else ()
        width = look.outputs.shape[1] - len(crops)
        facts: dict[str, Any] = {
            "backbone": look.backbone,
            "kind": self.kind,
            "bands": look.bands,
            "crops": crops,
        }
        card = Card(
            **facts,
            statistics=self.method.compact,
            numbers=tuple(self.numbers),
            projected=self.method.compact and width > 0,
        )
        kept = int(np.clip(len(self.target) // _PICTURES_A_FEATURE, *_FEATURES))
        projection = np.random.default_rng(self.method.seed).standard_normal((width, kept), np.float32)
        return Encoder(card, projection if card.projected else None)

    def _columns(self, look: Look, outputs: np.ndarray, numbers: pd.DataFrame) -> pd.DataFrame:
        return self._encoder(look).columns(outputs, self.statistics[look.bands]).join(numbers)

    def _fit(self, columns: pd.DataFrame, folds: Folds) -> Fit:
        return fit_model(
            columns, self.target, folds, self.method.candidates, seed=self.method.seed, source="The sheet"
        )

    def _classifier(self, look: Look) -> Fit:
        if (key := (look.backbone, look.bands)) not in self._classifiers:
            columns = self._columns(look, look.outputs, self.numbers[[]])
            self._classifiers[key] = fit_model(
                columns, self.crop, self.folds, ["ridge", "kernel_ridge"], source="The sheet"
            )
        return self._classifiers[key]

    def _held_out(self, look: Look, numbers: pd.DataFrame) -> pd.DataFrame:
        if look.by_fold:
            return self._by_fold(look, numbers)
        return self._fit(self._columns(look, look.outputs, numbers), self.folds).predictions

    def _by_fold(self, look: Look, numbers: pd.DataFrame) -> pd.DataFrame:
        """Each fold predicted from the features of the network that never saw it."""
        parts = []
        for number, (split, outputs) in enumerate(zip(self.folds.outer(), look.by_fold, strict=True), 1):
            fit = self._fit(self._columns(look, outputs, numbers), self.folds.only(split.test))
            parts.append(fit.predictions.assign(fold=number))
        return pd.concat(parts).sort_index()


def input_name(look: Look) -> str:
    return (
        "RGB" if look.bands == RGB else "five bands" if len(look.bands) == 5 else f"{len(look.bands)} bands"
    )
