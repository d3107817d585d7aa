"""What a class or health model reads: its bands and their scale, in training and afterwards."""

import os
import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from skyleaf.errors import SkyleafError
from skyleaf.inference.blobs import Rules
from skyleaf.inference.model import SHIPPED, Model
from skyleaf.paths import PathLike, Paths
from skyleaf.sources import bands as band_tags
from skyleaf.sources.bands import RGB, BandChoice
from skyleaf.sources.dataset import Dataset, Sample
from skyleaf.sources.labels import read_dataset
from skyleaf.sources.labels.ground import RIM
from skyleaf.sources.raster import Raster
from skyleaf.sources.scene import Scene
from skyleaf.sources.spectra import Spectra
from skyleaf.sources.tables import name_key, numbers, read_table

ALL = "all"
_HEALTH_RIM = 2.5  # In crown widths: whoever marked a sick tree has seen its neighbours.
Composites = PathLike | Sequence[Sequence[int]] | None
_SCALE_SLACK = 8
_SCALE_RASTERS = 24
_HEALTHY = re.compile(r"(healthy|alive|live|living|green|normal|健康)([ _-]?(trees?|crowns?|木|树))?", re.I)


def named_model(model: PathLike | Model) -> Model:
    """The model in a folder or, for "crowns" and "health", the shipped one."""
    is_shipped = model in ("crowns", "health") and not Path(str(model), "card.json").exists()
    return Model.load(SHIPPED / str(model) if is_shipped else model)


def input_fields(samples: list[Sample], task: str, choice: BandChoice) -> dict[str, Any]:
    """A card's `bands`, `full_scale` and `options`.

    A health model takes RGB unless told otherwise; a class model, every good band of all but a photo.
    """
    first = samples[0]
    names = _band_names(first.raster, task, choice or first.bands)
    if names == RGB:
        return {"bands": RGB, "options": {}}
    scales = []
    for sample in samples[:: 1 + len(samples) // _SCALE_RASTERS]:
        scales.append(Scene(sample.raster, None, names, sample.bands).full_scale)
        sample.raster.close()
    if max(scales) > _SCALE_SLACK**2 * min(scales):
        raise SkyleafError(
            f"{first.raster.name}: the rasters' values reach {min(scales):.4g} in one and "
            f"{max(scales):.4g} in another; export them all in the same units."
        )
    return {"bands": names, "full_scale": max(scales), "options": {"file_bands": len(first.raster.bands)}}


def check_like_training(model: Model, scene: Scene, choice: BandChoice) -> None:
    """Refuse a raster on which a model's band numbers or its scale would mean something else."""
    card, raster = model.card, scene.raster
    count = card.options.get("file_bands", len(raster.bands))
    if choice is None and card.bands[0].isdecimal() and count != len(raster.bands):
        raise SkyleafError(
            f"{raster.name}: has {len(raster.bands)} bands, and the model was trained on files of {count}; "
            f"give the numbers of its {len(card.bands)} bands in this file with --bands."
        )
    if card.full_scale and "file_bands" in card.options:
        own = Scene(raster, None, card.bands, scene.numbers).full_scale
        if not 1 / _SCALE_SLACK < own / card.full_scale < _SCALE_SLACK:
            raise SkyleafError(
                f"{raster.name}: its values reach about {own:.4g}, and the model's training data "
                f"{card.full_scale:.4g}; export it in the same units."
            )


def pixel_threshold(model: Model, threshold: float | None) -> float:
    """The least probability of not being background at which a pixel gets a class."""
    if model.card.decoder != "pixels":
        raise SkyleafError(f"{model.name}: is a {model.card.task} model; give a class or health model.")
    if threshold is not None and not 0 < threshold <= 1:
        raise SkyleafError(f"--threshold {threshold}: give a score above 0 and at most 1.")
    return threshold or Rules.of(model.card).pixel_threshold or model.card.threshold


def read_for(task: str, data: Paths | Dataset, **how: Any) -> Dataset:
    """Labelled imagery as a task's models learn from it, and are scored on it."""
    if not isinstance(data, Dataset):
        data = read_dataset(data, **how, rim=_HEALTH_RIM if task == "health" else RIM)
    if task == "classes":  # A rectangle is a plot or a field, not the box round a crown.
        return replace(data, samples=[replace(s, labels=s.labels.assign(is_box=False)) for s in data.samples])
    return _without_healthy(data) if task == "health" else data


def _without_healthy(dataset: Dataset) -> Dataset:
    """To a health model every label is a sick or dead tree, so those named healthy become background."""
    healthy = [name for name in dataset.classes if _HEALTHY.fullmatch(name)]
    if not healthy:
        return dataset
    samples = [replace(s, labels=s.labels[~s.labels["label"].isin(healthy)]) for s in dataset.samples]
    classes = tuple(name for name in dataset.classes if name not in healthy)
    return Dataset(samples, classes, [*dataset.notes, f"Labels of {', '.join(healthy)} count as background."])


def read_composites(source: Composites) -> list[tuple[int, ...]]:
    """Triples of band numbers: given, or the `band_1` to `band_3` columns of a table."""
    if source is None or not isinstance(source, str | os.PathLike):
        return [band_tags.parse_numbers(triple) for triple in source or ()]
    table = read_table(source)
    columns = [name for name in table if re.fullmatch(r"band[123]", name_key(name))]
    triples = list(zip(*(numbers(table, name, source) for name in sorted(columns)), strict=True))
    if len(columns) != 3 or not triples or not all(n >= 1 and n % 1 == 0 for row in triples for n in row):
        raise SkyleafError(f"{source}: needs whole band numbers in columns band_1, band_2 and band_3.")
    return [tuple(map(int, triple)) for triple in triples]


def _band_names(raster: Raster, task: str, choice: BandChoice) -> tuple[str, ...]:
    plain = len(raster.bands) == 3 and not any(band.name or band.wavelength_nm for band in raster.bands)
    if choice is None and (task == "health" or plain):
        return RGB
    if choice is None or choice == ALL:
        chosen = [band.number for band in Spectra(raster.path).good]
    elif len(chosen := list(band_tags.parse_numbers(choice))) == 3 and task == "health":
        return RGB
    tags = {band.number: band.name for band in raster.bands}
    names = [tags.get(number) or "" for number in chosen]
    if sorted(names) == sorted(RGB) and (choice is None or tuple(names) == RGB):
        return RGB
    unique = all(name and list(tags.values()).count(name) == 1 for name in names)
    return tuple(names if unique else map(str, chosen))
