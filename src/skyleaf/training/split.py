"""Ground to validate on, apart from the ground to train on."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import pandas as pd
import shapely

from skyleaf.errors import SkyleafError
from skyleaf.sources.dataset import Sample

Split = tuple[list[Sample], list[Sample]]
_LEAST_GROUPS = 4
_LEAST_LABELS = 5
_ENOUGH_LABELS = 600  # More would sharpen the scores little, and are better trained on.


def split(samples: list[Sample], seed: int = 0, share: float = 0.2) -> Split:
    """Training and validation samples. A subset gives whole groups or, with few, a strip of each raster.

    Of the possible splits, the one that gives validation the nearest to its share of every class is taken.
    Samples from a `test` subfolder are left out of both.
    """
    samples = [sample for sample in samples if sample.split != "test"] or samples
    count = sum(len(sample.labels) for sample in samples)
    if count < _LEAST_LABELS:
        raise SkyleafError(
            f"{samples[0].raster.name}: {count} labels are too few to train and validate on; draw some 50."
        )
    share = max(share / 2, min(share, _ENOUGH_LABELS / count))
    rng = np.random.default_rng(seed)
    training: list[Sample] = []
    validation: list[Sample] = []
    for subset in dict.fromkeys(sample.subset for sample in samples):
        members = [sample for sample in samples if sample.subset == subset]
        many = len({sample.group for sample in members}) >= _LEAST_GROUPS
        options = _by_groups(members, share, rng) if many else _by_strips(members, share)
        chosen = min(options, key=lambda option: _imbalance(option, share))
        training += chosen[0]
        validation += chosen[1]
    return training, validation


def _by_groups(samples: list[Sample], share: float, rng: np.random.Generator) -> Iterator[Split]:
    groups = sorted({sample.group for sample in samples})
    for _ in range(12):
        held = set(rng.permutation(groups)[: max(1, round(share * len(groups)))])
        yield [s for s in samples if s.group not in held], [s for s in samples if s.group in held]


def _by_strips(samples: list[Sample], share: float) -> Iterator[Split]:
    for axis, from_low in ((0, False), (1, False), (0, True), (1, True)):
        parts = [_cut(sample, axis, from_low, share) for sample in samples]
        training, validation = ([s for s in side if s.area.area > 0] for side in zip(*parts, strict=True))
        yield training, validation


def _cut(sample: Sample, axis: int, from_low: bool, share: float) -> tuple[Sample, Sample]:
    bounds = list(sample.raster.grid.footprint.bounds)
    centres = shapely.get_coordinates(shapely.centroid(sample.labels.geometry.to_numpy()))[:, axis]
    positions = centres if len(centres) > 1 else sample.area.bounds[axis::2]
    bounds[axis + 2 * from_low] = np.quantile(positions, share if from_low else 1 - share, method="hazen")
    strip = shapely.box(*bounds)
    return _within(sample, sample.area.difference(strip)), _within(sample, sample.area.intersection(strip))


def _within(sample: Sample, area: shapely.Geometry) -> Sample:
    return replace(sample, area=area.buffer(0), labels=sample.labels[sample.labels.intersects(area)])


def _imbalance(option: Split, share: float) -> float:
    trained, held = (
        pd.Series([name for s in side for name in s.labels["label"]]).value_counts() for side in option
    )
    total = trained.add(held, fill_value=0)
    held_share = held.reindex(total.index, fill_value=0) / total
    return float((held_share - share).abs().sum() + (held_share == 0).sum() + 10 * (held_share == 1).sum())
