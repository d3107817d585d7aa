"""`skyleaf lai fit`: a model of leaf area index, or any other trait, from pictures and field numbers."""

import time
from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar

import numpy as np
import pandas as pd

from skyleaf.errors import SkyleafError
from skyleaf.inference.lai_model import LaiModel
from skyleaf.paths import PathLike, Paths, as_list
from skyleaf.regression.candidates import choose
from skyleaf.report import lai_pages
from skyleaf.report.files import write_csv
from skyleaf.report.page import Page
from skyleaf.report.result import Result
from skyleaf.sources import tables
from skyleaf.sources.bands import COLOURS, RGB
from skyleaf.sources.identity import identify
from skyleaf.workflows import lai_backbones, lai_features, lai_samples
from skyleaf.workflows.lai_backbones import PRESETS, Look, Method
from skyleaf.workflows.lai_design import Columns as Columns
from skyleaf.workflows.lai_design import design, with_target
from skyleaf.workflows.lai_int8 import with_int8
from skyleaf.workflows.lai_samples import IDS, Samples
from skyleaf.workflows.lai_study import input_name


@dataclass(repr=False)
class LaiFit(Result):
    """The `model` and its held-out `predictions`; scores by backbone and `inputs`; and, with crops to tell
    apart, each backbone's accuracy and times in `backbones` and its matrix in `confusions`.
    """

    command: ClassVar[str] = "lai fit"
    model: LaiModel
    predictions: pd.DataFrame
    inputs: pd.DataFrame
    backbones: pd.DataFrame
    confusions: dict[str, pd.DataFrame]

    def headline(self) -> str:
        card = self.model.regression.card
        return (
            f"{card.target}: R² {card.scores['r2']:.2f} and RMSE {card.scores['rmse']:.3g} on {card.rows:,} "
            f"pictures, holding out {card.validation}."
        )

    def write(self, folder: Path) -> None:
        self.model.write(folder)
        for name in ("predictions", "inputs", "backbones"):
            write_csv(getattr(self, name), folder / f"{name}.csv")

    def page(self) -> Page:
        page = lai_pages.fitted(self.headline(), self.summary["notes"], self.model, self.predictions)
        return lai_pages.add_comparisons(page, self.inputs, self.backbones, self.confusions)


def lai_fit(
    data: Paths,
    *,
    sheets: Paths = (),
    plots: PathLike | None = None,
    bands: str | None = None,
    columns: Columns | None = None,
    method: Method = PRESETS["fast"],
    progress: bool = False,
) -> LaiFit:
    """Fit on the captures in `data` (cards, or results of `frames`), or on the `plots` of its mosaics.

    `sheets` give the target and the field's numbers, by capture, plot, flight or date. `bands` names a
    mosaic's bands if it does not. `PRESETS["paper"]` is the published method.
    """
    columns = columns or Columns()
    choose(method.candidates, np.zeros((1, 99)), np.zeros((1, 1)))
    samples = with_target(lai_samples.load(data, plots, sheets, bands), columns.target)
    kind, band_sets = _usual(samples, method.rgb_only)
    samples = samples.like(kind, band_sets[0])
    design(samples, columns, method, {})  # Any fault in the sheets shows before the pictures are read.
    looks = [Look(backbone, each) for backbone in method.backbones for each in band_sets]
    samples, statistics = _measure(samples, looks, method, progress)
    study = design(samples, columns, method, statistics)
    if method.epochs and study.crop is not None:
        lai_backbones.train_all(
            looks, samples, study.crop.cat.codes.to_numpy(np.int64), study.folds, method, progress
        )
    model, predictions = study.model(looks[0])
    inputs = study.inputs(looks, predictions)
    crops = [] if study.crop is None else [study.crops(look) for look in looks]
    backbones, confusions = _crop_tables(looks, crops, study.crop)
    if crops:
        predictions = predictions.join(crops[0]).assign(observed_crop=study.crop)
    if model.weights and (method.int8 or (method.int8 is None and looks[0].backbone != "mobilenetv4")):
        model = with_int8(model, samples, study, looks[0])
    summary = {
        "target": study.target.name,
        "picture_count": len(predictions),
        **model.regression.card.scores,
        "crop_accuracy": backbones["accuracy"].iloc[0] if crops else None,
        "validation": study.folds.description,
        "model": {**model.card.model_dump(), "regression": model.regression.name},
        "notes": samples.notes,
        "settings": {**vars(columns), **vars(method), "bands": bands},
        "inputs": [identify(path) for path in (*as_list(data), *as_list(sheets), *as_list(plots or ()))],
    }
    return LaiFit(summary, model, samples.table.filter(IDS).join(predictions), inputs, backbones, confusions)


def _usual(samples: Samples, rgb_only: bool) -> tuple[str, list[tuple[str, ...]]]:
    """The kind of most pictures, and the sets of their bands to compare: the model's own comes first."""
    kind, bands = Counter((item.kind, item.bands) for item in samples.items).most_common(1)[0][0]
    own = RGB if rgb_only else tuple(name for name in (*RGB, *COLOURS[3:]) if name in bands)
    if not own:
        raise SkyleafError(f"{samples.items[0].name}: has none of the bands {tables.listed(COLOURS)}.")
    return kind, [own, RGB] if set(RGB) < set(own) else [own]


def _measure(samples: Samples, looks: list[Look], method: Method, progress: bool) -> tuple[Samples, dict]:
    """The readable samples and their statistics; backbones that stay as they come get their outputs."""
    if method.epochs:
        lai_backbones.check_trainable(method)
    networks = {} if method.epochs else lai_backbones.as_they_come(looks, method)
    plain = {f"statistics {look.bands}": lai_features.statistics(look.bands) for look in looks}
    samples, found = lai_features.extract(samples, networks | plain, cache=method.cache, progress=progress)
    chip = samples.items[0].read()
    for look, (name, measure) in zip(looks, networks.items(), strict=False):
        measure(chip)
        start = time.perf_counter()
        measure(chip)
        look.outputs, look.test_ms = found[name], (time.perf_counter() - start) * 1e3
    return samples, {look.bands: found[f"statistics {look.bands}"] for look in looks}


def _crop_tables(
    looks: list[Look], crops: list[pd.DataFrame], observed: pd.Series | None
) -> tuple[pd.DataFrame, dict[str, pd.DataFrame]]:
    rows = [
        {"backbone": k.backbone, "input": input_name(k), "train_s": k.train_s, "test_ms": k.test_ms}
        for k in looks
    ]
    confusions = {}
    for row, named in zip(rows, crops, strict=False):
        true = pd.Series(observed, dtype=object)[named.index]
        row["accuracy"] = (true == named["crop"]).mean()
        confusions[f"{row['backbone']}, {row['input']}"] = pd.crosstab(true.rename("observed"), named["crop"])
    return pd.DataFrame(rows), confusions
