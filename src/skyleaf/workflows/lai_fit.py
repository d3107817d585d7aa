"""`skyleaf lai fit`: a model of leaf area index, or any other trait, from pictures and field numbers."""

import time
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import ClassVar

import numpy as np
import pandas as pd

from skyleaf.errors import SkyleafError, needs_extra
from skyleaf.inference.lai_model import LaiModel
from skyleaf.paths import PathLike, Paths, as_list
from skyleaf.regression.candidates import choose
from skyleaf.regression.folds import Folds
from skyleaf.report import lai_pages
from skyleaf.report.files import write_csv
from skyleaf.report.page import Page
from skyleaf.report.result import Result
from skyleaf.sources import tables
from skyleaf.sources.bands import COLOURS, RGB
from skyleaf.sources.dates import day_numbers
from skyleaf.sources.field_sheets import WITHIN_DAYS, number_columns
from skyleaf.sources.identity import identify
from skyleaf.workflows import lai_backbones, lai_features, lai_samples
from skyleaf.workflows.lai_backbones import PRESETS, Look, Method
from skyleaf.workflows.lai_samples import IDS, Samples
from skyleaf.workflows.lai_study import Study, input_name

_INT8_PICTURES = 64
_INT8_COST = 0.01
_SHEET = "The sheets and plots"


@dataclass(frozen=True)
class Columns:
    """The sheets' columns: the `target`, the `crop`, the `group` to hold out whole ('random' for none), and
    `numbers` to use instead of the eight that are found by their names.
    """

    target: str = "lai"
    crop: str | None = None
    group: str | None = None
    numbers: Sequence[str] | None = None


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
    columns: Columns = Columns(),
    method: Method = PRESETS["fast"],
    progress: bool = False,
) -> LaiFit:
    """Fit on the captures in `data` (cards, or results of `frames`), or on the `plots` of its mosaics.

    `sheets` give the target and the field's numbers, by capture, plot, flight or date. `bands` names a
    mosaic's bands if it does not. `PRESETS["paper"]` is the published method.
    """
    choose(method.candidates, np.zeros((1, 99)), np.zeros((1, 1)))
    samples = _with_target(lai_samples.load(data, plots, sheets, bands), columns.target)
    kind, band_sets = _usual(samples, method.rgb_only)
    samples = samples.like(kind, band_sets[0])
    _study(samples, columns, method, {})  # Any fault in the sheets shows before the pictures are read.
    looks = [Look(backbone, each) for backbone in method.backbones for each in band_sets]
    samples, statistics = _measure(samples, looks, method, progress)
    study = _study(samples, columns, method, statistics)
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
        model = _with_int8(model, samples, study, looks[0])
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


def _with_target(samples: Samples, target: str) -> Samples:
    table = samples.table
    column = tables.find_column(table, target, _SHEET)
    known = ~np.isnan(tables.numbers(table, column, _SHEET))
    days = pd.Series(day_numbers(table, "date", _SHEET))
    is_series = days.max() - days.min() > WITHIN_DAYS or (
        "capture" not in table and table["flight"].nunique() > 1
    )
    if tables.name_key(column) == "lai" and is_series and column not in table.attrs["by_flight"]:
        raise SkyleafError(
            f"{_SHEET}: give one LAI a plot for several flights; add a 'flight' or 'date' column."
        )
    return samples.where(
        known, [f"{(~known).sum():,} pictures have no '{column}' and are left out."] * (not known.all())
    )


def _usual(samples: Samples, rgb_only: bool) -> tuple[str, list[tuple[str, ...]]]:
    """The kind of most pictures, and the sets of their bands to compare: the model's own comes first."""
    kind, bands = Counter((item.kind, item.bands) for item in samples.items).most_common(1)[0][0]
    own = RGB if rgb_only else tuple(name for name in (*RGB, *COLOURS[3:]) if name in bands)
    if not own:
        raise SkyleafError(f"{samples.items[0].name}: has none of the bands {tables.listed(COLOURS)}.")
    return kind, [own, RGB] if set(RGB) < set(own) else [own]


def _study(samples: Samples, columns: Columns, method: Method, statistics: dict) -> Study:
    table = samples.table
    target = tables.find_column(table, columns.target, _SHEET)
    names = (
        number_columns(table)
        if columns.numbers is None
        else [tables.find_column(table, n, _SHEET) for n in columns.numbers]
    )
    numbers = pd.DataFrame(
        {name: tables.numbers(table, name, _SHEET) for name in names if name != target}, table.index
    )
    crop = _crop(table, columns.crop)
    if method.epochs and crop is None:
        raise SkyleafError(
            f"{_SHEET}: name fewer than two crops, so a backbone has nothing to learn; name a column of "
            "classes, such as growth stages, with --crop-column, or give --epochs 0."
        )
    observed = pd.Series(tables.numbers(table, target, _SHEET), name=target)
    return Study(
        method,
        samples.items[0].kind,
        observed,
        numbers,
        crop,
        _folds(table, columns.group, method.seed),
        statistics,
    )


def _crop(table: pd.DataFrame, name: str | None) -> pd.Series | None:
    column = tables.find_column(table, name, _SHEET) if name else tables.first_column(table, ["crop"])
    texts = pd.Series(
        [text or None for text in tables.id_texts(table[column] if column else [])], dtype=object
    )
    crop = texts.groupby(texts.str.casefold()).transform("first").astype("category").rename("crop")
    return crop if crop.nunique() > 1 else None


def _folds(table: pd.DataFrame, group: str | None, seed: int) -> Folds:
    """Whole groups or plots; frames of no known plot go by where they were taken, as plots would."""
    if group == "random":
        return Folds.shuffled(len(table), seed)
    column = tables.find_column(table, group, _SHEET) if group else None
    if column := column or next((name for name in ("plot_group", "plot_id") if name in table), None):
        return Folds.by_group(table[column])
    places = table[["longitude", "latitude"]].to_numpy(float)
    if not np.isfinite(places).all() or len(np.unique(places, axis=0)) < 5:
        raise SkyleafError(
            f"{_SHEET}: do not say which plot a frame shows; add a 'plot' column, or give --group."
        )
    return Folds.spatial(places * (np.cos(np.radians(places[0, 1])), 1))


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


def _with_int8(model: LaiModel, samples: Samples, study: Study, look: Look) -> LaiModel:
    """The model with an int8 backbone, if that costs next to nothing on pictures it was not tuned on."""
    order = np.random.default_rng(0).permutation(len(samples.items))
    shown, checked = order[::2][: _INT8_PICTURES // 2], np.sort(order[1::2][:_INT8_PICTURES])
    with needs_extra("train"):
        from skyleaf.training.export import to_int8

        weights = to_int8(
            model.weights or b"", [samples.items[row].read().image(look.bands) for row in shown]
        )
    measure = lai_features.network(weights, look.bands)
    outputs = np.stack([measure(samples.items[row].read()) for row in checked])
    rest = study.statistics[look.bands][checked], study.numbers.iloc[checked]
    exact, quick = model.predict(look.outputs[checked], *rest), model.predict(outputs, *rest)
    cost = ((exact["predicted"] - quick["predicted"]) ** 2).mean() / study.target.var()
    if cost > _INT8_COST or ("crop" in exact and (exact["crop"] != quick["crop"]).mean() > 2 * _INT8_COST):
        samples.notes.append(
            f"The backbone stays in floating point: int8 would cost {cost:.3f} of R², or change crops."
        )
        return model
    card = model.card.model_copy(update={"int8": True})
    return replace(model, encoder=replace(model.encoder, card=card), weights=weights)
